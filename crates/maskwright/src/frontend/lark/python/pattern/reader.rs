//! Reads the syntax of Python's `re`. What an automaton cannot match is refused.

use super::{Pattern, classes};
use crate::Limits;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::source::Source;
use crate::base::work::Work;
use crate::language::CharSet;

pub(super) fn read(text: &str, nesting: usize, work: &mut Work) -> Result<Pattern> {
    let mut source = Source::new(text, &Limits::default().nesting(nesting))?;
    // Here a byte-order mark is a character like any other.
    source.offset = 0;
    let mut reader = Reader { source, flags: Flags::default(), work };
    let pattern = reader.choice(0)?;
    reader.source.peek().map_or(Ok(pattern), |_| Err(malformed("has a `)` with no `(`")))
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ascii: bool,
    ignore_case: bool,
    multiline: bool,
    dot_all: bool,
    verbose: bool,
}

struct Reader<'a> {
    source: Source<'a>,
    flags: Flags,
    work: &'a mut Work,
}

/// What an escape, or a member of a class, stands for.
enum Member {
    Character(char),
    Shorthand(CharSet),
}

impl Reader<'_> {
    fn choice(&mut self, depth: usize) -> Result<Pattern> {
        self.source.check_depth(depth)?;
        let (mut branches, mut items) = (Vec::new(), Vec::new());
        loop {
            self.skip_comments();
            if matches!(self.source.peek(), None | Some('|' | ')')) {
                let is_single = items.len() == 1;
                let sequence = items.pop_if(|_| is_single);
                branches.push(
                    sequence.unwrap_or_else(|| Pattern::Sequence(std::mem::take(&mut items))),
                );
                if !self.source.eat("|") {
                    return Ok(if branches.len() == 1 {
                        branches.remove(0)
                    } else {
                        Pattern::Choice(branches)
                    });
                }
            } else {
                let atom = if self.source.eat("(") { self.group(depth)? } else { self.atom()? };
                items.push(self.repeat(atom)?);
            }
        }
    }

    fn skip_comments(&mut self) {
        while self.flags.verbose {
            self.source.take_while(|character| matches!(character, ' ' | '\t'..='\r'));
            if !self.source.eat("#") {
                return;
            }
            self.source.take_while(|character| character != '\n');
        }
    }

    /// The bounds of a repeat, if one comes next. Any other brace is a character.
    fn bounds(&mut self) -> Result<Option<(u32, Option<u32>)>> {
        let mut ahead = self.source;
        let is_counted = ahead.eat("{") && {
            let counts =
                ahead.take_while(|character| character.is_ascii_digit() || character == ',');
            !counts.is_empty() && counts.matches(',').count() <= 1 && ahead.eat("}")
        };
        Ok(match () {
            () if self.source.eat("*") => Some((0, None)),
            () if self.source.eat("+") => Some((1, None)),
            () if self.source.eat("?") => Some((0, Some(1))),
            () if is_counted && self.source.eat("{") => Some(self.source.counts()?),
            () => None,
        })
    }

    fn repeat(&mut self, body: Pattern) -> Result<Pattern> {
        self.skip_comments();
        let Some((min, max)) = self.bounds()? else { return Ok(body) };
        if self.source.eat("+") {
            return Err(unsupported("possessive repeats"));
        }
        Ok(Pattern::Repeat { body: body.into(), min, max, lazy: self.source.eat("?") })
    }

    fn group(&mut self, depth: usize) -> Result<Pattern> {
        let outer = self.flags;
        let openings = ["?=", "?!", "?<=", "?<!", "?P<", "?#", "?P=", "?(", "?>", "?"];
        let opening = openings.into_iter().find(|opening| self.source.eat(opening)).unwrap_or("");
        match opening {
            "?P=" | "?(" => return Err(unsupported("backreferences")),
            "?>" => return Err(unsupported("atomic groups")),
            "?P<" => {
                self.source.take_while(|character| character != '>');
                self.source.expect(">")?;
            }
            "?#" => drop(self.source.take_while(|character| character != ')')),
            "?" if !self.read_flags()? => return Ok(Pattern::Sequence(Vec::new())),
            _ => {}
        }
        let (body, negated) = (self.choice(depth + 1)?, opening.ends_with('!'));
        self.source.expect(")")?;
        self.flags = outer;
        Ok(match (opening, body) {
            ("?=" | "?!", body) => Pattern::Ahead { body: body.into(), negated },
            ("?<=" | "?<!", body) if body.has_assertion() => {
                return Err(unsupported("an assertion inside a terminal's lookbehind"));
            }
            ("?<=" | "?<!", body) => Pattern::Behind { body: body.into(), negated },
            (_, body) => body,
        })
    }

    /// Returns whether the flags open a group, rather than hold for the rest of the regex.
    fn read_flags(&mut self) -> Result<bool> {
        let mut value = true;
        loop {
            match self.source.take() {
                Some(end @ (':' | ')')) => return Ok(end == ':'),
                Some('-') => value = false,
                Some('a') => self.flags.ascii = value,
                Some('u') => self.flags.ascii = !value,
                Some('i') => self.flags.ignore_case = value,
                Some('m') => self.flags.multiline = value,
                Some('s') => self.flags.dot_all = value,
                Some('x') => self.flags.verbose = value,
                _ => return Err(malformed("has an unknown flag or kind of group")),
            }
        }
    }

    fn atom(&mut self) -> Result<Pattern> {
        let (any, line) = (CharSet::any, || CharSet::single('\n').complement());
        let not_before = |body: Pattern| Pattern::Ahead { body: body.into(), negated: true };
        Ok(match () {
            () if self.bounds()?.is_some() => return Err(malformed("has nothing to repeat")),
            () if self.source.eat(".") => {
                Pattern::Class(if self.flags.dot_all { any() } else { line() })
            }
            () if self.source.eat("^") => {
                Pattern::behind(if self.flags.multiline { line() } else { any() }, true)
            }
            () if self.flags.multiline && self.source.eat("$") => {
                not_before(Pattern::Class(line()))
            }
            () if self.source.eat("$") => {
                let two = Pattern::Sequence(vec![Pattern::Class(any()); 2]);
                not_before(Pattern::Choice(vec![Pattern::Class(line()), two]))
            }
            () if self.source.eat("\\A") => Pattern::behind(any(), true),
            () if self.source.eat("\\Z") => not_before(Pattern::Class(any())),
            () if self.source.eat("\\b") => self.word_boundary(false)?,
            () if self.source.eat("\\B") => self.word_boundary(true)?,
            () if self.source.eat("[") => Pattern::Class(self.class()?),
            () => Pattern::Class(match self.member(None)? {
                Member::Character(character) => self.fold(CharSet::single(character))?,
                Member::Shorthand(set) => set,
            }),
        })
    }

    fn word_boundary(&mut self, negated: bool) -> Result<Pattern> {
        let word = classes::shorthand('w', self.flags.ascii, false).unwrap_or_default();
        self.work.spend_ticks(4 * word.ranges().len())?;
        let side = |is_word: bool| {
            let behind = Pattern::behind(word.clone(), !is_word);
            let body = Pattern::Class(word.clone()).into();
            Pattern::Sequence(vec![behind, Pattern::Ahead { body, negated: is_word != negated }])
        };
        Ok(Pattern::Choice(vec![side(true), side(false)]))
    }

    fn class(&mut self) -> Result<CharSet> {
        let negated = self.source.eat("^");
        let (start, mut ranges, mut shorthands) = (self.source.offset, Vec::new(), Vec::new());
        while self.source.offset == start || !self.source.eat("]") {
            let first = self.member(Some(negated))?;
            let is_range = !self.source.rest().starts_with("-]") && self.source.eat("-");
            match (first, is_range.then(|| self.member(Some(negated))).transpose()?) {
                (Member::Shorthand(set), None) => shorthands.extend_from_slice(set.ranges()),
                (Member::Character(only), None) => ranges.push((only, only)),
                (Member::Character(low), Some(Member::Character(high))) if low <= high => {
                    ranges.push((low, high));
                }
                _ => return Err(malformed("has a range that runs backwards or ends in a class")),
            }
        }
        let set = self.fold(CharSet::from_ranges(ranges))?.union(&CharSet::from_ranges(shorthands));
        Ok(if negated { set.complement() } else { set })
    }

    /// `class` says whether the class that the member is in is negated.
    fn member(&mut self, class: Option<bool>) -> Result<Member> {
        let is_escaped = self.source.eat("\\");
        let character =
            self.source.take().ok_or_else(|| malformed("ends in a class or an escape"))?;
        let shorthand = || classes::shorthand(character, self.flags.ascii, class == Some(true));
        if is_escaped && let Some(set) = shorthand() {
            self.work.spend_ticks(set.ranges().len())?;
            return Ok(Member::Shorthand(set));
        }
        if is_escaped && matches!(character, 'p' | 'P') {
            return self.property(character == 'P').map(Member::Shorthand);
        }
        Ok(Member::Character(match character {
            _ if !is_escaped || !character.is_ascii_alphanumeric() => character,
            'a' => '\x07',
            'b' => '\x08',
            'f' => '\x0C',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0B',
            'x' => self.source.hexadecimal(2)?,
            'u' => self.source.hexadecimal(4)?,
            'U' => self.source.hexadecimal(8)?,
            '0'..='9' => self.octal(character, class.is_some())?,
            _ => {
                return Err(malformed(&format!("has `\\{character}`, which Python does not know")));
            }
        }))
    }

    /// `\p{Lu}` or `\pL`, which lark has with its option `regex`.
    fn property(&mut self, negated: bool) -> Result<CharSet> {
        const TABLE_WORK: usize = 400;
        let start = self.source.offset;
        if self.source.take() == Some('{') {
            self.source.take_while(|character| character != '}');
            self.source.expect("}")?;
        }
        self.work.spend(TABLE_WORK)?;
        let set = classes::property(self.source.since(start));
        let set = self.fold(set.ok_or_else(|| malformed("names no Unicode property"))?)?;
        Ok(if negated { set.complement() } else { set })
    }

    fn octal(&mut self, first: char, in_class: bool) -> Result<char> {
        let rest = self.source.rest().chars().take(2);
        let digits: Vec<u32> =
            [first].into_iter().chain(rest).map_while(|c| c.to_digit(8)).collect();
        if digits.is_empty() || !(first == '0' || in_class || digits.len() == 3) {
            return Err(unsupported("backreferences"));
        }
        self.source.offset += digits.len() - 1;
        let code = u8::try_from(digits.iter().fold(0, |code, digit| 8 * code + digit));
        code.map(char::from).map_err(|_| malformed("has an octal escape above 377"))
    }

    fn fold(&mut self, set: CharSet) -> Result<CharSet> {
        if !self.flags.ignore_case {
            return Ok(set);
        }
        let size: u32 = set.ranges().iter().map(|&(low, high)| high as u32 - low as u32).sum();
        self.work.spend_ticks(32 + size as usize / 4)?;
        Ok(if self.flags.ascii { classes::fold_ascii_case(&set) } else { classes::fold_case(&set) })
    }
}

fn malformed(fault: &str) -> Error {
    Error::new(ErrorKind::Syntax, format!("the regex {fault}"))
}

fn unsupported(feature: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("{feature} cannot be enforced"))
}
