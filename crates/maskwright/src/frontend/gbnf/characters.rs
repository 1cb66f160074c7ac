//! Reads literals and classes.
//!
//! llama.cpp takes any number as a code point, so grammars have `[^\uD800-\uDFFF]` and
//! `[\x00-\UFFFFFFFF]`. A number that is not a character is simply in no text.

use crate::base::error::{ErrorKind, Result};
use crate::base::source::Source;
use crate::language::CharSet;

/// Reads `"…"`. Gives `None` if it has a code point that is not a character.
pub(super) fn literal(source: &mut Source<'_>) -> Result<Option<String>> {
    let (start, mut code_points) = (source.offset, Vec::new());
    source.expect("\"")?;
    while !source.eat("\"") {
        code_points.push(code_point(source, start)?);
    }
    Ok(code_points.into_iter().map(char::from_u32).collect())
}

/// Reads `[…]`.
pub(super) fn class(source: &mut Source<'_>) -> Result<CharSet> {
    let (start, mut ranges) = (source.offset, Vec::new());
    source.expect("[")?;
    let negated = source.eat("^");
    while !source.eat("]") {
        let (range_start, low) = (source.offset, code_point(source, start)?);
        let is_range = !source.rest().starts_with("-]") && source.eat("-");
        let high = if is_range { code_point(source, start)? } else { low };
        if high < low {
            let span = range_start..source.offset;
            return Err(source.error(ErrorKind::Invalid, span, "the range runs backwards"));
        }
        ranges.extend(characters_among(low, high));
    }
    let set = CharSet::from_ranges(ranges);
    Ok(if negated { set.complement() } else { set })
}

/// The first and the last character in `low..=high`. They come out reversed, which is an empty
/// range, if it has only surrogates.
fn characters_among(low: u32, high: u32) -> Option<(char, char)> {
    let first = char::from_u32(low).or((low < 0xE000).then_some('\u{E000}'))?;
    let last = char::from_u32(high.min(char::MAX as u32)).unwrap_or('\u{D7FF}');
    Some((first, last))
}

/// One code point of the literal or class that was opened at `opened`.
fn code_point(source: &mut Source<'_>, opened: usize) -> Result<u32> {
    let start = source.offset;
    let mut take = || source.take().ok_or_else(|| source.unclosed(opened));
    let character = match take()? {
        '\\' => match take()? {
            // XGrammar would read on past two digits, but it prints `éa` as `\xe9a` itself.
            'x' => return hexadecimal(source, 1, 2),
            'u' => return hexadecimal(source, 4, 4),
            'U' => return hexadecimal(source, 8, 8),
            '0' => '\0',
            'a' => '\x07',
            'b' => '\x08',
            'e' => '\x1B',
            'f' => '\x0C',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0B',
            escaped if escaped.is_ascii_punctuation() => escaped,
            _ => {
                let span = start..source.offset;
                return Err(source.error(ErrorKind::Syntax, span, "GBNF has no such escape"));
            }
        },
        character => character,
    };
    Ok(character.into())
}

fn hexadecimal(source: &mut Source<'_>, fewest: usize, most: usize) -> Result<u32> {
    let count = source.rest().bytes().take(most).take_while(u8::is_ascii_hexdigit).count();
    let value = u32::from_str_radix(&source.rest()[..count], 16).ok().filter(|_| count >= fewest);
    let value = value.ok_or_else(|| source.expected(&format!("{most} hexadecimal digits")))?;
    source.offset += count;
    Ok(value)
}
