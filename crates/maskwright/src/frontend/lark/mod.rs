//! Reads Lark grammars, in the dialect of llguidance or of Python's `lark`.
//!
//! The dialects share their syntax and their rules, and differ in their lexers: in what a regex
//! means, and in where a terminal ends. That depends on the text around the terminal, so
//! compiling works it into the rules, and the parser never has to know:
//!
//! ```text
//! text ─syntax─▶ definitions ─rules─▶ outline ─product, with a dialect's lexer─▶ network
//! ```

mod alphabet;
pub(crate) mod captures;
mod dialect;
mod llguidance;
mod product;
mod python;
mod rules;
mod schema_options;
mod syntax;

use self::dialect::Clue;
pub use self::dialect::LarkDialect;
use self::rules::Input;
use crate::base::error::{ErrorKind, Result, Warning};
use crate::base::source::Source;
use crate::base::work::{Task, Work};
use crate::recognizer::earley::ContextFree;
use crate::{Grammar, JsonSchemaOptions};

/// Compiles a grammar in the dialect that its syntax shows.
pub(crate) fn compile(text: &str, options: &JsonSchemaOptions) -> Result<Grammar> {
    compile_in(text, None, options)
}

pub(crate) fn compile_in(
    text: &str,
    asked: Option<LarkDialect>,
    options: &JsonSchemaOptions,
) -> Result<Grammar> {
    let source = Source::new(text, &options.limits)?;
    let mut work = Work::new(options.limits.compile_work, Task::CompileGrammar);
    let assumed = asked.unwrap_or(LarkDialect::Lark);
    let mut definitions = syntax::read(source, assumed, options, &mut work)?;
    let input = Input { source, definitions: &definitions, options };
    let (dialect, warnings) = match asked {
        Some(asked) => check_dialect(input, asked)?,
        None => infer_dialect(input, &mut work),
    };
    if dialect != assumed {
        definitions = syntax::read(source, dialect, options, &mut work)?;
    }
    definitions.warnings.splice(..0, warnings);
    let input = Input { source, definitions: &definitions, options };
    let network = match dialect {
        LarkDialect::Llguidance => llguidance::compile(input, work),
        LarkDialect::Lark => python::compile(input, work),
    };
    network.map(ContextFree::grammar)
}

/// The dialect to use when the caller names one.
fn check_dialect(input: Input<'_, '_>, asked: LarkDialect) -> Result<(LarkDialect, Vec<Warning>)> {
    let clues = &input.definitions.clues;
    let warning = |message: String| vec![Warning::new("start", message)];
    match (asked, clues.get(Clue::NeedsLlguidance), clues.get(Clue::NeedsLark)) {
        (LarkDialect::Lark, Some(seen), _) => {
            let message = format!("lark's dialect does not have {}", seen.what);
            let error = input.source.error(ErrorKind::Syntax, seen.span.clone(), &message);
            Err(error.with_help("set `dialect` to `llguidance`"))
        }
        // A host names llguidance for every request, and would refuse this one. It has one meaning.
        (LarkDialect::Llguidance, None, Some(seen)) => {
            let message = format!("the grammar has {}, so it is read as lark reads it", seen.what);
            Ok((LarkDialect::Lark, warning(message)))
        }
        (LarkDialect::Llguidance, ..) if clues.get(Clue::SuggestsLark).is_some() => {
            let message = "the grammar has a lazy repeat, which is an ordinary one to llguidance; \
                           give its rule the option `lazy`, or set `dialect` to `lark`";
            Ok((asked, warning(message.to_owned())))
        }
        _ => Ok((asked, Vec::new())),
    }
}

/// The dialect to use when the caller names none, and a warning for each terminal that the other
/// dialect would read differently.
fn infer_dialect(input: Input<'_, '_>, work: &mut Work) -> (LarkDialect, Vec<Warning>) {
    let clues = &input.definitions.clues;
    let shown = clues.dialect();
    if let Some(certain) = shown
        && clues.get(Clue::NeedsLlguidance).or(clues.get(Clue::NeedsLark)).is_some()
    {
        return (certain, Vec::new());
    }
    let differences = python::differences(input, *work);
    // `%json` and its like work in both dialects. They decide only where the choice matters.
    let has_extension = clues.get(Clue::Extension).is_some() && !differences.is_empty();
    let fallback = if has_extension { LarkDialect::Llguidance } else { LarkDialect::Lark };
    let dialect = shown.unwrap_or(fallback);
    let reader = if dialect == LarkDialect::Lark { "lark" } else { "llguidance" };
    let warnings = differences.into_iter().map(|difference| {
        let message = format!(
            "lark and llguidance read {} differently: {}. It is read as {reader} reads it; \
             set `dialect` to choose",
            difference.terminal, difference.cause
        );
        Warning::new(difference.definition, message)
    });
    (dialect, warnings.collect())
}
