//! Tool formats, their grammars and the parser of a reply, through the public API.

mod formats;
mod grammars;
mod random;
mod replies;
mod round_trips;
mod support;
