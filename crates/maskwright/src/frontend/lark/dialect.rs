//! Tells the two dialects apart by their syntax.

use regex_syntax::ast::{self, AssertionKind, Ast, ClassSetItem, Flag, GroupKind, LiteralKind};

use super::llguidance::regex;
use super::syntax::Quoted;
use crate::base::source::Span;

/// Whose meaning a grammar in Lark's syntax has.
///
/// ```
/// use maskwright::{Grammar, LarkDialect};
///
/// let text = "start: /<|<=/";
/// let read_as = |dialect| Grammar::lark_in(text, dialect, &Default::default());
/// assert!(read_as(LarkDialect::Llguidance)?.check(b"<=")?.is_none());
/// // Python's `re` takes the first alternative that matches.
/// assert!(read_as(LarkDialect::Lark)?.check(b"<=")?.is_some());
/// # Ok::<(), maskwright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LarkDialect {
    /// That of llguidance, which is what vLLM, SGLang, llama.cpp and OpenAI mean by Lark.
    Llguidance,
    /// That of Python's `lark` package.
    Lark,
}

impl LarkDialect {
    /// What every surface calls the values.
    pub(crate) const NAMES: &[(&str, Self)] =
        &[("llguidance", Self::Llguidance), ("lark", Self::Lark)];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clue {
    /// Syntax that has no meaning in lark's dialect, such as `[lazy]`.
    NeedsLlguidance,
    /// Syntax that llguidance refuses, such as a lookahead.
    NeedsLark,
    /// Syntax that both can take, but that only lark's users write: a lazy repeat.
    SuggestsLark,
    /// The reverse, such as `[[:upper:]]`.
    SuggestsLlguidance,
    /// Syntax of llguidance's that means the same in both, such as `%json`.
    Extension,
}

pub(super) struct Sighting {
    clue: Clue,
    pub what: &'static str,
    pub span: Span,
}

/// The first sighting of each kind of clue.
#[derive(Default)]
pub(super) struct Clues(Vec<Sighting>);

impl Clues {
    pub fn add(&mut self, clue: Clue, what: &'static str, span: Span) {
        if self.get(clue).is_none() {
            self.0.push(Sighting { clue, what, span });
        }
    }

    pub fn get(&self, clue: Clue) -> Option<&Sighting> {
        self.0.iter().find(|sighting| sighting.clue == clue)
    }

    /// The dialect of the strongest clue, or `None` if the text could be in either.
    pub fn dialect(&self) -> Option<LarkDialect> {
        let by_strength = [
            (Clue::NeedsLlguidance, LarkDialect::Llguidance),
            (Clue::NeedsLark, LarkDialect::Lark),
            (Clue::SuggestsLark, LarkDialect::Lark),
            (Clue::SuggestsLlguidance, LarkDialect::Llguidance),
        ];
        by_strength.into_iter().find_map(|(clue, dialect)| self.get(clue).map(|_| dialect))
    }
}

type Found = Vec<(Clue, &'static str)>;

/// What a string or a regex shows of its dialect.
pub(super) fn clues_in(quoted: Quoted<'_>, nesting: usize) -> Found {
    if !quoted.is_regex {
        return match quoted.text.contains('\\') && regex::string(quoted.text).is_none() {
            true => vec![(Clue::NeedsLark, "an escape that JSON lacks")],
            false => Vec::new(),
        };
    }
    let only_python = || vec![(Clue::NeedsLark, "a regex that the `regex` crate cannot read")];
    match regex::parse(&regex::with_flags(quoted), nesting) {
        Ok(tree) => ast::visit(&tree, Finder::default()).unwrap_or_default(),
        Err(_) => only_python(),
    }
}

#[derive(Default)]
struct Finder {
    found: Found,
    has_multiline_flag: bool,
}

impl Finder {
    fn add(&mut self, clue: Clue, what: &'static str) {
        if self.found.iter().all(|(known, _)| *known != clue) {
            self.found.push((clue, what));
        }
    }

    fn add_rust_syntax(&mut self) {
        self.add(Clue::SuggestsLlguidance, "syntax of the `regex` crate");
    }

    fn assertion(&mut self, kind: &AssertionKind) {
        match kind {
            AssertionKind::StartLine | AssertionKind::EndLine if self.has_multiline_flag => {
                self.add(Clue::NeedsLark, "a line anchor");
            }
            // To lark this is the start of the whole text, where few terminals stand.
            AssertionKind::StartLine => self.add(Clue::SuggestsLlguidance, "an anchored regex"),
            AssertionKind::EndText => self.add_rust_syntax(),
            AssertionKind::StartText | AssertionKind::EndLine => {}
            _ => self.add(Clue::NeedsLark, "a word boundary"),
        }
    }
}

impl ast::Visitor for Finder {
    type Output = Found;
    type Err = std::convert::Infallible;

    fn finish(self) -> Result<Found, Self::Err> {
        Ok(self.found)
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), Self::Err> {
        let is_multiline = |flags: &ast::Flags| flags.flag_state(Flag::MultiLine) == Some(true);
        match node {
            Ast::Flags(set) => self.has_multiline_flag |= is_multiline(&set.flags),
            Ast::Group(group) => match &group.kind {
                GroupKind::NonCapturing(flags) => self.has_multiline_flag |= is_multiline(flags),
                GroupKind::CaptureName { starts_with_p: false, .. } => self.add_rust_syntax(),
                _ => {}
            },
            Ast::Assertion(assertion) => self.assertion(&assertion.kind),
            Ast::Repetition(repeat) if !repeat.greedy => {
                self.add(Clue::SuggestsLark, "a lazy repeat")
            }
            Ast::ClassUnicode(_) => self.add_rust_syntax(),
            Ast::Literal(literal) if has_braces(literal) => self.add_rust_syntax(),
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), Self::Err> {
        match item {
            // Python would read this as the characters of its name, which nobody means.
            ClassSetItem::Ascii(_) => self.add(Clue::NeedsLlguidance, "a POSIX class"),
            ClassSetItem::Unicode(_) | ClassSetItem::Bracketed(_) => self.add_rust_syntax(),
            ClassSetItem::Literal(literal) if has_braces(literal) => self.add_rust_syntax(),
            ClassSetItem::Range(range) if has_braces(&range.start) || has_braces(&range.end) => {
                self.add_rust_syntax();
            }
            _ => {}
        }
        Ok(())
    }

    fn visit_class_set_binary_op_pre(
        &mut self,
        operation: &ast::ClassSetBinaryOp,
    ) -> Result<(), Self::Err> {
        // In Python `[+--]` is a range, and `[&&|]` two characters.
        let is_empty = |side: &ast::ClassSet| side.span().is_empty();
        if !is_empty(&operation.lhs) && !is_empty(&operation.rhs) {
            self.add_rust_syntax();
        }
        Ok(())
    }
}

/// Whether it is written like `\x{1F600}`.
fn has_braces(literal: &ast::Literal) -> bool {
    matches!(literal.kind, LiteralKind::HexBrace(_))
}
