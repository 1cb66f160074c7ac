//! A finished JSON value by its meaning: `1.0` equals `1`, and the order of keys does not matter.

use std::sync::Arc;

use crate::language::formula::TypeSet;
use crate::language::number::Decimal;
use crate::recognizer::json::read::Bytes;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Value {
    Null,
    Boolean(bool),
    Number(Decimal),
    String(Bytes),
    Array(Arc<[Value]>),
    /// Sorted by key.
    Object(Arc<[(Bytes, Value)]>),
    /// One that was not remembered, since it is known to be new and no later item will come.
    Unknown,
}

/// Where a value stands in its container.
#[derive(Clone, Copy, Hash)]
pub(crate) enum Slot<'a> {
    Item(u32),
    Member(&'a [u8]),
}

impl Value {
    pub fn word(word: TypeSet) -> Self {
        if word == TypeSet::NULL { Self::Null } else { Self::Boolean(word == TypeSet::TRUE) }
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    /// Roughly the bytes that it takes to write.
    pub fn size(&self) -> usize {
        match self {
            Self::Null | Self::Boolean(_) | Self::Unknown => 5,
            Self::Number(number) => number.significant_digits() as usize + 7,
            Self::String(text) => text.len() + 2,
            Self::Array(items) => items.iter().map(|item| item.size() + 1).sum::<usize>() + 2,
            Self::Object(members) => {
                members.iter().map(|(key, value)| key.len() + value.size() + 4).sum::<usize>() + 2
            }
        }
    }

    /// Adds the strings and keys that are anywhere in it.
    pub fn collect_texts(&self, texts: &mut Vec<Bytes>) {
        match self {
            Self::String(text) => texts.push(text.clone()),
            Self::Array(items) => items.iter().for_each(|item| item.collect_texts(texts)),
            Self::Object(members) => {
                for (key, value) in members.iter() {
                    texts.push(key.clone());
                    value.collect_texts(texts);
                }
            }
            _ => {}
        }
    }
}
