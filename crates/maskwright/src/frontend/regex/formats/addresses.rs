//! IP addresses, host names and mailboxes.

use super::{Format, HEX, parse};
use crate::language::Expr;

const IPV4: &str = r"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
const ALPHANUMERIC: &str = "0-9A-Za-z";
const ATOM_CHARACTERS: &str = r"0-9A-Za-z!#$%&'*+\-/=?^_`{|}~";
const NON_ASCII: &str = r"\x80-\u{10ffff}";

/// Exact: four decimal numbers without leading zeros.
pub(super) fn ipv4() -> Format {
    Format::exactly(IPV4)
}

/// Exact: the text forms of RFC 4291.
pub(super) fn ipv6() -> Format {
    Format::exactly(&ipv6_pattern(7))
}

/// An address that writes at most `most` of its eight groups when it has a `::`.
pub(super) fn ipv6_pattern(most: usize) -> String {
    let group = format!("{HEX}{{1,4}}");
    let compressed = |before: usize| match most - before {
        0 => ":".to_owned(),
        1 => format!(":({group})?"),
        room => format!(":({group}|({group}:){{0,{}}}({group}:{group}|{IPV4}))?", room - 2),
    };
    // Nested by the groups read so far, so that no two branches share a long prefix.
    let mut rest = group.clone();
    for before in (1..8).rev() {
        let mut branches = vec![rest];
        branches.extend((before <= most).then(|| compressed(before)));
        branches.extend((before == 6).then(|| IPV4.to_owned()));
        rest = format!("{group}:({})", branches.join("|"));
    }
    format!("(:{}|{rest})", compressed(0))
}

/// RFC 1123, with RFC 5891's rules for `xn--` labels.
///
/// Whether such a label decodes to a valid name is not a regular question, so the inner language
/// has no label with hyphens in its third and fourth places. It keeps to 253 characters by allowing
/// 62 after the third label, which avoids counting two lengths at once. The outer language checks
/// only the shape and length of each label.
pub(super) fn hostname() -> Format {
    let label = format!("[{ALPHANUMERIC}]([{ALPHANUMERIC}-]{{0,61}}[{ALPHANUMERIC}])?");
    Format { inner: domain(&ascii_label()), outer: parse(&format!(r"{label}(\.{label})*")) }
}

/// RFC 5890.
///
/// The inner language adds to [`hostname`]'s the lower-case letters that need no contextual or
/// right-to-left rule, in labels short enough to fit 63 characters however they are encoded. The
/// outer one takes any character beyond ASCII, and checks no length.
pub(super) fn idn_hostname() -> Format {
    Format { inner: domain(&international_label()), outer: parse(&any_domain(NON_ASCII)) }
}

/// `Mailbox` of RFC 5321.
///
/// The inner language has at most 64 characters before the `@`, and [`hostname`]'s names or an IP
/// address after it. It leaves `<` and an escaped space out of quotes, where validators reject
/// them. The outer one checks no length, nor what is in quotes or brackets.
pub(super) fn email() -> Format {
    let inner = mailbox(local_part("", 64), &ascii_label());
    Format { inner, outer: any_mailbox("") }
}

/// RFC 6531, as [`email`] with [`idn_hostname`]. Since the limit of 64 is in bytes, a local part
/// that goes beyond ASCII has at most 16 characters in the inner language.
pub(super) fn idn_email() -> Format {
    let local = Expr::or([local_part("", 64), local_part(NON_ASCII, 16)]);
    Format { inner: mailbox(local, &international_label()), outer: any_mailbox(NON_ASCII) }
}

/// A label of at most `longest` characters whose third and fourth are not both hyphens.
fn label(letters: &str, longest: Option<u32>) -> String {
    let (end, any) = (format!("[{letters}]"), format!("[{letters}-]"));
    let middle = longest.map_or("*".to_owned(), |longest| format!("{{0,{}}}", longest - 5));
    format!("{end}({end}|{any}({end}|{any}{end}|({end}{any}|-{end}){any}{middle}{end}))?")
}

fn ascii_label() -> String {
    label(ALPHANUMERIC, Some(63))
}

fn international_label() -> String {
    let alphabets = "0-9a-zß-öø-ÿāăąćčďđēėęěğīįıľłńňōőœřśşšťūůűźżžά-ώа-џ";
    let east_asian = "0-9a-zぁ-ゖァ-ヺー一-龥가-힣";
    // Punycode spends up to four digits on a letter of the first kind, and five on the second.
    format!("{}|{}|{}", ascii_label(), label(alphabets, Some(14)), label(east_asian, Some(11)))
}

/// Up to three of `first_label`, which take 191 characters at most, then ASCII labels.
fn domain(first_label: &str) -> Expr {
    let first = parse(first_label);
    let dot = Expr::literal(".");
    let next = |rest| Expr::repeat(Expr::concat([dot.clone(), first.clone(), rest]), 0, Some(1));
    let more = Expr::and([parse(&format!(r"(\.{})*", label(ALPHANUMERIC, None))), at_most(62)]);
    Expr::concat([first.clone(), next(next(more))])
}

fn any_domain(extra: &str) -> String {
    let letter = format!("[{ALPHANUMERIC}{extra}]");
    format!(r"{letter}(-*{letter})*(\.{letter}(-*{letter})*)*")
}

fn at_most(characters: u32) -> Expr {
    parse(&format!("[^]{{0,{characters}}}"))
}

fn local_part(extra: &str, longest: u32) -> Expr {
    let atom = format!("[{ATOM_CHARACTERS}{extra}]+");
    let quoted = format!(r#""([ !#-;=-\[\]-~{extra}]|\\[!-;=-~])*""#);
    Expr::and([parse(&format!(r"{atom}(\.{atom})*|{quoted}")), at_most(longest)])
}

fn mailbox(local: Expr, first_label: &str) -> Expr {
    // RFC 5321 has `::` stand for at least two groups.
    let address = parse(&format!(r"\[({IPV4}|IPv6:{})\]", ipv6_pattern(6)));
    Expr::concat([local, Expr::literal("@"), Expr::or([domain(first_label), address])])
}

fn any_mailbox(extra: &str) -> Expr {
    let atom = format!("[{ATOM_CHARACTERS}{extra}]+");
    parse(&format!(r#"({atom}(\.{atom})*|"[^]*")@({}|\[[^]+\])"#, any_domain(extra)))
}
