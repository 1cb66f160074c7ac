//! The `regex` crate's syntax, read by that crate's own parser, with lookaround added.
//!
//! [`respell`] first rewrites what the parser would reject or misread. Classes are then built by
//! the crate too, so their members are exactly its own.

mod brackets;
mod respell;

use std::ops::Range;

use regex_syntax::ast::{self, AssertionKind, Ast, ClassSet, ClassSetItem, Flag};
use regex_syntax::hir::translate::TranslatorBuilder;

use self::respell::{Respelled, respell};
use super::tree::Tree;
use super::{backreference, classes, malformed, too_deep};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::work::Work;
use crate::language::CharSet;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spellings {
    /// Everything means what it does to the crate.
    CrateOnly,
    /// Python's spellings are read too, and win where its users would be surprised: `\<` is a
    /// character and `a*+` is possessive. `\d` is ASCII, since few who write it want `٣`.
    AlsoPython,
}

pub(super) fn parse(
    pattern: &str,
    spellings: Spellings,
    nesting: usize,
    work: &mut Work,
) -> Result<Tree> {
    let pattern = &respell(pattern, spellings, work)?;
    let flags = Flags { unicode: true, ..Flags::default() };
    let tree = parse_ast(&pattern.text, nesting)
        .and_then(|ast| Translator { pattern, spellings, flags, work }.translate(&ast));
    tree.map_err(|error| match error.span() {
        Some(span) => error.with_span(pattern.source_span(span)),
        None => error,
    })
}

fn parse_ast(text: &str, nesting: usize) -> Result<Ast> {
    let mut builder = ast::parse::ParserBuilder::new();
    builder.nest_limit(nesting.try_into().unwrap_or(u32::MAX));
    builder.build().parse(text).map_err(|error| {
        let span = range(error.span());
        match error.kind() {
            ast::ErrorKind::UnsupportedBackreference if &text[span.clone()] == "\\0" => {
                malformed("octal escapes are not allowed", span).with_help("write `\\x00`")
            }
            ast::ErrorKind::UnsupportedBackreference => backreference(span),
            ast::ErrorKind::NestLimitExceeded(_) => too_deep(nesting, span),
            kind => malformed(kind.to_string(), span),
        }
    })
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
    /// Python's `(?a)`. Unlike the crate's `(?-u)`, it leaves `.` and `[^a]` matching characters.
    ascii: bool,
}

impl Flags {
    fn update(&mut self, changes: &ast::Flags, pattern: &Respelled) {
        let unicode = ast::FlagsItemKind::Flag(Flag::Unicode);
        if let Some(item) = changes.items.iter().find(|item| item.kind == unicode) {
            self.ascii = pattern.ascii_flags.contains(&item.span.start.offset);
        }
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
    pattern: &'a Respelled,
    spellings: Spellings,
    flags: Flags,
    work: &'a mut Work,
}

impl Translator<'_> {
    fn translate(&mut self, ast: &Ast) -> Result<Tree> {
        Ok(match ast {
            Ast::Empty(_) => Tree::EMPTY,
            Ast::Flags(set) => {
                self.flags.update(&set.flags, self.pattern);
                Tree::EMPTY
            }
            Ast::Literal(literal)
                if !self.flags.ignore_case && (self.flags.unicode || literal.c.is_ascii()) =>
            {
                Tree::Literal(literal.c.into())
            }
            Ast::Assertion(assertion) => self.assertion(assertion)?,
            Ast::Repetition(repetition) => self.repetition(repetition)?,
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

    fn repetition(&mut self, repetition: &ast::Repetition) -> Result<Tree> {
        if self.spellings == Spellings::AlsoPython
            && let Ast::Repetition(inner) = &*repetition.ast
            && repetition.op.kind == ast::RepetitionKind::OneOrMore
            && inner.greedy
        {
            return self.possessive(inner, range(&repetition.op.span));
        }
        let (min, max) = bounds(&repetition.op.kind);
        Ok(self.translate(&repetition.ast)?.repeat(min, max))
    }

    /// `a{2,5}+` takes all that it can: it stops at its maximum, or where no `a` follows.
    fn possessive(&mut self, repetition: &ast::Repetition, plus: Range<usize>) -> Result<Tree> {
        let body = self.translate(&repetition.ast)?;
        let is_one_character = match &body {
            Tree::Literal(text) => text.chars().count() == 1,
            body => matches!(body, Tree::Class(_)),
        };
        if !is_one_character {
            let message = "a possessive repeat of more than one character cannot be enforced";
            return Err(Error::new(ErrorKind::Unsupported, message)
                .with_span(plus)
                .with_help("remove the `+`, or put a group around what it should repeat"));
        }
        let (min, max) = bounds(&repetition.op.kind);
        let full = max.map(|max| body.clone().repeat(max, Some(max)));
        let stopped = Tree::Sequence(vec![body.clone().repeat(min, max), body.ahead(true)]);
        Ok(Tree::choice([stopped].into_iter().chain(full).collect()))
    }

    fn group(&mut self, group: &ast::Group) -> Result<Tree> {
        let outer_flags = self.flags;
        if let Some(flags) = group.flags() {
            self.flags.update(flags, self.pattern);
        }
        let body = self.translate(&group.ast)?;
        self.flags = outer_flags;
        Ok(match self.pattern.lookarounds.get(&group.span.start.offset) {
            Some(lookaround) => lookaround.around(body),
            None => body,
        })
    }

    /// The set that a literal, a dot or a class matches.
    fn character(&mut self, ast: &Ast) -> Result<CharSet> {
        let mut ast = ast.clone();
        if let Ast::ClassPerl(class) = &ast
            && let Some(ascii) = self.as_ascii(class)
        {
            let kind =
                ClassSet::Item(ClassSetItem::Ascii(ast::ClassAscii { negated: false, ..ascii }));
            let (span, negated) = (class.span, class.negated);
            ast = Ast::class_bracketed(ast::ClassBracketed { span, negated, kind });
        }
        // The library can only fold case by Unicode's rules. Folding comes before negation.
        let folds_ascii = self.flags.ascii && self.flags.ignore_case;
        let mut negate_later = false;
        match &mut ast {
            Ast::ClassPerl(_) => self.work.spend(classes::TABLE_WORK)?,
            Ast::ClassUnicode(_) => self.charge(classes::TABLE_WORK, ALL_CHARACTERS)?,
            Ast::ClassBracketed(class) => {
                let size = self.prepare_set(&mut class.kind)?;
                self.charge(0, size)?;
                negate_later = folds_ascii && std::mem::take(&mut class.negated);
            }
            _ => self.charge(0, 1)?,
        }
        let hir = TranslatorBuilder::new()
            .case_insensitive(self.flags.ignore_case && !folds_ascii)
            .dot_matches_new_line(self.flags.dot_all)
            .unicode(self.flags.unicode)
            .crlf(self.flags.crlf)
            .build()
            .translate(&self.pattern.text, &ast)
            .map_err(|error| malformed(error.kind().to_string(), range(error.span())))?;
        let set = classes::from_hir(&hir)
            .ok_or_else(|| malformed("this must match a whole character", range(ast.span())))?;
        let set = if folds_ascii { classes::fold_ascii_case(&set) } else { set };
        Ok(if negate_later { set.complement() } else { set })
    }

    /// The ASCII class that `\d`, `\s` or `\w` stands for here, unless it has the crate's meaning.
    fn as_ascii(&self, class: &ast::ClassPerl) -> Option<ast::ClassAscii> {
        let kind = match class.kind {
            ast::ClassPerlKind::Digit if self.spellings == Spellings::AlsoPython => {
                ast::ClassAsciiKind::Digit
            }
            ast::ClassPerlKind::Space if self.flags.ascii => ast::ClassAsciiKind::Space,
            ast::ClassPerlKind::Word if self.flags.ascii => ast::ClassAsciiKind::Word,
            _ => return None,
        };
        Some(ast::ClassAscii { span: class.span, kind, negated: class.negated })
    }

    /// Charges for a class of at most `size` characters before the library builds it.
    fn charge(&mut self, work: usize, size: usize) -> Result<()> {
        let folding = classes::folding_work(size.min(ALL_CHARACTERS));
        self.work.spend(work + if self.flags.ignore_case { folding } else { 0 })
    }

    /// Puts in the ASCII classes and charges for the parts. Returns a bound on the set's size.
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
            ClassSetItem::Perl(class) if let Some(ascii) = self.as_ascii(class) => {
                *item = ClassSetItem::Ascii(ascii);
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
        let Flags { multiline, crlf, .. } = self.flags;
        let unicode = self.flags.unicode && !self.flags.ascii;
        let breaks = || carriage_return().union(&line_feed());
        Ok(match assertion.kind {
            Kind::StartLine if multiline && crlf => Tree::line_start(&breaks()).outside_crlf(),
            Kind::EndLine if multiline && crlf => Tree::line_end(&breaks()).outside_crlf(),
            Kind::StartLine if multiline => Tree::line_start(&line_feed()),
            Kind::EndLine if multiline => Tree::line_end(&line_feed()),
            Kind::StartLine | Kind::StartText => Tree::Start,
            Kind::EndLine | Kind::EndText => Tree::End,
            Kind::WordBoundary if !unicode => Tree::AsciiBoundary { negated: false },
            Kind::NotWordBoundary if !unicode => Tree::AsciiBoundary { negated: true },
            Kind::WordBoundary => Tree::boundary(&self.word()?, false),
            Kind::NotWordBoundary => Tree::boundary(&self.word()?, true),
            Kind::WordBoundaryStart | Kind::WordBoundaryStartAngle => {
                Tree::word_start(&self.word()?)
            }
            Kind::WordBoundaryEnd | Kind::WordBoundaryEndAngle => Tree::word_end(&self.word()?),
            Kind::WordBoundaryStartHalf => Tree::Class(self.word()?).behind(true),
            Kind::WordBoundaryEndHalf => Tree::Class(self.word()?).ahead(true),
        })
    }

    fn word(&mut self) -> Result<CharSet> {
        let span = classes::NOWHERE;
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
    fn outside_crlf(self) -> Self {
        let not_after_return = Self::Class(carriage_return()).behind(true);
        let not_before_feed = Self::Class(line_feed()).ahead(true);
        Self::Sequence(vec![self, Self::Choice(vec![not_after_return, not_before_feed])])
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
