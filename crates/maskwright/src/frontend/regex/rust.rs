//! The `regex` crate's syntax, read by that crate's own parser.
//!
//! It differs in two ways only: lookahead is allowed, and `\d` is ASCII.

use std::ops::Range;

use regex_syntax::ast::{self, AssertionKind, Ast, ClassSet, ClassSetItem, Flag};
use regex_syntax::hir::translate::TranslatorBuilder;

use super::tree::Tree;
use super::{backreference, classes, look_behind, malformed, too_deep};
use crate::base::error::Result;
use crate::base::work::Work;
use crate::language::CharSet;

pub(super) fn parse(pattern: &str, nesting: usize, work: &mut Work) -> Result<Tree> {
    let ast = parse_with_lookahead(pattern, nesting, work)?;
    let flags = Flags { unicode: true, ..Flags::default() };
    Translator { pattern, flags, work }.translate(&ast)
}

/// The parser reports each lookahead, which is then disguised as a plain group of the same length.
fn parse_with_lookahead(pattern: &str, nesting: usize, work: &mut Work) -> Result<Ast> {
    let mut builder = ast::parse::ParserBuilder::new();
    builder.nest_limit(nesting.try_into().unwrap_or(u32::MAX));
    let mut disguised = pattern.to_owned();
    loop {
        let error = match builder.build().parse(&disguised) {
            Ok(ast) => return Ok(ast),
            Err(error) => error,
        };
        let span = range(error.span());
        return Err(match error.kind() {
            ast::ErrorKind::UnsupportedLookAround if !pattern[..span.end - 1].ends_with('<') => {
                work.spend(super::WORK_PER_BYTE * span.end + pattern.len() / 64)?;
                disguised.replace_range(span.end - 1..span.end, ":");
                continue;
            }
            ast::ErrorKind::UnsupportedLookAround => look_behind(span),
            ast::ErrorKind::UnsupportedBackreference if &pattern[span.clone()] == "\\0" => {
                malformed("octal escapes are not allowed", span).with_help("write `\\x00`")
            }
            ast::ErrorKind::UnsupportedBackreference => backreference(span),
            ast::ErrorKind::NestLimitExceeded(_) => too_deep(nesting, span),
            kind => malformed(kind.to_string(), span),
        });
    }
}

fn range(span: &ast::Span) -> Range<usize> {
    span.start.offset..span.end.offset
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multiline: bool,
    dot_all: bool,
    unicode: bool,
    crlf: bool,
}

impl Flags {
    fn update(&mut self, changes: &ast::Flags) {
        for (flag, value) in [
            (Flag::CaseInsensitive, &mut self.ignore_case),
            (Flag::MultiLine, &mut self.multiline),
            (Flag::DotMatchesNewLine, &mut self.dot_all),
            (Flag::Unicode, &mut self.unicode),
            (Flag::CRLF, &mut self.crlf),
        ] {
            *value = changes.flag_state(flag).unwrap_or(*value);
        }
    }
}

struct Translator<'a> {
    pattern: &'a str,
    flags: Flags,
    work: &'a mut Work,
}

impl Translator<'_> {
    fn translate(&mut self, ast: &Ast) -> Result<Tree> {
        Ok(match ast {
            Ast::Empty(_) => Tree::EMPTY,
            Ast::Flags(set) => {
                self.flags.update(&set.flags);
                Tree::EMPTY
            }
            Ast::Literal(literal)
                if !self.flags.ignore_case && (self.flags.unicode || literal.c.is_ascii()) =>
            {
                Tree::Literal(literal.c.into())
            }
            Ast::Assertion(assertion) => self.assertion(assertion)?,
            Ast::Repetition(repetition) => {
                let (min, max) = bounds(&repetition.op.kind);
                self.translate(&repetition.ast)?.repeat(min, max)
            }
            Ast::Group(group) => self.group(group)?,
            Ast::Alternation(alternation) => {
                let branches = alternation.asts.iter().map(|branch| self.translate(branch));
                Tree::Choice(branches.collect::<Result<_>>()?)
            }
            Ast::Concat(concat) => {
                let mut items = Vec::new();
                for item in &concat.asts {
                    self.translate(item)?.append_to(&mut items);
                }
                if items.len() == 1 { items.remove(0) } else { Tree::Sequence(items) }
            }
            character => Tree::Class(self.character(character)?),
        })
    }

    fn group(&mut self, group: &ast::Group) -> Result<Tree> {
        let outer_flags = self.flags;
        let Some(flags) = group.flags() else {
            let body = self.translate(&group.ast);
            self.flags = outer_flags;
            return body;
        };
        self.flags.update(flags);
        let body = self.translate(&group.ast)?;
        self.flags = outer_flags;
        Ok(match self.pattern.as_bytes()[flags.span.end.offset] {
            b'=' => body.ahead(false),
            b'!' => body.ahead(true),
            _ => body,
        })
    }

    /// The set that a literal, a dot or a class matches.
    fn character(&mut self, ast: &Ast) -> Result<CharSet> {
        let mut ast = ast.clone();
        match &mut ast {
            Ast::ClassPerl(class) if class.kind == ast::ClassPerlKind::Digit => {
                let digits = CharSet::from_ranges([('0', '9')]);
                return Ok(if class.negated { digits.complement() } else { digits });
            }
            Ast::ClassPerl(_) => self.work.spend(classes::TABLE_WORK)?,
            Ast::ClassUnicode(_) => self.charge(classes::TABLE_WORK, ALL_CHARACTERS)?,
            Ast::ClassBracketed(class) => {
                let size = self.prepare_set(&mut class.kind)?;
                self.charge(0, size)?;
            }
            _ => self.charge(0, 1)?,
        }
        let hir = TranslatorBuilder::new()
            .case_insensitive(self.flags.ignore_case)
            .dot_matches_new_line(self.flags.dot_all)
            .unicode(self.flags.unicode)
            .crlf(self.flags.crlf)
            .build()
            .translate(self.pattern, &ast)
            .map_err(|error| malformed(error.kind().to_string(), range(error.span())))?;
        classes::from_hir(&hir)
            .ok_or_else(|| malformed("this must match a whole character", range(ast.span())))
    }

    /// Charges for a class of at most `size` characters before the library builds it.
    fn charge(&mut self, work: usize, size: usize) -> Result<()> {
        let folding = classes::folding_work(size.min(ALL_CHARACTERS));
        self.work.spend(work + if self.flags.ignore_case { folding } else { 0 })
    }

    /// Makes `\d` ASCII and charges for the parts. Returns a bound on the set's size.
    fn prepare_set(&mut self, set: &mut ClassSet) -> Result<usize> {
        match set {
            ClassSet::Item(item) => self.prepare_item(item),
            ClassSet::BinaryOp(operation) => {
                let size =
                    self.prepare_set(&mut operation.lhs)? + self.prepare_set(&mut operation.rhs)?;
                self.charge(0, size).map(|()| size)
            }
        }
    }

    fn prepare_item(&mut self, item: &mut ClassSetItem) -> Result<usize> {
        match item {
            ClassSetItem::Empty(_) | ClassSetItem::Literal(_) => Ok(1),
            ClassSetItem::Range(range) => Ok(range.end.c as usize - range.start.c as usize + 1),
            ClassSetItem::Ascii(class) => Ok(if class.negated { ALL_CHARACTERS } else { 128 }),
            ClassSetItem::Perl(class) if class.kind == ast::ClassPerlKind::Digit => {
                let (span, kind, negated) = (class.span, ast::ClassAsciiKind::Digit, class.negated);
                *item = ClassSetItem::Ascii(ast::ClassAscii { span, kind, negated });
                self.prepare_item(item)
            }
            ClassSetItem::Perl(_) => self.work.spend(classes::TABLE_WORK).map(|()| ALL_CHARACTERS),
            ClassSetItem::Unicode(_) => {
                self.charge(classes::TABLE_WORK, ALL_CHARACTERS).map(|()| ALL_CHARACTERS)
            }
            ClassSetItem::Bracketed(class) => {
                let size = self.prepare_set(&mut class.kind)?;
                self.charge(0, size).map(|()| if class.negated { ALL_CHARACTERS } else { size })
            }
            ClassSetItem::Union(union) => {
                // The library sorts the class again after each item.
                self.work.spend(union.items.len().saturating_pow(2) / 64)?;
                union.items.iter_mut().map(|item| self.prepare_item(item)).sum()
            }
        }
    }

    fn assertion(&mut self, assertion: &ast::Assertion) -> Result<Tree> {
        use AssertionKind as Kind;
        let span = range(&assertion.span);
        let Flags { multiline, crlf, unicode, .. } = self.flags;
        Ok(match assertion.kind {
            Kind::StartLine if multiline && crlf => {
                Tree::line_start(&carriage_return().union(&line_feed()), span.clone())
                    .outside_crlf(span)
            }
            Kind::EndLine if multiline && crlf => {
                Tree::line_end(&carriage_return().union(&line_feed())).outside_crlf(span)
            }
            Kind::StartLine if multiline => Tree::line_start(&line_feed(), span),
            Kind::EndLine if multiline => Tree::line_end(&line_feed()),
            Kind::StartLine | Kind::StartText => Tree::Start,
            Kind::EndLine | Kind::EndText => Tree::End,
            Kind::WordBoundary if !unicode => Tree::AsciiBoundary { negated: false },
            Kind::NotWordBoundary if !unicode => Tree::AsciiBoundary { negated: true },
            Kind::WordBoundary => Tree::boundary(self.word()?, false, span),
            Kind::NotWordBoundary => Tree::boundary(self.word()?, true, span),
            Kind::WordBoundaryStart | Kind::WordBoundaryStartAngle => {
                let word = self.word()?;
                Tree::behind(word.clone(), Tree::NOTHING, Tree::Class(word).ahead(false), span)
            }
            Kind::WordBoundaryEnd | Kind::WordBoundaryEndAngle => {
                let word = self.word()?;
                Tree::behind(word.clone(), Tree::Class(word).ahead(true), Tree::NOTHING, span)
            }
            Kind::WordBoundaryStartHalf => {
                Tree::behind(self.word()?, Tree::NOTHING, Tree::EMPTY, span)
            }
            Kind::WordBoundaryEndHalf => Tree::Class(self.word()?).ahead(true),
        })
    }

    fn word(&mut self) -> Result<CharSet> {
        let span = ast::Span::splat(ast::Position::new(0, 1, 1));
        let class = ast::ClassPerl { span, kind: ast::ClassPerlKind::Word, negated: false };
        self.character(&Ast::class_perl(class))
    }
}

const ALL_CHARACTERS: usize = char::MAX as usize + 1;

fn line_feed() -> CharSet {
    CharSet::single('\n')
}

fn carriage_return() -> CharSet {
    CharSet::single('\r')
}

impl Tree {
    /// This line anchor, except between the two characters of a CRLF.
    fn outside_crlf(self, span: Range<usize>) -> Self {
        Self::behind(
            carriage_return(),
            Self::Sequence(vec![Self::Class(line_feed()).ahead(true), self.clone()]),
            self,
            span,
        )
    }
}

fn bounds(kind: &ast::RepetitionKind) -> (u32, Option<u32>) {
    use ast::{RepetitionKind as Kind, RepetitionRange as Counted};
    match *kind {
        Kind::ZeroOrOne => (0, Some(1)),
        Kind::ZeroOrMore => (0, None),
        Kind::OneOrMore => (1, None),
        Kind::Range(Counted::Exactly(count)) => (count, Some(count)),
        Kind::Range(Counted::AtLeast(min)) => (min, None),
        Kind::Range(Counted::Bounded(min, max)) => (min, Some(max)),
    }
}
