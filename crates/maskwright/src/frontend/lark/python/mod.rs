//! The dialect of Python's `lark`.
//!
//! The language is the one that `lark` parses with Earley and its dynamic lexer, where a terminal
//! ends exactly where `re.match` would end it. That lexer cannot have an `Indenter`, so a grammar
//! with indentation follows the lexers that can: see `precedence`.

mod boundary;
mod brackets;
mod condition;
mod differences;
mod guards;
mod indentation;
mod joiner;
mod lines;
mod literal;
mod lookbehind;
mod neighbours;
mod pattern;
mod precedence;
mod program;
mod readings;
mod scanner;
mod terminals;

use self::boundary::PythonLexer;
pub(super) use self::differences::differences;
use self::indentation::Layout;
use self::readings::Readings;
use self::terminals::Collector;
use super::product;
use super::rules::{self, Input};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::Builder;
use crate::recognizer::network::Network;

pub(super) fn compile(input: Input<'_, '_>, mut work: Work) -> Result<Network> {
    let mut builder = Builder::new(input.options.limits);
    let mut collector = Collector::new(input, &mut builder, &mut work)?;
    let start = rules::outline(input, &mut collector, &mut builder, &mut work)?.start;
    let (mut terminals, mut root) = collector.finish(start, &mut builder)?;
    let layout = Layout::find(&terminals, &builder, root, &mut work)?;
    if let Some(layout) = &layout {
        root = brackets::join_lines(layout, root, &mut terminals, &mut builder)?;
    }
    let outline = builder.finish(root)?;
    work.spend(outline.work)?;

    let readings = match &layout {
        Some(layout) => precedence::readings(&outline, &terminals, layout.newline, work)?,
        None => Readings::independent(&terminals, work)?,
    };
    let mut lexer = PythonLexer::new(&outline, &terminals, readings, layout.as_ref());
    let mut variants = product::build(&outline, &mut lexer)?;
    if let Some(layout) = &layout {
        variants.root = indentation::write_columns(layout, &terminals, &mut variants)?;
    }
    variants.finish()
}
