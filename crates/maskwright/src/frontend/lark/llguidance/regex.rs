//! llguidance's strings, which are JSON's, and its regexes, which are the `regex` crate's.

use regex_syntax::ast::{self, Ast, ClassSetItem, Flag};
use regex_syntax::hir::translate::Translator;
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::frontend::lark::syntax::Quoted;
use crate::language::{CharSet, Expr};

/// The text that a string stands for. Its escapes are JSON's, and `\xFF`.
pub(in crate::frontend::lark) fn string(text: &str) -> Option<String> {
    let (mut json, mut characters) = (String::from('"'), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next()? {
                'x' => json.push_str("\\u00"),
                escaped => json.extend(['\\', escaped]),
            },
            ..' ' => json.push_str(&format!("\\u{:04x}", character as u32)),
            _ => json.push(character),
        }
    }
    serde_json::from_str(&(json + "\"")).ok()
}

pub(in crate::frontend::lark) fn with_flags(regex: Quoted<'_>) -> String {
    // A file's own line ends must not change what a regex of several lines means.
    let text = regex.text.replace("\r\n", "\n");
    if regex.flags.is_empty() { text } else { format!("(?{}){text}", regex.flags) }
}

pub(in crate::frontend::lark) fn parse(pattern: &str, nesting: usize) -> Result<Ast> {
    let mut parser = ast::parse::ParserBuilder::new();
    let parsed = parser.nest_limit(nesting.try_into().unwrap_or(u32::MAX)).build().parse(pattern);
    parsed.map_err(|error| match error.kind() {
        ast::ErrorKind::NestLimitExceeded(_) => {
            Error::new(ErrorKind::Limit, format!("the regex nests more than {nesting} deep"))
        }
        ast::ErrorKind::UnsupportedBackreference => {
            Error::new(ErrorKind::Unsupported, "backreferences cannot be enforced")
        }
        ast::ErrorKind::UnsupportedLookAround => no_assertions(),
        kind => Error::new(ErrorKind::Syntax, format!("in this regex: {kind}")),
    })
}

/// The texts of a string or a regex.
pub(super) fn translate(quoted: Quoted<'_>, nesting: usize, work: &mut Work) -> Result<Expr> {
    work.spend_ticks(8 * quoted.text.len())?;
    if !quoted.is_regex {
        let message = "this string has an escape that is neither JSON's nor like `\\xFF`";
        let text = string(quoted.text).ok_or_else(|| Error::new(ErrorKind::Syntax, message))?;
        return Ok(match quoted.flags {
            "" => Expr::literal(&text),
            _ => Expr::concat(text.chars().map(either_case).map(Expr::class)),
        });
    }
    let pattern = with_flags(quoted);
    let tree = parse(&pattern, nesting)?;
    ast::visit(&tree, Meter { work, may_fold_case: false })?;
    let hir = Translator::new().translate(&pattern, &tree);
    let hir =
        hir.map_err(|e| Error::new(ErrorKind::Syntax, format!("in this regex: {}", e.kind())))?;
    lower(&hir, Edges { is_at_start: true, is_at_end: true })
}

/// Unicode also folds `ſ` to `s`, but whatever reads a keyword such as "select"i won't take it.
fn either_case(character: char) -> CharSet {
    if character.is_ascii() {
        let cases = [character.to_ascii_lowercase(), character.to_ascii_uppercase()];
        return CharSet::from_ranges(cases.map(|case| (case, case)));
    }
    let mut class = ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
    class.case_fold_simple();
    to_set(&class)
}

fn to_set(class: &ClassUnicode) -> CharSet {
    CharSet::from_ranges(class.iter().map(|range| (range.start(), range.end())))
}

/// Where a part stands in its regex. An anchor at the regex's own edge says nothing, since a
/// terminal always matches from end to end.
#[derive(Clone, Copy)]
struct Edges {
    is_at_start: bool,
    is_at_end: bool,
}

fn lower(hir: &Hir, edges: Edges) -> Result<Expr> {
    Ok(match hir.kind() {
        HirKind::Empty => Expr::empty(),
        // The translator refuses a regex that could match anything but UTF-8.
        HirKind::Literal(literal) => Expr::literal(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => Expr::class(to_set(class)),
        HirKind::Class(Class::Bytes(class)) => {
            Expr::class(class.to_unicode_class().as_ref().map(to_set).unwrap_or_default())
        }
        HirKind::Look(Look::Start) if edges.is_at_start => Expr::empty(),
        HirKind::Look(Look::End) if edges.is_at_end => Expr::empty(),
        HirKind::Look(_) => return Err(no_assertions()),
        HirKind::Capture(group) => lower(&group.sub, edges)?,
        HirKind::Repetition(repeat) => {
            let inside = Edges { is_at_start: false, is_at_end: false };
            let body = lower(&repeat.sub, if repeat.max == Some(1) { edges } else { inside })?;
            Expr::repeat(body, repeat.min, repeat.max)
        }
        HirKind::Concat(items) => {
            let lowered = items.iter().enumerate().map(|(index, item)| {
                let is_at_start = edges.is_at_start && index == 0;
                lower(
                    item,
                    Edges { is_at_start, is_at_end: edges.is_at_end && index + 1 == items.len() },
                )
            });
            Expr::concat(lowered.collect::<Result<Vec<_>>>()?)
        }
        HirKind::Alternation(branches) => {
            Expr::or(branches.iter().map(|b| lower(b, edges)).collect::<Result<Vec<_>>>()?)
        }
    })
}

fn no_assertions() -> Error {
    let message = "llguidance's dialect has no lookaround, no `\\b`, and no anchor inside a regex";
    Error::new(ErrorKind::Unsupported, message)
        .with_help("say it with `&` and `~`, or write the grammar in lark's dialect")
}

/// Charges for a regex's classes before the library builds them.
struct Meter<'w> {
    work: &'w mut Work,
    may_fold_case: bool,
}

impl Meter<'_> {
    /// Looking up a Unicode table and merging it with another class.
    const TABLE: usize = 400;
    const ALL_CHARACTERS: usize = char::MAX as usize;
    const WORD_CHARACTERS: usize = 150_000;

    /// Folding visits each character of a class.
    fn spend(&mut self, units: usize, characters: usize) -> Result<()> {
        self.work.spend(units + if self.may_fold_case { characters / 16 } else { 0 })
    }
}

impl ast::Visitor for Meter<'_> {
    type Output = ();
    type Err = Error;

    fn finish(self) -> Result<()> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<()> {
        let flags = match node {
            Ast::ClassPerl(_) => return self.spend(Self::TABLE, 0),
            Ast::ClassUnicode(_) => return self.spend(Self::TABLE, Self::ALL_CHARACTERS),
            Ast::Flags(set) => Some(&set.flags),
            Ast::Group(group) => group.flags(),
            _ => None,
        };
        self.may_fold_case |=
            flags.and_then(|all| all.flag_state(Flag::CaseInsensitive)) == Some(true);
        Ok(())
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<()> {
        match item {
            ClassSetItem::Empty(_) | ClassSetItem::Literal(_) => Ok(()),
            ClassSetItem::Range(range) => {
                self.spend(1, range.end.c as usize - range.start.c as usize)
            }
            ClassSetItem::Ascii(class) if !class.negated => self.spend(1, 128),
            ClassSetItem::Perl(class) if !class.negated => {
                self.spend(Self::TABLE, Self::WORD_CHARACTERS)
            }
            // The library sorts the class again after each item.
            ClassSetItem::Union(union) => self.spend(union.items.len().saturating_pow(2) / 64, 0),
            _ => self.spend(Self::TABLE, Self::ALL_CHARACTERS),
        }
    }

    fn visit_class_set_binary_op_pre(&mut self, _: &ast::ClassSetBinaryOp) -> Result<()> {
        self.spend(Self::TABLE, Self::WORD_CHARACTERS)
    }
}
