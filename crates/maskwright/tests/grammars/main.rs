//! Context-free grammars, composition and tool calls, through the public API.

mod compose;
mod files;
mod gbnf;
mod lark;
mod limits;
mod random;
mod special_tokens;
mod structural_tag;
mod support;
mod tools;
