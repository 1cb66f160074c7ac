//! Reads Lark grammars. The start rule is `start`.
//!
//! The language is the one that Python's `lark` parses with Earley and its dynamic lexer, where
//! a terminal ends exactly where `re.match` would end it. That depends on the text after the
//! terminal, so compiling works it into the rules, and the parser never has to know.

mod boundary;
mod condition;
mod joiner;
mod literal;
mod pattern;
mod product;
mod program;
mod rules;
mod scanner;
mod syntax;

use crate::Grammar;
use crate::JsonSchemaOptions;
use crate::base::error::Result;
use crate::base::source::Source;
use crate::base::work::{Task, Work};
use crate::recognizer::earley::ContextFree;

pub(crate) fn compile(text: &str, options: &JsonSchemaOptions) -> Result<Grammar> {
    let source = Source::new(text, &options.limits)?;
    let mut work = Work::new(options.limits.compile_work, Task::CompileGrammar);
    let outline = rules::outline(source, &syntax::read(source)?, options, &mut work)?;
    work.spend(outline.network.work)?;
    product::build(outline, work).map(ContextFree::grammar)
}
