//! Builds larger grammars out of smaller ones, so that one matcher covers a model's whole turn.
//!
//! The result is a context-free grammar, with every promise of its members.

mod request;
mod thinking;

pub use self::thinking::{Thinking, ThinkingMode};
use crate::cfg::builder::Builder;
use crate::cfg::free_text::FreeText;
use crate::cfg::part::Part;
use crate::cfg::tokens::TokenChoice;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Language;
use crate::{Grammar, Limits, TokenId};

impl Grammar {
    /// Exactly this text.
    pub fn literal(text: &str) -> Result<Self> {
        Self::choice([text])
    }

    /// This text, in which a special token may stand for its name. One grammar then serves a
    /// model whose `</think>` is a special token and one that spells it out.
    pub fn marker(text: &str) -> Result<Self> {
        compose([], |_, _| Ok(Part::marker(text)))
    }

    /// The one token with this name or text. Making a matcher fails if the vocabulary has none.
    pub fn token(name: &str) -> Result<Self> {
        compose([], |builder, _| builder.tokens(TokenChoice::named(name)).map(Part::symbol))
    }

    /// The token with this id.
    pub fn token_id(id: TokenId) -> Result<Self> {
        let choice = TokenChoice { ids: vec![id..=id], ..TokenChoice::default() };
        compose([], |builder, _| builder.tokens(choice).map(Part::symbol))
    }

    /// Any text that holds none of the `excluded` strings.
    pub fn free_text(excluded: &[&str]) -> Result<Self> {
        let text = FreeText { excluded, ..FreeText::default() };
        compose([], |builder, _| builder.free_text("text", text))
    }

    /// Any text, up to and including the first occurrence of a [`marker`](Grammar::marker).
    ///
    /// ```
    /// use maskwright::Grammar;
    ///
    /// let turn = Grammar::sequence([&Grammar::text_until("Answer: ")?, &Grammar::regex(r"\d+")?])?;
    /// assert!(turn.check(b"Six sevens. Answer: 42")?.is_none());
    /// assert!(turn.check(b"Answer: none. Answer: 42")?.is_some());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn text_until(marker: &str) -> Result<Self> {
        let text = FreeText { excluded: &[marker], before: marker, ..FreeText::default() };
        compose([], |builder, _| {
            Ok(Part::sequence([builder.free_text("text", text)?, Part::marker(marker)]))
        })
    }

    /// A text of each grammar, one after another.
    pub fn sequence<'a>(members: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        compose(members, |_, parts| Ok(Part::sequence(parts)))
    }

    /// A text of any one of the grammars.
    pub fn alternatives<'a>(members: impl IntoIterator<Item = &'a Self>) -> Result<Self> {
        compose(members, |_, parts| Ok(Part::choice(parts)))
    }

    /// From `min` to `max` texts of this grammar; `None` sets no limit.
    ///
    /// ```
    /// let lines = maskwright::Grammar::regex("- [a-z]+\n")?.repeat(1, Some(3))?;
    /// assert!(lines.check(b"- tea\n- milk\n")?.is_none());
    /// # Ok::<(), maskwright::Error>(())
    /// ```
    pub fn repeat(&self, min: u32, max: Option<u32>) -> Result<Self> {
        if let Some(max) = max.filter(|&max| max < min) {
            let message = format!("at most {max} repeats cannot be at least {min}");
            return Err(Error::new(ErrorKind::Argument, message));
        }
        compose([self], |_, parts| Ok(Part::sequence(parts).repeat(min, max)))
    }
}

/// The grammar that `join` makes of its members' parts. It has their warnings, and the limits of
/// the first that is context-free.
fn compose<'a>(
    members: impl IntoIterator<Item = &'a Grammar>,
    join: impl FnOnce(&mut Builder, Vec<Part>) -> Result<Part>,
) -> Result<Grammar> {
    let members: Vec<&Grammar> = members.into_iter().collect();
    let limits = members.iter().find_map(|member| match member.language() {
        Language::ContextFree(language) => Some(language.limits()),
        _ => None,
    });
    let mut builder = Builder::new(limits.unwrap_or_else(Limits::default));
    let parts = members.iter().map(|member| builder.embed_with_warnings("", member));
    let parts = parts.collect::<Result<_>>()?;
    let whole = join(&mut builder, parts)?;
    builder.into_grammar(&whole)
}
