//! A stretch of a format's own text, such as `[TOOL_CALLS]$name[CALL_ID]$id[ARGS]`.

use std::ops::RangeInclusive;

use crate::base::byte_set::ByteSet;
use crate::frontend::builder::part::Part;
use crate::language::{CharSet, Expr};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(in crate::turn) struct Phrase(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::turn) enum Piece {
    /// Not empty.
    Text(String),
    Name,
    Space,
    Id,
    Index,
}

/// What the placeholders stand for in one call.
#[derive(Default)]
pub(super) struct Values<'a> {
    pub name: &'a str,
    pub id: &'a str,
    pub index: u32,
}

/// Some number of ASCII characters of one class. The grammar and the parser both go by this.
pub(in crate::turn) struct Run {
    pub bytes: ByteSet,
    pub length: RangeInclusive<u32>,
}

impl Run {
    pub const SPACE: Self = Self { bytes: ByteSet::of(b" \t\r\n"), length: 0..=64 };

    fn characters(&self) -> CharSet {
        CharSet::from_ranges(self.bytes.iter().map(|byte| (byte.into(), byte.into())))
    }

    pub fn part(&self) -> Part {
        Part::class(self.characters()).repeat(*self.length.start(), Some(*self.length.end()))
    }

    fn expr(&self) -> Expr {
        Expr::repeat(Expr::class(self.characters()), *self.length.start(), Some(*self.length.end()))
    }
}

impl Piece {
    /// What a placeholder other than the name stands for.
    pub fn run(&self, id_length: Option<u32>) -> Option<Run> {
        let digits = ByteSet::range(b'0', b'9');
        let alphanumeric = digits | ByteSet::range(b'a', b'z') | ByteSet::range(b'A', b'Z');
        match (self, id_length) {
            (Self::Text(_) | Self::Name, _) => None,
            (Self::Space, _) => Some(Run::SPACE),
            (Self::Index, _) => Some(Run { bytes: digits, length: 1..=6 }),
            (Self::Id, Some(length)) => Some(Run { bytes: alphanumeric, length: length..=length }),
            (Self::Id, None) => {
                Some(Run { bytes: alphanumeric | ByteSet::of(b"_-"), length: 1..=64 })
            }
        }
    }
}

impl Phrase {
    pub fn text(text: &str) -> Self {
        Self::from_iter([Piece::Text(text.to_owned())])
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn then(&self, next: &[Piece]) -> Self {
        self.0.iter().chain(next).cloned().collect()
    }

    /// The same for one tool, whose name is then text.
    pub fn named(&self, name: &str) -> Self {
        let named = |piece: &Piece| match piece {
            Piece::Name => Piece::Text(name.to_owned()),
            other => other.clone(),
        };
        self.0.iter().map(named).collect()
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Text(text) => Some(&**text),
            _ => None,
        })
    }

    /// The text that it is sure to start with.
    pub fn leading_text(&self) -> &str {
        match self.0.first() {
            Some(Piece::Text(text)) => text,
            _ => "",
        }
    }

    /// Its first text that is more than whitespace, trimmed.
    pub fn landmark(&self) -> Option<&str> {
        self.texts().map(str::trim).find(|text| !text.is_empty())
    }

    /// Whether it has nothing but whitespace.
    pub fn is_blank(&self) -> bool {
        let is_space = |piece: &Piece| matches!(piece, Piece::Text(_) | Piece::Space);
        self.0.iter().all(is_space) && self.landmark().is_none()
    }

    /// The texts that some reader might take for this phrase: those with one of the `names`, and
    /// with any whitespace where it has some or where JSON allows it.
    pub fn loose_expr(&self, names: &Expr, id_length: Option<u32>) -> Expr {
        let space = || Expr::repeat(Expr::class(Run::SPACE.characters()), 0, None);
        let loose = |character: char| match character {
            _ if character.is_ascii_whitespace() => space(),
            '{' | '[' | ',' | ':' => {
                Expr::concat([space(), Expr::class(CharSet::single(character)), space()])
            }
            _ => Expr::class(CharSet::single(character)),
        };
        let pieces = self.0.iter().map(|piece| match (piece, piece.run(id_length)) {
            (Piece::Space, _) => space(),
            (_, Some(run)) => run.expr(),
            (Piece::Text(text), _) => Expr::concat(text.chars().map(loose)),
            _ => names.clone(),
        });
        Expr::concat([space()].into_iter().chain(pieces))
    }

    pub(super) fn render(&self, values: &Values<'_>, text: &mut String) {
        for piece in &self.0 {
            match piece {
                Piece::Text(own) => *text += own,
                Piece::Name => *text += values.name,
                Piece::Id => *text += values.id,
                Piece::Index => *text += &values.index.to_string(),
                Piece::Space => {}
            }
        }
    }
}

impl FromIterator<Piece> for Phrase {
    /// Joins neighbouring texts, so that a marker that spans two phrases is found whole.
    fn from_iter<I: IntoIterator<Item = Piece>>(pieces: I) -> Self {
        let mut joined = Vec::new();
        for piece in pieces {
            match (joined.last_mut(), piece) {
                (_, Piece::Text(text)) if text.is_empty() => {}
                (Some(Piece::Text(last)), Piece::Text(text)) => *last += &text,
                (Some(Piece::Space), Piece::Space) => {}
                (_, piece) => joined.push(piece),
            }
        }
        Self(joined)
    }
}
