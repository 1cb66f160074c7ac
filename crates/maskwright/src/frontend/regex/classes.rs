//! Character classes from the Unicode tables of `regex-syntax`, with their cost charged.

use regex_syntax::ast::{
    Ast, ClassAscii, ClassAsciiKind, ClassBracketed, ClassSet, ClassSetItem, Position, Span,
};
use regex_syntax::hir::translate::Translator;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::CharSet;

/// Looking up a large Unicode class and merging it with another, in units of [`Work`].
pub(super) const TABLE_WORK: usize = 400;

/// The set that `\p{name}` matches, if there is such a property.
pub(super) fn property(name: &str) -> Option<CharSet> {
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_= -".contains(&byte)) {
        return None;
    }
    match name.rsplit('=').next() {
        // No text holds a surrogate, so the tables leave them out.
        Some("Cs" | "Surrogate") => Some(CharSet::default()),
        _ => from_hir(&regex_syntax::parse(&format!("\\p{{{name}}}")).ok()?),
    }
}

/// The set that `hir` matches, if that is one character.
pub(super) fn from_hir(hir: &Hir) -> Option<CharSet> {
    match hir.kind() {
        HirKind::Class(Class::Unicode(class)) => Some(from_class(class)),
        HirKind::Class(Class::Bytes(class)) => Some(from_class(&class.to_unicode_class()?)),
        HirKind::Literal(literal) => {
            str::from_utf8(&literal.0).ok()?.parse().ok().map(CharSet::single)
        }
        _ => None,
    }
}

fn from_class(class: &ClassUnicode) -> CharSet {
    CharSet::from_ranges(class.iter().map(|range| (range.start(), range.end())))
}

/// What folding the case of this many characters costs; the library visits each one.
pub(super) fn folding_work(characters: usize) -> usize {
    4 + characters / 16
}

/// `set` with every character that has the same simple case folding as one of its own.
pub(super) fn fold_case(set: &CharSet, work: &mut Work) -> Result<CharSet> {
    let ranges = set.ranges().iter().map(|&(low, high)| ClassUnicodeRange::new(low, high));
    let mut class = ClassUnicode::new(ranges);
    work.spend(folding_work(class.iter().map(ClassUnicodeRange::len).sum()))?;
    class.case_fold_simple();
    Ok(from_class(&class))
}

pub(super) fn ascii_word() -> CharSet {
    CharSet::from_ranges([('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')])
}

/// `set` with the other case of each of its ASCII letters.
pub(super) fn fold_ascii_case(set: &CharSet) -> CharSet {
    let letters = ('A'..='Z').zip('a'..='z');
    let present = letters.filter(|&(upper, lower)| set.contains(upper) || set.contains(lower));
    set.union(&CharSet::from_ranges(
        present.flat_map(|(upper, lower)| [(upper, upper), (lower, lower)]),
    ))
}

/// A POSIX class, such as the `[:alpha:]` in `[[:alpha:]_]`. These hold only ASCII.
pub(super) struct Posix {
    /// The bytes that it takes in the pattern.
    pub length: usize,
    class: ClassAscii,
}

/// The POSIX class that `text` starts with, if any.
pub(super) fn posix(text: &str) -> Option<Posix> {
    let inside = text.strip_prefix("[:")?;
    let (negated, inside) = inside.strip_prefix('^').map_or((false, inside), |rest| (true, rest));
    let (name, after) = inside.split_at(inside.bytes().take_while(u8::is_ascii_lowercase).count());
    let class = ClassAscii { span: NOWHERE, kind: ClassAsciiKind::from_name(name)?, negated };
    Some(Posix { length: text.len() - after.strip_prefix(":]")?.len(), class })
}

impl Posix {
    pub fn set(self) -> CharSet {
        let kind = ClassSet::Item(ClassSetItem::Ascii(self.class));
        let class = Ast::class_bracketed(ClassBracketed { span: NOWHERE, negated: false, kind });
        let hir = Translator::new().translate("", &class).ok();
        hir.and_then(|hir| from_hir(&hir)).expect("the library defines every POSIX class")
    }
}

/// The span of syntax that we make up.
pub(super) const NOWHERE: Span = {
    let position = Position { offset: 0, line: 1, column: 1 };
    Span { start: position, end: position }
};
