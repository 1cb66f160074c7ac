//! Walks the schemas that the root reaches, and lowers each one once.
//!
//! The walk's own depth is bounded whatever the schema: a subschema that is too deep, or still
//! being lowered, gets an alias that is tied later.

use hashbrown::{HashMap, HashSet};

use super::assertions::Conjunction;
use super::builder::{Builder, Flaw, flaws};
use super::keyword::{Keyword, Keywords, is_annotation};
use super::library::Library;
use super::references::{Resolver, Schema};
use crate::base::document::{Kind, Location, Value};
use crate::base::error::{Error, ErrorKind, Result, Warning};
use crate::language::Expr;
use crate::language::formula::{Formula, FormulaId, Lowered, TypeSet};
use crate::language::json_options::JsonSchemaOptions;

/// Schemas being lowered at once; deeper ones wait in a queue.
const MOST_OPEN: usize = 48;

pub(super) const A_SCHEMA: &str = "a schema: an object or a Boolean";

pub(crate) fn lower(source: &str, options: &JsonSchemaOptions) -> Result<Lowered> {
    let library = Library::new(source, options)?;
    let mut resolver = Resolver::new(&library, options);
    let root = resolver.root()?;
    let mut lowering = Lowering {
        options,
        resolver,
        builder: Builder::new(root.value),
        progress: HashMap::with_capacity((root.value.node().end as usize / 6).min(1024)),
        postponed: Vec::new(),
        depth: 0,
        patterns: HashMap::new(),
        steps: HashSet::new(),
        step_digits: 0,
        warnings: Vec::new(),
        warned: HashSet::new(),
    };
    lowering.check_root(root)?;
    let root = lowering.schema(root)?;
    while let Some((schema, alias)) = lowering.postponed.pop() {
        let formula = lowering.object(schema)?;
        lowering.builder.tie(alias, formula);
    }
    let formulas = lowering.builder.finish(library.sources());
    let work = options.limits.compile_work - lowering.resolver.work.left();
    let mut lowered = Lowered { formulas, root, warnings: lowering.warnings, work };
    lowered.check_shape(options)?;
    Ok(lowered)
}

impl Lowered {
    fn check_shape(&mut self, options: &JsonSchemaOptions) -> Result<()> {
        /// Each report parses the document again.
        const MOST_DROPPED: usize = 8;
        let nesting = options.limits.nesting;
        let flaws = flaws(&self.formulas, nesting);
        let may_drop = options.lenient && flaws.len() <= MOST_DROPPED;
        for flaw in flaws {
            let (Flaw::Cycle(id) | Flaw::TooDeep(id)) = flaw;
            let error = match flaw {
                Flaw::Cycle(_) => {
                    Error::new(ErrorKind::Invalid, "this schema refers to itself without end")
                        .with_help("a recursive `$ref` must be inside a property or an item")
                }
                Flaw::TooDeep(_) => {
                    let message =
                        format!("references and combinations nest more than {nesting} deep");
                    Error::new(ErrorKind::Limit, message).with_help("raise the `nesting` limit")
                }
            };
            let (pointer, span) = self.formulas.place(id);
            let error = error.with_pointer(pointer);
            if !may_drop || error.kind() == ErrorKind::Limit {
                return Err(span.into_iter().fold(error, Error::with_span));
            }
            self.warnings.push(dropped(&error));
            self.formulas.forget(id);
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Progress {
    /// Being lowered, and not yet referred to from inside.
    Open,
    /// Its formula, or the alias for it.
    Known(FormulaId),
}

pub(super) struct Lowering<'a> {
    pub options: &'a JsonSchemaOptions,
    pub resolver: Resolver<'a>,
    pub builder: Builder,
    progress: HashMap<(Location, u32), Progress>,
    postponed: Vec<(Schema<'a>, FormulaId)>,
    pub depth: usize,
    /// By source text.
    pub patterns: HashMap<&'a str, Expr>,
    /// The distinct texts of `multipleOf`, and their significant digits in all.
    pub steps: HashSet<&'a str>,
    pub step_digits: u32,
    warnings: Vec<Warning>,
    warned: HashSet<Location>,
}

impl<'a> Lowering<'a> {
    /// Lowers a value that stands where `parent` has a subschema.
    pub fn subschema(&mut self, parent: Schema<'a>, value: Value<'a>) -> Result<FormulaId> {
        let schema = self.resolver.child(parent, value)?;
        self.schema(schema)
    }

    pub fn schema(&mut self, schema: Schema<'a>) -> Result<FormulaId> {
        let value = schema.value;
        match value.kind() {
            Kind::True => return Ok(FormulaId::TRUE),
            Kind::False => return Ok(FormulaId::FALSE),
            Kind::Object => {}
            _ => return self.drop_or_refuse(value.mismatch(A_SCHEMA), value),
        }
        let is_too_deep = self.depth >= MOST_OPEN;
        let mut is_new = false;
        let progress = self.progress.entry(schema.identity()).or_insert_with(|| {
            is_new = true;
            Progress::Open
        });
        match *progress {
            Progress::Known(formula) => return Ok(formula),
            Progress::Open if is_new && !is_too_deep => {}
            Progress::Open => {
                let alias = self.builder.alias(value);
                *progress = Progress::Known(alias);
                self.postponed.extend(is_new.then_some((schema, alias)));
                return Ok(alias);
            }
        }
        self.depth += 1;
        let formula = self.object(schema)?;
        self.depth -= 1;
        if let Some(Progress::Known(alias)) =
            self.progress.insert(schema.identity(), Progress::Known(formula))
        {
            self.builder.tie(alias, formula);
        }
        Ok(formula)
    }

    fn object(&mut self, schema: Schema<'a>) -> Result<FormulaId> {
        let keywords = self.keywords(schema).map_err(|error| schema.value.blame(error))?;
        let mut conjunction = Conjunction::default();
        // `type` goes first, since it can make other keywords moot. `unevaluatedProperties` goes
        // last, since it names keys again and must not decide their order.
        let is_in_order = |&(keyword, _): &(Keyword, Value<'a>)| {
            !matches!(keyword, Keyword::Type | Keyword::UnevaluatedProperties)
        };
        let only = |keyword| keywords.get(keyword).map(|value| (keyword, value));
        let ordered = only(Keyword::Type).into_iter().chain(keywords.iter().filter(is_in_order));
        for (keyword, value) in ordered.chain(only(Keyword::UnevaluatedProperties)) {
            if !conjunction.types.intersects(keyword.types()) {
                self.warn_of_moot_keyword(keyword, value)?;
                continue;
            }
            let outcome = match self.applicator(schema, &keywords, keyword, value) {
                Some(formula) => formula.map(|formula| conjunction.operands.push(formula)),
                None => self.assertion(schema, &keywords, keyword, value, &mut conjunction),
            };
            if let Err(error) = outcome {
                conjunction.operands.push(self.drop_or_refuse(error, value)?);
            }
        }
        if conjunction.types == TypeSet::OBJECT && !keywords.has(Keyword::Properties) {
            self.warn_of_loose_field(schema)?;
        }
        Ok(conjunction.finish(&mut self.builder, schema.value))
    }

    /// The keywords of a schema object that its dialect enforces. Warns of the rest.
    pub fn keywords(&mut self, schema: Schema<'a>) -> Result<Keywords<'a>> {
        let rules = schema.rules;
        let mut keywords = Keywords::new(schema.value);
        self.resolver.work.spend(4)?;
        for value in schema.value.children() {
            let name = value.key().lossy_text();
            self.resolver.work.spend_on_text(&name)?;
            match Keyword::named(&name) {
                Some(keyword) if rules.defines(keyword) && rules.uses(keyword.vocabulary()) => {
                    if value.kind() == Kind::Number {
                        self.resolver.work.spend_on_number(value.node().text)?;
                    }
                    if let Some(replaced) = keywords.insert(keyword, value) {
                        self.warn_of_repeat(replaced)?;
                    }
                }
                Some(keyword) => self.warn_of_foreign_keyword(schema, keyword, value)?,
                None if is_annotation(&name) => {}
                None => self.warn_of_misspelling(&name, value)?,
            }
        }
        if !rules.ignores_siblings() || !keywords.has(Keyword::Ref) {
            return Ok(keywords);
        }
        let mut kept = Keywords::new(schema.value);
        for (keyword, value) in keywords.iter() {
            match keyword {
                Keyword::Ref | Keyword::Schema => _ = kept.insert(keyword, value),
                _ => self.warn_of_sibling(schema, keyword, value)?,
            }
        }
        Ok(kept)
    }

    /// Refuses the schema, or if that is allowed, warns and returns the formula for what is dropped.
    #[cold]
    pub fn drop_or_refuse(&mut self, error: Error, value: Value<'a>) -> Result<FormulaId> {
        let error = value.blame(error);
        if !self.options.lenient || self.resolver.work.is_spent() {
            return Err(error);
        }
        self.record(value, dropped(&error))?;
        Ok(self.builder.add(Formula::Unknown, value))
    }

    #[cold]
    pub fn warn(&mut self, value: Value<'a>, message: String) -> Result<()> {
        self.record(value, Warning::new(value.pointer(), message))
    }

    /// Keeps the first warning about each value: a schema may be read more than once.
    fn record(&mut self, value: Value<'a>, warning: Warning) -> Result<()> {
        self.resolver.work.spend(8 + (warning.pointer().len() + warning.message().len()) / 4)?;
        if self.warned.insert(value.location()) {
            self.warnings.push(warning);
        }
        Ok(())
    }
}

fn dropped(error: &Error) -> Warning {
    Warning::new(error.pointer().unwrap_or("#"), format!("dropped: {}", error.message()))
}
