//! The text of a Lark grammar as its definitions, with no name resolved.
//!
//! One reader takes the syntax of both dialects, and notes the clues to which one the author
//! meant. It leaves strings and regexes as they are written, since the dialects differ inside them.

mod body;
mod directive;
mod import;
mod parameter;
mod reader;
mod rule_options;

use rustc_hash::FxHashMap;

pub(super) use self::parameter::{Requirement, Value};
pub(super) use self::reader::read;
pub(super) use self::rule_options::RuleOptions;
use super::dialect::Clues;
use crate::base::error::{Error, Warning};
use crate::base::source::{Source, Span};
use crate::recognizer::network::tokens::TokenChoice;

/// An index into [`Definitions::scopes`].
pub(super) type ScopeId = usize;

pub(super) const OUTERMOST: ScopeId = 0;

/// Each imported or nested grammar has a namespace of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name<'a> {
    pub namespace: u32,
    pub text: &'a str,
}

impl Name<'_> {
    pub const START: Self = Self { namespace: 0, text: "start" };

    pub fn is_terminal(self) -> bool {
        self.text.trim_start_matches('_').starts_with(|first: char| first.is_ascii_uppercase())
    }
}

/// A string or a regex, as it is written.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quoted<'a> {
    /// What is between the quotes or the slashes.
    pub text: &'a str,
    pub is_regex: bool,
    pub flags: &'a str,
}

#[derive(Clone, Debug)]
pub(super) struct Expression<'a> {
    pub form: Form<'a>,
    /// For an imported definition, this is the place of the import.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(super) enum Form<'a> {
    /// A rule or a terminal, or a template with its arguments.
    Name(Name<'a>, Vec<Expression<'a>>),
    /// A parametric rule with its value: `rule::set_bit(2)`.
    Parametric(Name<'a>, Value),
    /// A branch of a parametric rule, with its `%if`.
    If(Box<Expression<'a>>, Requirement),
    Quoted(Quoted<'a>),
    Range(Quoted<'a>, Quoted<'a>),
    /// Any run of these chunks, from `%regex`.
    Substrings(Vec<String>),
    Token(TokenChoice),
    Json(&'a str),
    Sequence(Vec<Expression<'a>>),
    Choice(Vec<Expression<'a>>),
    And(Vec<Expression<'a>>),
    Not(Box<Expression<'a>>),
    Repeat(Box<Expression<'a>>, u32, Option<u32>),
}

impl<'a> Form<'a> {
    /// The expressions directly inside it.
    pub fn parts(&self) -> &[Expression<'a>] {
        match self {
            Self::Name(_, parts)
            | Self::Sequence(parts)
            | Self::Choice(parts)
            | Self::And(parts) => parts,
            Self::If(body, _) | Self::Not(body) | Self::Repeat(body, ..) => {
                std::slice::from_ref(body)
            }
            _ => &[],
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Definition<'a> {
    /// `None` for a name that is only declared.
    pub body: Option<Expression<'a>>,
    /// Those of a template.
    pub parameters: Vec<&'a str>,
    /// Whether it is written `rule::_`, and so takes a value.
    pub is_parametric: bool,
    pub priority: i32,
    pub options: Option<Box<RuleOptions<'a>>>,
    pub scope: ScopeId,
    pub is_imported: bool,
}

/// The whole grammar, or one nested in it. Each ignores its own text.
#[derive(Debug, Default)]
pub(super) struct Scope<'a> {
    /// It is less than the scope's own id, except for the outermost.
    pub parent: ScopeId,
    pub ignored: Vec<Expression<'a>>,
    /// Whether ignored text may match only once between two terminals.
    pub ignores_once: bool,
}

#[derive(Default)]
pub(super) struct Definitions<'a> {
    named: FxHashMap<Name<'a>, Definition<'a>>,
    /// An imported definition moves to its new name, where `%override` and `%extend` find it. This
    /// leads the uses in its own grammar there.
    moved: FxHashMap<Name<'a>, Name<'a>>,
    pub scopes: Vec<Scope<'a>>,
    /// llguidance's option to allow ignored text before the first terminal.
    pub allows_initial_skip: bool,
    pub clues: Clues,
    pub warnings: Vec<Warning>,
}

impl<'a> Definitions<'a> {
    /// The definition that a name stands for, under the name that it has now.
    pub fn get(&self, mut name: Name<'a>) -> Option<(Name<'a>, &Definition<'a>)> {
        while let Some(&newer) = self.moved.get(&name) {
            name = newer;
        }
        self.named.get(&name).map(|definition| (name, definition))
    }

    /// The definitions that the text itself gives, in its order.
    pub fn written(&self) -> Vec<(Name<'a>, &Definition<'a>, &Expression<'a>)> {
        let own = self.named.iter().filter(|(_, definition)| !definition.is_imported);
        let mut written: Vec<_> = own
            .filter_map(|(name, definition)| Some((*name, definition, definition.body.as_ref()?)))
            .collect();
        written.sort_by_key(|(name, _, body)| (body.span.start, name.namespace, name.text));
        written
    }

    /// The names with this text that are only declared, here or in an imported grammar.
    pub fn declared(&self, text: &str) -> Vec<Name<'a>> {
        let names = self.named.iter().filter(|(name, d)| name.text == text && d.body.is_none());
        names.map(|(name, _)| *name).collect()
    }

    pub fn undefined(&self, source: Source<'_>, name: Name<'_>, span: &Span) -> Error {
        let known = self.named.keys().filter(|known| known.namespace == name.namespace);
        source.undefined(name.text, span.clone(), known.map(|known| known.text))
    }

    /// The innermost scope that holds both.
    pub fn common_scope(&self, mut first: ScopeId, mut second: ScopeId) -> ScopeId {
        while first != second {
            (first, second) = (first.min(second), self.scopes[first.max(second)].parent);
        }
        first
    }
}
