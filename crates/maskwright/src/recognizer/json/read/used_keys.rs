//! The keys of an object so far that its schema does not name. No key may come twice.

use std::ops::Bound::{Included, Unbounded};
use std::sync::OnceLock;

use rpds::RedBlackTreeSetSync;

use super::text::Bytes;
use crate::base::work::count_operation;
use crate::recognizer::json::spelling::LastBytes;
use crate::recognizer::json::unique::{UsedSpares, Value};

/// More keys than nearly any object has.
pub(crate) const AMPLE_KEYS: u32 = 2048;

/// Persistent: adding a key makes a new set, which shares nearly all of the old one.
#[derive(Default)]
pub(crate) struct UsedKeys {
    keys: RedBlackTreeSetSync<Bytes>,
    pub last_bytes: LastBytes,
    /// In bytes.
    pub longest: usize,
    /// Present once an ending has had to make up keys for `minProperties`.
    pub spares: OnceLock<UsedSpares>,
}

impl UsedKeys {
    pub fn with(earlier: Option<&Self>, key: &Bytes) -> Self {
        let none = Self::default();
        let earlier = earlier.unwrap_or(&none);
        Self {
            keys: earlier.keys.insert(key.clone()),
            last_bytes: earlier.last_bytes | key[..].into(),
            longest: earlier.longest.max(key.len()),
            spares: UsedSpares::inherit(&earlier.spares, || Value::String(key.clone())),
        }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.keys.contains(key)
    }

    pub fn starting_with<'a>(&'a self, prefix: &'a [u8]) -> impl Iterator<Item = &'a Bytes> {
        let from_prefix = self.keys.range::<[u8], _>((Included(prefix), Unbounded));
        from_prefix.inspect(|_| count_operation()).take_while(move |key| key.starts_with(prefix))
    }
}
