//! Compares renderings without ever cutting a word or a marker, which may be a single token.
//!
//! A marker is text in angle brackets, such as `<|im_end|>`, or capitals in square ones, such as
//! `[TOOL_CALLS]`.

/// Stand-ins for the parts of a call that vary. Each is one private-use character, so that no
/// comparison can split it.
pub(super) const NAME: &str = "\u{e000}";
pub(super) const ARGUMENTS: &str = "\u{e001}";
pub(super) const ID: &str = "\u{e002}";
pub(super) const INDEX: &str = "\u{e003}";
pub(super) const KEY: &str = "\u{e004}";
pub(super) const VALUE: &str = "\u{e005}";
pub(super) const SPACE: &str = "\u{e006}";

const PLACEHOLDERS: [(&str, &str); 7] = [
    (NAME, "$name"),
    (ARGUMENTS, "$arguments"),
    (ID, "$id"),
    (INDEX, "$index"),
    (KEY, "$key"),
    (VALUE, "$value"),
    (SPACE, "$space"),
];

const MAX_MARKER_BYTES: usize = 80;

/// A text as a tool format spells it.
pub(super) fn with_placeholders(text: &str) -> String {
    let escaped = text.replace('$', "$$");
    PLACEHOLDERS.iter().fold(escaped, |text, (stand_in, name)| text.replace(stand_in, name))
}

/// The text before its first stand-in.
pub(super) fn fixed_start(text: &str) -> &str {
    let ends = PLACEHOLDERS.iter().filter_map(|(stand_in, _)| text.find(stand_in));
    &text[..ends.min().unwrap_or(text.len())]
}

pub(super) fn is_fixed(text: &str) -> bool {
    fixed_start(text).len() == text.len()
}

pub(super) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

pub(super) fn without_whitespace(text: &str) -> String {
    text.split_whitespace().collect()
}

fn is_capital(letter: char) -> bool {
    letter.is_ascii_uppercase() || "_/".contains(letter)
}

/// Whether `text` can be cut at this byte. A text that ends within a marker counts as going on.
pub(super) fn is_boundary(text: &str, at: usize) -> bool {
    let Some((before, after)) = text.split_at_checked(at) else { return false };
    if before.is_empty() || after.is_empty() {
        return true;
    }
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    let in_word = before.ends_with(is_letter) && after.starts_with(is_letter);
    let in_angles = before.rsplit_once('<').is_some_and(|(_, inside)| {
        inside.len() < MAX_MARKER_BYTES && !inside.contains(['>', '\n'])
    });
    let in_squares = before.trim_end_matches(is_capital).ends_with('[')
        && after.trim_start_matches(is_capital).starts_with(']')
        && !(before.ends_with('[') && after.starts_with(']'));
    !(in_word || in_angles || in_squares)
}

/// Every place at which `text` can be cut, its ends included.
pub(super) fn boundaries(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    (0..=text.len()).filter(|&at| is_boundary(text, at))
}

/// The length of what both texts start with.
pub(super) fn common_prefix(one: &str, other: &str) -> usize {
    let equal = one.bytes().zip(other.bytes()).take_while(|(left, right)| left == right).count();
    if equal == one.len().min(other.len()) {
        return equal;
    }
    (0..=equal).rfind(|&at| is_boundary(one, at) && is_boundary(other, at)).unwrap_or(0)
}

/// The end of `one` that `other` ends with too.
pub(super) fn common_suffix<'a>(one: &'a str, other: &str) -> &'a str {
    boundaries(one).map(|at| &one[at..]).find(|end| other.ends_with(end)).unwrap_or_default()
}

/// The marker that a text starts with.
pub(super) fn first_marker(text: &str) -> Option<&str> {
    let piece = &text[..boundaries(text).nth(1)?];
    is_marker(piece).then_some(piece)
}

/// The marker that a text ends with.
pub(super) fn last_marker(text: &str) -> Option<&str> {
    let piece = &text[boundaries(text).nth_back(1)?..];
    is_marker(piece).then_some(piece)
}

fn is_marker(piece: &str) -> bool {
    let is_between = |open, close| piece.starts_with(open) && piece.ends_with(close);
    piece.len() > 2 && is_fixed(piece) && (is_between('<', '>') || is_between('[', ']'))
}

/// How the text between two items of a list divides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Joint<'a> {
    /// What ends each item.
    pub after: &'a str,
    pub separator: &'a str,
    /// What starts each item.
    pub before: &'a str,
}

/// Each way to read `between`, given the `head` that leads to the first item and the `tail` that
/// follows the last. In `[<a>1</a>, <a>2</a>]` the head is `[<a>`, the tail is `</a>]`, and the
/// fullest reading of `</a>, <a>` leaves the separator `, `.
pub(super) fn joints<'a>(head: &str, between: &'a str, tail: &str) -> Vec<Joint<'a>> {
    let ends = boundaries(between).filter(|&at| at <= common_prefix(between, tail));
    let starts = Vec::from_iter(boundaries(between).filter(|&at| {
        let before = &between[at..];
        head.ends_with(before) && is_boundary(head, head.len() - before.len())
    }));
    let joint = |end: usize, start: usize| Joint {
        after: &between[..end],
        separator: &between[end..start],
        before: &between[start..],
    };
    let pairs = ends.flat_map(|end| starts.iter().map(move |&start| (end, start)));
    let joints = pairs.filter(|(end, start)| end <= start).map(|(end, start)| joint(end, start));
    joints.filter(|joint| is_fixed(joint.separator)).collect()
}
