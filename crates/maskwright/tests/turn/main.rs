//! Tool formats, their grammars and the parser of a reply, through the public API.

mod formats;
mod replies;
mod support;
