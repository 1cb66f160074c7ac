//! What `\d`, `\s`, `\w` and ignoring case mean to Python.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use crate::language::CharSet;

/// Pythons differ on the newest characters, so those are in neither a class nor its complement.
struct Category {
    /// The members in Unicode 13, which the oldest supported Python has.
    certain: CharSet,
    possible: CharSet,
}

impl Category {
    fn new(class: &str) -> Self {
        let members = |class: &str| match regex_syntax::parse(class).map(|hir| hir.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => to_set(&class),
            _ => unreachable!("`{class}` is a Unicode class"),
        };
        let certain = members(&format!(r"[{class}&&\p{{Age=13.0}}]"));
        Self { certain, possible: members(&format!("[{class}]")) }
    }
}

/// The set that `\letter` stands for, if any, inside a class that may be `negated`.
pub(super) fn shorthand(letter: char, ascii: bool, negated: bool) -> Option<CharSet> {
    static DIGIT: LazyLock<Category> = LazyLock::new(|| Category::new(r"\p{Nd}"));
    static WORD: LazyLock<Category> = LazyLock::new(|| Category::new(r"\p{L}\p{N}_"));
    static SPACE: LazyLock<Category> = LazyLock::new(|| Category::new(r"\s\x1C-\x1F"));
    let (category, ascii_members) = match letter.to_ascii_lowercase() {
        'd' => (&DIGIT, &[('0', '9')][..]),
        's' => (&SPACE, &[('\t', '\r'), (' ', ' ')][..]),
        'w' => (&WORD, &[('0', '9'), ('A', 'Z'), ('_', '_'), ('a', 'z')][..]),
        _ => return None,
    };
    let set = match ascii {
        true => CharSet::from_ranges(ascii_members.iter().copied()),
        false if negated == letter.is_uppercase() => category.certain.clone(),
        false => category.possible.clone(),
    };
    Some(if letter.is_uppercase() { set.complement() } else { set })
}

/// The set of `\p` and this name, if it is that of a property.
pub(super) fn property(name: &str) -> Option<CharSet> {
    match regex_syntax::parse(&format!(r"\p{name}")).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(to_set(&class)),
        HirKind::Literal(only) => str::from_utf8(&only.0).ok()?.parse().ok().map(CharSet::single),
        _ => None,
    }
}

pub(super) fn fold_case(set: &CharSet) -> CharSet {
    let dotted_and_dotless = CharSet::from_ranges([('I', 'I'), ('i', 'i'), ('İ', 'ı')]);
    let ranges = set.ranges().iter().map(|&(low, high)| ClassUnicodeRange::new(low, high));
    let mut class = ClassUnicode::new(ranges);
    class.case_fold_simple();
    match set.intersection(&dotted_and_dotless).is_empty() {
        true => to_set(&class),
        false => to_set(&class).union(&dotted_and_dotless),
    }
}

pub(super) fn fold_ascii_case(set: &CharSet) -> CharSet {
    let letters =
        ('A'..='Z').zip('a'..='z').filter(|pair| set.contains(pair.0) || set.contains(pair.1));
    set.union(&CharSet::from_ranges(
        letters.flat_map(|(upper, lower)| [(upper, upper), (lower, lower)]),
    ))
}

fn to_set(class: &ClassUnicode) -> CharSet {
    CharSet::from_ranges(class.iter().map(|range| (range.start(), range.end())))
}
