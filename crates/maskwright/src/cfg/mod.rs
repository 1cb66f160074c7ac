//! Context-free grammars: their front ends, their compiled form and their parser.
//!
//! Front ends write [`part::Part`]s, a [`builder::Builder`] turns those into a [`Network`], and a
//! [`Parser`] runs a network for one vocabulary.

mod analysis;
pub(crate) mod builder;
mod embed;
pub(crate) mod free_text;
mod gbnf;
mod guest;
mod lark;
mod lift;
mod network;
mod numbering;
mod parser;
pub(crate) mod part;
pub(crate) mod source;
pub(crate) mod tokens;

use std::sync::{Arc, PoisonError, RwLock};

use self::network::Network;
use self::parser::Parser;
use crate::error::Result;
use crate::grammar::Language;
use crate::{Grammar, JsonSchemaOptions, Limits, Vocabulary};

/// A grammar keeps what it has learnt about this many vocabularies.
const KEPT_PARSERS: usize = 4;

pub(crate) struct ContextFree {
    network: Arc<Network>,
    /// The newest first.
    parsers: RwLock<Vec<Arc<Parser>>>,
}

impl ContextFree {
    /// The parser that all of this grammar's matchers for `vocabulary` share.
    pub fn parser(&self, vocabulary: &Vocabulary) -> Result<Arc<Parser>> {
        let find = |parsers: &[Arc<Parser>]| {
            parsers.iter().find(|parser| parser.vocabulary().is(vocabulary)).cloned()
        };
        if let Some(known) = find(&self.parsers.read().unwrap_or_else(PoisonError::into_inner)) {
            return Ok(known);
        }
        let parser = Arc::new(Parser::new(self.network.clone(), vocabulary)?);
        let mut parsers = self.parsers.write().unwrap_or_else(PoisonError::into_inner);
        Ok(find(&parsers).unwrap_or_else(|| {
            parsers.insert(0, parser.clone());
            parsers.truncate(KEPT_PARSERS);
            parser
        }))
    }

    pub fn limits(&self) -> Limits {
        self.network.limits
    }
}

impl Grammar {
    /// A grammar in GBNF, the format of llama.cpp. Its start rule is `root`.
    ///
    /// ```
    /// let grammar = maskwright::Grammar::gbnf(r#"root ::= "(" root* ")""#)?;
    /// assert!(grammar.check(b"(()())")?.is_none());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn gbnf(text: &str) -> Result<Self> {
        Self::gbnf_with_limits(text, &Limits::default())
    }

    /// [`Grammar::gbnf`] under other limits than the default ones.
    pub fn gbnf_with_limits(text: &str, limits: &Limits) -> Result<Self> {
        gbnf::compile(text, limits).map(Self::context_free)
    }

    /// A grammar in Lark's format. Its start rule is `start`, and Python's `lark` parses every
    /// output with Earley and the dynamic lexer.
    ///
    /// ```
    /// let grammar = maskwright::Grammar::lark("start: INT (\"+\" INT)*\n%import common.INT")?;
    /// assert!(grammar.check(b"1+20")?.is_none());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn lark(text: &str) -> Result<Self> {
        Self::lark_with_options(text, &JsonSchemaOptions::default())
    }

    /// [`Grammar::lark`] with options for each `%json`. Their limits hold for the whole grammar.
    pub fn lark_with_options(text: &str, options: &JsonSchemaOptions) -> Result<Self> {
        lark::compile(text, options).map(Self::context_free)
    }

    fn context_free(mut network: Network) -> Self {
        let warnings = std::mem::take(&mut network.warnings);
        let language = ContextFree { network: Arc::new(network), parsers: RwLock::default() };
        Self::new(Language::ContextFree(Arc::new(language)), warnings)
    }
}
