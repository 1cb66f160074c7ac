//! The characters of an ECMA-262 pattern: literals, escapes and bracketed classes.
//!
//! A lone surrogate is a valid escape that matches nothing, because no text holds one.

use super::{Parser, line_breaks};
use crate::base::error::{Error, Result};
use crate::frontend::regex::tree::Tree;
use crate::frontend::regex::{backreference, classes, malformed};
use crate::language::CharSet;

enum Member {
    CodePoint(u32),
    Set(CharSet),
}

/// Letters whose escapes mean something in Perl, Python or Java, so that the bare letter, which is
/// what a browser would match, is unlikely to be what the author wanted.
const FOREIGN_ESCAPES: &str = "aeghloACEGHKLNQRUVXZz";

impl Parser<'_> {
    pub(super) fn literal(&mut self, character: char) -> Result<Tree> {
        if self.flags.ignore_case {
            return Ok(Tree::Class(self.folded(CharSet::single(character))?));
        }
        Ok(Tree::Literal(character.into()))
    }

    pub(super) fn folded(&mut self, set: CharSet) -> Result<CharSet> {
        if self.flags.ignore_case { classes::fold_case(&set, self.work) } else { Ok(set) }
    }

    /// What follows a backslash outside a class, assertions apart.
    pub(super) fn escaped_atom(&mut self, start: usize) -> Result<Tree> {
        if self.eat("k<") {
            self.eat_while(|character| character != '>');
            self.eat(">");
            return Err(backreference(self.since(start)));
        }
        if matches!(self.peek(), Some('1'..='9')) {
            self.eat_while(|character| character.is_ascii_digit());
            return Err(backreference(self.since(start)));
        }
        match self.escape(start)? {
            Member::CodePoint(code) => {
                char::from_u32(code).map_or(Ok(Tree::NOTHING), |character| self.literal(character))
            }
            Member::Set(set) => Ok(Tree::Class(self.folded(set)?)),
        }
    }

    /// What follows the `[` at `start`.
    pub(super) fn class(&mut self, start: usize) -> Result<CharSet> {
        let negated = self.eat("^");
        let mut ranges = Vec::new();
        let mut has_leading_bracket = self.has_leading_bracket();
        while std::mem::take(&mut has_leading_bracket) || !self.eat("]") {
            let range_start = self.at;
            let first = self.class_member(start)?;
            if self.rest().starts_with("-]") || !self.eat("-") {
                first.add_to(&mut ranges);
                continue;
            }
            match (first, self.class_member(start)?) {
                (Member::CodePoint(low), Member::CodePoint(high)) if low > high => {
                    return Err(malformed("this range runs backwards", self.since(range_start))
                        .with_help("write `\\-` for a hyphen"));
                }
                (Member::CodePoint(low), Member::CodePoint(high)) => {
                    ranges.extend(scalar_range(low, high));
                }
                // Annex B: beside a class escape, as in `[\w-.]`, a hyphen is itself.
                (first, second) => {
                    ranges.push(('-', '-'));
                    first.add_to(&mut ranges);
                    second.add_to(&mut ranges);
                }
            }
        }
        let set = self.folded(CharSet::from_ranges(ranges))?;
        Ok(if negated { set.complement() } else { set })
    }

    /// Whether the `]` that comes next is a member, as in `[^]]`, and not the end of an empty class.
    /// It is if a stray `]` follows, which the `u` flag forbids and other dialects take as the end.
    fn has_leading_bracket(&self) -> bool {
        let Some(rest) = self.rest().strip_prefix(']') else { return false };
        let mut is_escaped = false;
        let bracket = rest.bytes().find(|&byte| {
            let is_bracket = !is_escaped && matches!(byte, b'[' | b']');
            is_escaped = !is_escaped && byte == b'\\';
            is_bracket
        });
        bracket == Some(b']')
    }

    fn class_member(&mut self, class_start: usize) -> Result<Member> {
        let start = self.at;
        // Without a later `]`, the one in `[[:alpha:]` closes an ordinary class.
        if let Some(posix) = classes::posix(self.rest())
            && self.rest()[posix.length..].contains(']')
        {
            self.at += posix.length;
            return Ok(Member::Set(posix.set()));
        }
        match self.next() {
            None => Err(malformed("this class is never closed", class_start..class_start + 1)),
            Some('\\') if self.eat("b") => Ok(Member::CodePoint(8)),
            Some('\\') => self.escape(start),
            Some(character) => Ok(Member::CodePoint(character.into())),
        }
    }

    /// What follows the backslash at `start`.
    fn escape(&mut self, start: usize) -> Result<Member> {
        let Some(letter) = self.next() else {
            return Err(malformed("the regex ends in a backslash", self.since(start)));
        };
        let code = match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' | 'p' | 'P' => return self.set_escape(letter, start),
            'f' => Some(0x0c),
            'n' => Some(0x0a),
            'r' => Some(0x0d),
            't' => Some(0x09),
            'v' => Some(0x0b),
            'c' => self.next().filter(char::is_ascii_alphabetic).map(|c| u32::from(c) % 32),
            'x' => self.braced_hex().or_else(|| self.hex(2)),
            'u' => self.braced_hex().or_else(|| self.utf16()),
            '0'..='7' => Some(self.octal(letter)),
            _ if FOREIGN_ESCAPES.contains(letter) => return Err(self.foreign_escape(start)),
            _ => Some(letter.into()),
        };
        code.map(Member::CodePoint)
            .ok_or_else(|| malformed("this escape is malformed", self.since(start)))
    }

    fn foreign_escape(&self, start: usize) -> Error {
        let escape = &self.pattern[self.since(start)];
        malformed(format!("`{escape}` is not an ECMA-262 escape"), self.since(start))
            .with_help("write out the characters that it should match")
    }

    fn set_escape(&mut self, letter: char, start: usize) -> Result<Member> {
        let set = match letter.to_ascii_lowercase() {
            'd' => CharSet::from_ranges([('0', '9')]),
            's' => white_space(),
            'w' => self.folded(classes::ascii_word())?,
            _ => self.property(start)?,
        };
        Ok(Member::Set(if letter.is_ascii_uppercase() { set.complement() } else { set }))
    }

    fn property(&mut self, start: usize) -> Result<CharSet> {
        self.work.spend(classes::TABLE_WORK)?;
        let name_start = self.at;
        let name = match self.next() {
            Some('{') => Some(self.eat_while(|c| c != '}')).filter(|_| self.eat("}")),
            _ => Some(&self.pattern[self.since(name_start)]),
        };
        name.and_then(classes::property).ok_or_else(|| {
            malformed("unknown Unicode property", self.since(start))
                .with_help("properties look like `\\p{Lu}` or `\\p{Script=Greek}`")
        })
    }

    fn hex(&mut self, length: usize) -> Option<u32> {
        let code = parse_hex(self.rest().get(..length)?)?;
        self.at += length;
        Some(code)
    }

    fn braced_hex(&mut self) -> Option<u32> {
        let (digits, _) = self.rest().strip_prefix('{')?.split_once('}')?;
        let code = parse_hex(digits).filter(|&code| code <= char::MAX.into())?;
        self.at += digits.len() + 2;
        Some(code)
    }

    /// Four digits, and a second escape if the two make a surrogate pair.
    fn utf16(&mut self) -> Option<u32> {
        let unit = self.hex(4)?;
        let end = self.at;
        if (0xd800..0xdc00).contains(&unit)
            && self.eat("\\u")
            && let Some(low @ 0xdc00..0xe000) = self.hex(4)
        {
            return Some(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
        }
        self.at = end;
        Some(unit)
    }

    /// Annex B: up to three digits, while they stay below 256.
    fn octal(&mut self, first: char) -> u32 {
        let mut code = u32::from(first) - u32::from('0');
        for _ in 0..if code < 4 { 2 } else { 1 } {
            let Some(digit) = self.peek().and_then(|next| next.to_digit(8)) else { break };
            code = code * 8 + digit;
            self.at += 1;
        }
        code
    }
}

impl Member {
    fn add_to(self, ranges: &mut Vec<(char, char)>) {
        match self {
            Self::CodePoint(code) => ranges.extend(scalar_range(code, code)),
            Self::Set(set) => ranges.extend(set.ranges()),
        }
    }
}

fn parse_hex(digits: &str) -> Option<u32> {
    u32::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// The characters in a range of code points, whose ends may be surrogates.
fn scalar_range(low: u32, high: u32) -> Option<(char, char)> {
    let low = char::from_u32(low).unwrap_or('\u{e000}');
    let high = char::from_u32(high).unwrap_or('\u{d7ff}');
    (low <= high).then_some((low, high))
}

/// `\s`, which has U+FEFF and lacks U+0085, unlike Unicode's `White_Space`.
fn white_space() -> CharSet {
    let singles = " \u{a0}\u{1680}\u{202f}\u{205f}\u{3000}\u{feff}".chars().map(|c| (c, c));
    CharSet::from_ranges(singles.chain([('\t', '\r'), ('\u{2000}', '\u{200a}')]))
        .union(&line_breaks())
}
