//! Builds larger grammars out of smaller ones, so that one matcher covers a model's whole turn.
//!
//! The result is a context-free grammar, with every promise of its members.

use crate::base::error::{Error, ErrorKind, Result};
use crate::frontend::builder::Builder;
use crate::frontend::builder::free_text::FreeText;
use crate::frontend::builder::part::Part;
use crate::frontend::regex;
use crate::language::expr;
use crate::recognizer::compiled::Language;
use crate::recognizer::network::tokens::TokenChoice;
use crate::{Grammar, Limits, TokenId};

pub(crate) fn marker(text: &str) -> Result<Grammar> {
    compose([], |_, _| Ok(Part::marker(text)))
}

pub(crate) fn token(name: &str) -> Result<Grammar> {
    compose([], |builder, _| builder.tokens(TokenChoice::named(name)).map(Part::symbol))
}

pub(crate) fn token_id(id: TokenId) -> Result<Grammar> {
    let choice = TokenChoice { ids: vec![id..=id], ..TokenChoice::default() };
    compose([], |builder, _| builder.tokens(choice).map(Part::symbol))
}

pub(crate) fn free_text(excluded: &[&str]) -> Result<Grammar> {
    let text = FreeText { excluded, ..FreeText::default() };
    compose([], |builder, _| builder.free_text("text", text))
}

pub(crate) fn text_until(marker: &str) -> Result<Grammar> {
    let text = FreeText { excluded: &[marker], before: marker, ..FreeText::default() };
    compose([], |builder, _| {
        Ok(Part::sequence([builder.free_text("text", text)?, Part::marker(marker)]))
    })
}

pub(crate) fn sequence<'a>(members: impl IntoIterator<Item = &'a Grammar>) -> Result<Grammar> {
    compose(members, |_, parts| Ok(Part::sequence(parts)))
}

pub(crate) fn alternatives<'a>(members: impl IntoIterator<Item = &'a Grammar>) -> Result<Grammar> {
    let members = Vec::from_iter(members);
    // A list of fixed texts is a choice, which can be far longer than a network can.
    let texts: Option<Vec<&[Box<str>]>> =
        members.iter().map(|member| fixed_texts(member)).collect();
    match texts.filter(|texts| !texts.is_empty()) {
        Some(texts) => {
            regex::choice(&Vec::from_iter(texts.into_iter().flatten()), &Limits::default())
        }
        None => compose(members, |_, parts| Ok(Part::choice(parts))),
    }
}

/// The texts of a literal or a choice.
fn fixed_texts(grammar: &Grammar) -> Option<&[Box<str>]> {
    let Language::Regular(regular) = grammar.language() else { return None };
    let expr::Node::Literals(texts) = regular.expr.node() else { return None };
    grammar.warnings.is_empty().then_some(texts)
}

pub(crate) fn repeat(member: &Grammar, min: u32, max: Option<u32>) -> Result<Grammar> {
    if let Some(max) = max.filter(|&max| max < min) {
        let message = format!("at most {max} repeats cannot be at least {min}");
        return Err(Error::new(ErrorKind::Argument, message));
    }
    compose([member], |_, parts| Ok(Part::sequence(parts).repeat(min, max)))
}

/// The grammar that `join` makes of its members' parts. It has their warnings, and the limits of
/// the first that is context-free.
pub(crate) fn compose<'a>(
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
