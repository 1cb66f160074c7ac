//! Front ends: each reads one syntax, places its errors in the source, and gives a `Grammar`.
//!
//! None of them sees a vocabulary.

pub(crate) mod builder;
pub(crate) mod compose;
pub(crate) mod gbnf;
pub(crate) mod json_schema;
pub(crate) mod lark;
pub(crate) mod regex;
pub(crate) mod request;
pub(crate) mod structural_tag;
