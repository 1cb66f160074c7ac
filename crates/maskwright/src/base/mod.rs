//! What every layer needs: errors, limits, the work meter, masks, and readers of source text.

pub(crate) mod byte_set;
pub(crate) mod document;
pub(crate) mod error;
mod json_parser;
pub(crate) mod limits;
pub(crate) mod mask;
pub(crate) mod source;
pub(crate) mod suggest;
pub(crate) mod work;
