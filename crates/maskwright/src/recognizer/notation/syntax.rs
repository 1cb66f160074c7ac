//! A way of writing values, as data.

use crate::language::formula::TypeSet;

/// All that a notation is compiled from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Description {
    pub syntax: Syntax,
    /// No string or key may hold one of these, as it is written.
    pub excluded: Vec<Box<str>>,
    /// Whether this is one value with nothing around it, and not an object's members.
    pub is_lone_value: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    /// `{"city": "Oslo", "days": 3}`
    Json,
    /// `city='Oslo', days=3`
    Python,
    /// `{city:<|"|>Oslo<|"|>,days:3}`
    Dictionary { quote: Box<str> },
    /// `<parameter=city>Oslo</parameter><parameter=days>3</parameter>`
    Tags(Tags),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tags {
    pub before_key: Vec<Piece>,
    /// The ways to go on from a key, in order of preference. Each starts with a text.
    pub members: Vec<Form>,
    /// The ways to write an array's item. Without any, arrays and objects are written as literals.
    pub items: Vec<Form>,
    /// Between two members or items.
    pub separator: Vec<Piece>,
    /// Whether `True`, `None` and `['a']` are taken as well as JSON.
    pub takes_python: bool,
}

/// The text around a value of some types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Form {
    pub types: TypeSet,
    pub before_value: Vec<Piece>,
    /// Apart from any [`Piece::Space`], this ends with a text.
    pub after_value: Vec<Piece>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Piece {
    /// Not empty. A special token may stand for its name in it.
    Text(Box<str>),
    /// Any run of whitespace, or none.
    Space,
    /// A line break beside a value. It may be left out, unless the value has one of its own there.
    Padding,
    /// The member's key again, as in `</city>`.
    Key,
}

impl Description {
    /// An object's members, with nothing excluded.
    pub fn of(syntax: Syntax) -> Self {
        Self { syntax, excluded: Vec::new(), is_lone_value: false }
    }
}

impl Syntax {
    /// Whether arguments have brackets of their own, so that their end needs no marker.
    pub fn has_brackets(&self) -> bool {
        matches!(self, Self::Json | Self::Dictionary { .. })
    }

    /// Whether the text leaves a value's type open, as between `9008` and `"9008"`.
    pub fn needs_types(&self) -> bool {
        matches!(self, Self::Tags(_))
    }

    /// Whether keys have no quotes in the outermost object, and in those inside it.
    pub fn bare_keys(&self) -> BareKeys {
        match self {
            Self::Json => BareKeys::Nowhere,
            Self::Python => BareKeys::Outermost,
            Self::Tags(tags) if tags.items.is_empty() => BareKeys::Outermost,
            Self::Tags(_) | Self::Dictionary { .. } => BareKeys::Everywhere,
        }
    }
}

/// Where keys are written without quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum BareKeys {
    Nowhere,
    Outermost,
    Everywhere,
}

/// The first text among some pieces that is not all whitespace, trimmed; or else the first of any
/// kind. A raw string cannot hold the one that closes it.
pub(super) fn landmark(pieces: &[Piece]) -> Option<&str> {
    let mut texts = pieces.iter().filter_map(|piece| match piece {
        Piece::Text(text) => Some(&**text),
        _ => None,
    });
    let visible = texts.clone().map(str::trim).find(|text| !text.is_empty());
    visible.or_else(|| texts.next())
}
