//! The JSON machine: recognises the instances of a schema, with one stack and no grammar.
//!
//! | Module | Job |
//! |---|---|
//! | [`compile`] | Turns a schema's formula into [`rules`], once. |
//! | [`read`] | Reads an output byte by byte under the rules. It alone defines the language. |
//! | [`plan`] | Says which members and items a container can still take, and how it can finish. |
//! | [`unique`] | Remembers and compares the items of an array with `uniqueItems`. |
//! | [`mask`] | Finds the tokens that [`read`] would take, without trying each. |
//! | [`finish`] | Writes, counts and bounds the endings that a token budget needs. |
//!
//! A [`Schema`] is the compiled rules, and knows no vocabulary. A [`Machine`] joins it to one.
//! `docs/design/json.md` follows a schema and a token through all of these.

mod alternatives;
mod compile;
mod finish;
mod machine;
mod mask;
mod plan;
mod quotes;
mod read;
mod rules;
mod spelling;
#[cfg(test)]
mod tests;
mod unique;

pub(crate) use self::machine::Machine;
pub use self::quotes::Quote;
use self::read::Reader;
use super::cache::PerVocabulary;
use crate::JsonSchemaOptions;
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::base::work::{Task, Work};
use crate::language::formula::{Formula, Lowered};

/// How many subschemas lenient mode may drop for being too hard. Each costs another compile.
const MOST_DROPPED: usize = 8;

/// A compiled JSON Schema.
pub(crate) struct Schema {
    reader: Reader,
    /// The work that compiling it took.
    pub work: usize,
    per_vocabulary: PerVocabulary<machine::Shared>,
}

impl Schema {
    pub fn new(lowered: Lowered, options: &JsonSchemaOptions) -> Result<(Self, Vec<Warning>)> {
        let Lowered { mut formulas, root, mut warnings, mut work } = lowered;
        let (mut dropped, mut allowance) = (0, options.limits.compile_work);
        let rules = loop {
            let meter = &mut Work::new(allowance, Task::CompileSchema);
            let compiled = compile::compile(&formulas, root, options, meter);
            work = work.saturating_add(allowance - meter.left());
            let refusal = match compiled {
                Ok(rules) => break rules,
                Err(refusal) => refusal,
            };
            // Lenient mode drops the subschema that is to blame, and tries again.
            let (pointer, span) = formulas.place(refusal.suspect);
            let is_droppable = refusal.error.kind() != ErrorKind::Unsatisfiable
                && *formulas.get(refusal.suspect) != Formula::Unknown;
            if !options.lenient || !is_droppable || dropped == MOST_DROPPED {
                let error = refusal.error.with_pointer(pointer);
                return Err(span.into_iter().fold(error, Error::with_span));
            }
            warnings.push(Warning::new(pointer, format!("dropped: {}", refusal.error.message())));
            formulas.forget(refusal.suspect);
            dropped += 1;
            // So that all the attempts which run out take no longer than two.
            if refusal.error.kind() == ErrorKind::Limit {
                allowance /= 2;
            }
        };
        let reader = Reader::new(rules, options);
        Ok((Self { reader, work, per_vocabulary: PerVocabulary::default() }, warnings))
    }
}
