//! llguidance's dialect.
//!
//! A terminal is a set of texts, with no preference among its alternatives. Its lexer runs all the
//! terminals that the parser expects at a place side by side, for as long as any can go on, and
//! never backs up; a lazy one stops them all at its first match. So in
//!
//! ```text
//! start: call* TEXT
//! call: head "{}"
//! head[lazy]: TEXT "<call>"
//! ```
//!
//! the last `TEXT` can never hold `<call>`, although its regex could. llguidance finds this out
//! while it parses, and can run into dead ends. Here `states` and `expected` work out which
//! terminals are expected together, `races` which of those affect each other, and `lexer` where
//! each one then ends.

mod dfa;
mod emit;
mod expected;
mod lexer;
mod races;
mod recursion;
pub(super) mod regex;
mod search;
mod states;
pub(super) mod substrings;
mod terminals;

use self::expected::Expected;
use self::lexer::GreedyLexer;
use self::races::Races;
use self::states::States;
use self::terminals::Collector;
use super::product;
use super::rules::{self, Input};
use super::syntax::OUTERMOST;
use crate::base::error::Result;
use crate::base::work::Work;
use crate::frontend::builder::Builder;
use crate::frontend::builder::part::Part;
use crate::recognizer::network::Network;

pub(super) fn compile(input: Input<'_, '_>, mut work: Work) -> Result<Network> {
    let (mut builder, mut collector) = (Builder::new(input.options.limits), Collector::new(input));
    let outline = rules::outline(input, &mut collector, &mut builder, &mut work)?;
    let root = builder.shared(&Part::symbol(outline.start))?;
    let rules = builder.finish(root)?;
    work.spend(rules.work)?;

    let (terminals, alphabet) = collector.finish(&mut work)?;
    let mut races = Races::new(&terminals.patterns, alphabet, work);
    let ignores_once = input.definitions.scopes[OUTERMOST].ignores_once;
    let states = States::new(&rules, &outline.scopes, &terminals, ignores_once, &mut races)?;
    let expected = Expected::new(&states, &terminals, input.definitions, &mut races.work)?;
    let (outline, stand_ins) = emit::emit(input, &states, &expected, &terminals, &mut races)?;
    product::build(&outline, &mut GreedyLexer::new(&outline, stand_ins, &terminals, races))?
        .finish()
}
