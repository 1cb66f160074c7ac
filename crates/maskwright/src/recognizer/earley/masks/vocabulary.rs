//! What the parser's masks need to know of a vocabulary, whatever the grammar.

use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use crate::Vocabulary;
use crate::base::mask::Mask;
use crate::base::work::announce_slow_work;
use crate::language::CharSet;
use crate::recognizer::earley::store::lock;
use crate::recognizer::earley::utf8::PartialCharacter;
use crate::recognizer::network::{ASCII, Class, SpecialTokens};
use crate::vocabulary::Attachment;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// A class whose characters beyond ASCII have fewer first bytes than this is quick to walk.
const WIDE: usize = 16;
/// Each takes a pass over the tokens beyond ASCII to work out.
const MOST_FOR_A_GRAMMAR: usize = 3;
const MOST_KEPT: usize = 16;

pub(crate) struct VocabularyTables {
    /// A bitmask of every text token.
    pub(super) all_text: Box<[u32]>,
    /// The newest comes first.
    plain_subtrees: Mutex<Vec<Arc<PlainSubtrees>>>,
}

impl VocabularyTables {
    pub fn of(vocabulary: &Vocabulary) -> &Self {
        vocabulary.attached(Attachment::Parser, || {
            let mut all_text = vec![0; vocabulary.mask_words()];
            Mask::new(&mut all_text).allow_all(vocabulary.trie().subtree_values(Trie::ROOT));
            // Nearly every grammar has a class such as `[^"]`.
            let any = PlainSubtrees::new(vocabulary.trie(), beyond_ascii(&CharSet::any()));
            Self { all_text: all_text.into(), plain_subtrees: Mutex::new(vec![Arc::new(any)]) }
        })
    }

    /// By class, for those that have many characters beyond ASCII.
    pub(in crate::recognizer::earley) fn for_classes(
        &self,
        vocabulary: &Vocabulary,
        classes: &[Class],
    ) -> FxHashMap<u32, Arc<PlainSubtrees>> {
        let (mut distinct, mut by_class) = (Vec::<Arc<PlainSubtrees>>::new(), FxHashMap::default());
        for (id, class) in
            (0..).zip(classes).filter(|(_, c)| (c.first_bytes & !ASCII).len() >= WIDE)
        {
            let characters = beyond_ascii(&class.set);
            let known = distinct.iter().find(|known| known.characters.set == characters);
            if let Some(known) = known {
                by_class.insert(id, known.clone());
            } else if distinct.len() < MOST_FOR_A_GRAMMAR {
                let subtrees = self.for_characters(vocabulary, characters);
                by_class.insert(id, subtrees.clone());
                distinct.push(subtrees);
            }
        }
        by_class
    }

    fn for_characters(&self, vocabulary: &Vocabulary, characters: CharSet) -> Arc<PlainSubtrees> {
        let is_it = |known: &&Arc<PlainSubtrees>| known.characters.set == characters;
        if let Some(known) = lock(&self.plain_subtrees).iter().find(is_it) {
            return known.clone();
        }
        announce_slow_work();
        let subtrees = Arc::new(PlainSubtrees::new(vocabulary.trie(), characters));
        let mut kept = lock(&self.plain_subtrees);
        kept.truncate(MOST_KEPT - 1);
        kept.insert(0, subtrees.clone());
        subtrees
    }
}

fn beyond_ascii(set: &CharSet) -> CharSet {
    set.intersection(&CharSet::from_ranges([('\u{80}', char::MAX)]))
}

/// The nodes of the trie below which every character beyond ASCII is in one set.
///
/// The trie says which *bytes* are below a node, and that settles a loop such as `[a-z]+`. For
/// `\w+` it cannot tell `é` from `×`, so a walk would visit each of some 30,000 tokens.
pub(in crate::recognizer::earley) struct PlainSubtrees {
    characters: Class,
    /// One bit for each node. It is set only for nodes between two characters.
    bits: Vec<u64>,
}

impl PlainSubtrees {
    fn new(trie: &Trie, characters: CharSet) -> Self {
        let characters = Class::new(characters, SpecialTokens::None);
        let mut subtrees = Self { characters, bits: vec![0; trie.node_count().div_ceil(64)] };
        subtrees.mark(trie, Trie::ROOT, PartialCharacter::default());
        subtrees
    }

    /// Marks the plain nodes at and below `node`, and says whether it is plain.
    fn mark(&mut self, trie: &Trie, node: NodeIndex, partial: PartialCharacter) -> bool {
        // A walk asks only about nodes that have something beyond ASCII below them.
        if partial.bytes_left == 0 && trie.bytes_below(node).is_subset(&ASCII) {
            return true;
        }
        let mut is_plain = true;
        for (byte, child) in trie.children(node) {
            let Some(partial) = partial.after(byte) else {
                is_plain = false;
                continue;
            };
            // A token may stop inside a character, if that can still become a member.
            let PartialCharacter { low, high, .. } = partial;
            is_plain &= byte.is_ascii() || self.characters.within(low, high).is_some();
            is_plain &= self.mark(trie, child, partial);
        }
        if is_plain && partial.bytes_left == 0 {
            self.bits[node as usize / 64] |= 1 << (node % 64);
        }
        is_plain
    }

    #[inline]
    pub fn contains(&self, node: NodeIndex) -> bool {
        self.bits[node as usize / 64] >> (node % 64) & 1 != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subtree_is_plain_if_its_characters_are_members_or_can_become_so() {
        let tokens: [&[u8]; 5] = ["aé".as_bytes(), b"a\xC3", "b×".as_bytes(), b"c\xA9", b"d\xE6"];
        let trie = Trie::new(tokens.into_iter().zip(0..));
        let subtrees = PlainSubtrees::new(&trie, CharSet::single('é'));
        let is_plain = |first| subtrees.contains(trie.child(Trie::ROOT, first).unwrap());
        assert_eq!(b"abcd".map(is_plain), [true, false, false, false]);
    }
}
