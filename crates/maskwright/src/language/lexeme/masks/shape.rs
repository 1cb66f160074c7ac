//! Sorts tokens by the shape of their tail: everything after the first character.
//!
//! Tokenisers split text into words, numbers and punctuation before they merge it, so a few shapes
//! hold nearly every token. Any token has a shape, so masks are right for any vocabulary.

use crate::language::automaton::{Edge, ascii_range, is_ordinary};
use crate::language::lexeme::decoder::{Decoded, Decoder, Encoding, Span};

/// Some ASCII characters, and perhaps all the [ordinary](is_ordinary) ones beyond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Characters {
    pub ascii: u128,
    pub ordinary: bool,
}

impl Characters {
    pub const NONE: Self = Self::of(0);
    pub const ALL: Self = Self::with_ordinary(u128::MAX);
    pub const ORDINARY: Self = Self { ascii: 0, ordinary: true };

    pub const fn of(ascii: u128) -> Self {
        Self { ascii, ordinary: false }
    }

    /// Those that take the edge. Only some of the ordinary ones may.
    pub const fn taking(edge: &Edge) -> Self {
        Self { ascii: edge.ascii, ordinary: edge.ordinary }
    }

    pub const fn with_ordinary(ascii: u128) -> Self {
        Self { ascii, ordinary: true }
    }

    pub const fn union(self, other: Self) -> Self {
        Self { ascii: self.ascii | other.ascii, ordinary: self.ordinary | other.ordinary }
    }

    pub const fn intersection(self, other: Self) -> Self {
        Self { ascii: self.ascii & other.ascii, ordinary: self.ordinary & other.ordinary }
    }

    pub const fn complement(self) -> Self {
        Self { ascii: !self.ascii, ordinary: !self.ordinary }
    }

    pub const fn meets(self, other: Self) -> bool {
        self.ascii & other.ascii != 0 || (self.ordinary && other.ordinary)
    }

    const fn is_subset(self, other: Self) -> bool {
        self.ascii & !other.ascii == 0 && (other.ordinary || !self.ordinary)
    }
}

pub(super) const LOWER: u128 = ascii_range('a' as u32, 'z' as u32);
pub(super) const UPPER: u128 = ascii_range('A' as u32, 'Z' as u32);
pub(super) const LETTERS: u128 = LOWER | UPPER;
const DIGITS: u128 = ascii_range('0' as u32, '9' as u32);
const UNESCAPED: u128 = Encoding::JsonString.verbatim();

/// The tails that have one character of `first`, then any number of `rest`.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub first: Characters,
    pub rest: Characters,
}

const fn run(characters: Characters) -> Shape {
    Shape { first: characters, rest: characters }
}

/// A token has the first shape here that its tail fits.
pub(super) const SHAPES: [Shape; 13] = [
    // ` `, `7`
    run(Characters::NONE),
    // `123`
    run(Characters::of(DIGITS)),
    // ` the`, `The`
    run(Characters::of(LOWER)),
    // `_ID`
    run(Characters::of(UPPER)),
    // ` The`
    Shape { first: Characters::of(UPPER), rest: Characters::of(LOWER) },
    // `.getName`
    run(Characters::of(LETTERS)),
    // ` 中文`
    run(Characters::ORDINARY),
    // ` café`
    run(Characters::with_ordinary(LETTERS)),
    // `();`, then with spaces, with quotes, with backslashes, and with control characters.
    run(Characters::with_ordinary(UNESCAPED & !(1 << b' '))),
    run(Characters::with_ordinary(UNESCAPED)),
    run(Characters::with_ordinary(UNESCAPED | 1 << b'"')),
    run(Characters::with_ordinary(u128::MAX << b' ')),
    run(Characters::with_ordinary(u128::MAX)),
];

/// A set of shapes: bit `i` stands for `SHAPES[i]`.
pub(super) type Shapes = u16;

/// No tail at all.
pub(super) const BARE: Shapes = 1;
/// Letters, with both cases.
pub(super) const MIXED_CASE: Shapes = 1 << 5;
/// Letters, with some character beyond ASCII and some within.
pub(super) const ACCENTED: Shapes = 1 << 7;
/// A quote and no backslash, or a control character: never inside a JSON string.
const NOT_JSON: Shapes = 1 << 10 | 1 << 12;
const BACKSLASHED: Shapes = 1 << 11;
/// Malformed UTF-8, or a character that is neither ASCII nor ordinary. Always walked.
pub(super) const IRREGULAR: Shapes = 1 << SHAPES.len();
pub(super) const ALL_SHAPES: Shapes = 2 * IRREGULAR - 1;

/// The shapes whose tokens are always read one by one, since their bytes are not their characters.
pub(super) const fn always_walked(encoding: Encoding) -> Shapes {
    match encoding {
        Encoding::Utf8 => IRREGULAR,
        Encoding::JsonString => IRREGULAR | BACKSLASHED,
    }
}

/// The other shapes that the encoding can read. Their tokens can be judged many at a time.
pub(super) const fn in_blocks(encoding: Encoding) -> Shapes {
    let unreadable = if matches!(encoding, Encoding::JsonString) { NOT_JSON } else { 0 };
    ALL_SHAPES & !unreadable & !always_walked(encoding)
}

/// For each shape, those whose every tail fits it too.
pub(super) const INCLUDED: [Shapes; SHAPES.len()] = {
    let (mut included, mut pair) = ([0; SHAPES.len()], 0);
    while pair < SHAPES.len() * SHAPES.len() {
        let (wide, narrow) = (pair / SHAPES.len(), pair % SHAPES.len());
        let (outer, inner) = (SHAPES[wide], SHAPES[narrow]);
        if inner.first.is_subset(outer.first) && inner.rest.is_subset(outer.rest) {
            included[wide] |= 1 << narrow;
        }
        pair += 1;
    }
    included
};

/// What each character of a token may be: one code point, or several if it is unfinished.
/// `None` stands for a byte that is not UTF-8.
pub(super) fn characters(token: &[u8]) -> impl Iterator<Item = Option<Span>> {
    let mut decoder = Decoder::default();
    (1..).zip(token).filter_map(move |(read, &byte)| match decoder.push(Encoding::Utf8, byte) {
        Decoded::Invalid => Some(None),
        Decoded::Char(character) => Some(Some((character as u32, character as u32))),
        Decoded::Pending => (read == token.len()).then(|| Some(decoder.candidates()[0])),
    })
}

/// The index of a token's shape, or of [`IRREGULAR`].
pub(super) fn shape_of(token: &[u8]) -> usize {
    let (mut first, mut rest) = (Characters::NONE, Characters::NONE);
    for (index, span) in characters(token).enumerate() {
        let Some((low, high)) = span else { return SHAPES.len() };
        let character = match low {
            0..0x80 => Characters::of(1 << low),
            _ if is_ordinary(low, high) => Characters::ORDINARY,
            _ => return SHAPES.len(),
        };
        match index {
            0 => {}
            1 => first = character,
            _ => rest = rest.union(character),
        }
    }
    let fits = |shape: &Shape| first.is_subset(shape.first) && rest.is_subset(shape.rest);
    SHAPES.iter().position(fits).unwrap_or(SHAPES.len())
}
