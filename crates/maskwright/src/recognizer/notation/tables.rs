//! What a notation means for one vocabulary, whatever the schema.

use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use rustc_hash::FxHashMap;

use super::program::{Address, DIGITS, Program};
use super::text_tokens::{TextPlace, TextTokens};
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::Mask;
use crate::recognizer::budget::{Budget, Ending};
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// The sorted tokens are forgotten, and made again as needed, once they take about this much.
const MOST_BYTES: usize = 16 << 20;

pub(super) struct Tables {
    /// By address, and the longest first.
    specials: Vec<Special>,
    /// The first bytes of their names.
    pub special_starts: ByteSet,
    /// At least the tokens in the punctuation of one member or item.
    pub tokens_per_entry: usize,
    texts: RwLock<TextCache>,
    digits: OnceLock<DigitTokens>,
}

/// The tokens that start with some digits, where those have nothing but digits.
pub(super) struct DigitTokens {
    pub first_bytes: ByteSet,
    pub tokens: Box<[u32]>,
}

/// A special token whose name stands in some punctuation.
pub(super) struct Special {
    address: Address,
    pub token: TokenId,
    pub length: usize,
    pub next: Address,
}

#[derive(Default)]
struct TextCache {
    entries: FxHashMap<TextPlace, Arc<TextTokens>>,
    bytes: usize,
}

impl Tables {
    pub fn new(program: &Program, vocabulary: &Vocabulary) -> Self {
        let (mut specials, mut special_starts) = (Vec::new(), ByteSet::EMPTY);
        for token in vocabulary.special_token_ids() {
            let name = vocabulary.token_bytes(token).and_then(|name| str::from_utf8(name).ok());
            let Some(name) = name.filter(|name| !name.is_empty()) else { continue };
            for punctuation in &program.punctuation {
                for (offset, _) in punctuation.text.match_indices(name) {
                    let (address, length) = (punctuation.start + offset as Address, name.len());
                    let next = program.at(address + length as Address - 1).next;
                    specials.push(Special { address, token, length, next });
                    special_starts.insert(name.as_bytes()[0]);
                }
            }
        }
        specials.sort_by_key(|special| (special.address, std::cmp::Reverse(special.length)));
        let mut tables = Self {
            specials,
            special_starts,
            tokens_per_entry: 0,
            texts: RwLock::default(),
            digits: OnceLock::new(),
        };
        tables.tokens_per_entry = tables.count_entry(program, vocabulary);
        tables
    }

    fn count_entry(&self, program: &Program, vocabulary: &Vocabulary) -> usize {
        let counter = &mut Budget::new(vocabulary, 0);
        let mut count = |start: Address, text: &[u8]| {
            let (mut ending, mut offset) = (Ending::default(), 0);
            while let Some(&byte) = text.get(offset) {
                let special = self.specials_at(start + offset as Address).next();
                match special {
                    Some(special) => ending.specials.push((ending.text.len(), special.token)),
                    None => ending.text.push(byte),
                }
                offset += special.map_or(1, |special| special.length);
            }
            counter.count(&ending).unwrap_or(text.len())
        };
        let longest =
            program.punctuation.iter().map(|own| count(own.start, own.text.as_bytes())).max();
        // Two more for the line breaks beside a value, and two for a key that had to be made up.
        longest.unwrap_or(0) * program.texts_per_entry + 4
    }

    #[inline]
    pub fn specials_at(&self, address: Address) -> impl Iterator<Item = &Special> {
        let first = self.specials.partition_point(|special| special.address < address);
        self.specials[first..].iter().take_while(move |special| special.address == address)
    }

    pub fn digits(&self, vocabulary: &Vocabulary) -> &DigitTokens {
        self.digits.get_or_init(|| {
            let (trie, mut first_bytes) = (vocabulary.trie(), ByteSet::EMPTY);
            let mut tokens = vec![0; vocabulary.mask_words()];
            let mut mask = Mask::new(&mut tokens);
            for (digit, node) in trie.children_in(Trie::ROOT, &DIGITS) {
                if trie.bytes_below(node).is_subset(&DIGITS) {
                    first_bytes.insert(digit);
                    mask.allow_all(trie.subtree_values(node));
                }
            }
            DigitTokens { first_bytes, tokens: tokens.into() }
        })
    }

    pub fn text_tokens(
        &self,
        program: &Program,
        vocabulary: &Vocabulary,
        place: TextPlace,
    ) -> Result<Arc<TextTokens>> {
        if let Some(known) =
            self.texts.read().unwrap_or_else(PoisonError::into_inner).entries.get(&place)
        {
            return Ok(known.clone());
        }
        let tokens = Arc::new(TextTokens::new(program, vocabulary, place)?);
        let mut cache = self.texts.write().unwrap_or_else(PoisonError::into_inner);
        if cache.bytes > MOST_BYTES {
            *cache = TextCache::default();
        }
        cache.bytes += tokens.bytes();
        cache.entries.insert(place, tokens.clone());
        Ok(tokens)
    }
}
