//! What is left of some tokens once a terminal has ended inside them.
//!
//! After the terminal `"("`, the token `(x` has `x` left, and `())` has `))`. All the tokens that
//! start with `(x` are one subtree of the trie, so one [`Remainder`] stands for them all.

use crate::Vocabulary;
use crate::base::byte_set::ByteSet;
use crate::recognizer::earley::store::Keyed;
use crate::vocabulary::trie::NodeIndex;

pub(super) type RemaindersId = u32;

/// In place of remainders: every text token, from its first byte.
pub(super) const WHOLE_TOKENS: RemaindersId = 0;

/// A set with more tokens than this is never merged with another. Walking it again as part of each
/// new union would cost far more than keeping it apart.
const LARGE: usize = 1500;

/// The tokens at and below `node`, each from its byte at `start` on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Remainder {
    /// The byte at `start`. It comes first so that sorting groups by it.
    pub first_byte: u8,
    pub node: NodeIndex,
    pub start: u16,
    /// How many bytes lead to `node`, which is more than `start`.
    pub depth: u16,
}

impl Remainder {
    /// The bytes that lead to its node.
    pub fn path<'a>(&self, vocabulary: &'a Vocabulary) -> &'a [u8] {
        let token = vocabulary.trie().subtree_values(self.node)[0];
        &vocabulary.token_bytes(token).unwrap_or_default()[..self.depth.into()]
    }
}

pub(super) struct Remainders {
    /// Sorted.
    members: Box<[Remainder]>,
    pub first_bytes: ByteSet,
    pub is_large: bool,
}

impl Keyed for Remainders {
    type Key = [Remainder];

    fn key(&self) -> &[Remainder] {
        &self.members
    }
}

impl Remainders {
    /// What stands at [`WHOLE_TOKENS`]. It lists no members.
    pub fn whole_tokens() -> Self {
        Self { members: Box::default(), first_bytes: ByteSet::ALL, is_large: true }
    }

    pub fn new(members: &[Remainder], vocabulary: &Vocabulary) -> Self {
        let tokens = members.iter().map(|m| vocabulary.trie().subtree_values(m.node).len());
        Self {
            first_bytes: members.iter().map(|member| member.first_byte).collect(),
            is_large: tokens.sum::<usize>() > LARGE,
            members: members.into(),
        }
    }

    #[inline]
    pub fn may_start_with(&self, bytes: &ByteSet) -> bool {
        !(self.first_bytes & *bytes).is_empty()
    }

    pub fn starting_with(&self, bytes: &ByteSet) -> impl Iterator<Item = &Remainder> + use<'_> {
        // A keyword has one first byte, so this skips nearly all members without a look.
        let wanted = self.first_bytes & *bytes;
        let first = wanted.iter().next().unwrap_or(0);
        let mut rest = &self.members[self.members.partition_point(|m| m.first_byte < first)..];
        wanted.iter().flat_map(move |byte| {
            rest = &rest[rest.iter().take_while(|member| member.first_byte < byte).count()..];
            let count = rest.iter().take_while(|member| member.first_byte == byte).count();
            rest.split_off(..count).unwrap_or_default()
        })
    }
}
