//! Masks in layers, each remembered under exactly as much of the stack as it read.
//!
//! The first layer looks at the terminals alone, and decides nearly every token. Each
//! later layer sees a few more frames and walks only what is still undecided. A new
//! stack therefore costs a few look-ups, and a walk over a handful of tokens.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::binding::Binding;
use super::crossing::Crossing;
use super::run::Run;
use super::tables::{ConfigurationId, DEAD, Tables};
use super::walk::{Findings, Subtree, Walk};
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::{Mask, TokenSet};

/// The frames that each layer after the first sees; the last sees them all.
const DEPTHS: [Option<u8>; 8] =
    [Some(1), Some(2), Some(3), Some(4), Some(6), Some(9), Some(14), None];
/// More dense sets than this are merged into one.
const MAX_DENSE: usize = 3;
/// Setting one bit costs about as much as a pass over this many words.
const WORDS_PER_BIT: usize = 16;

/// A set of tokens that shares its bulk with other sets.
#[derive(Clone, Default)]
pub(super) struct Allowed {
    dense: Vec<Arc<[u32]>>,
    sparse: Vec<TokenId>,
}

impl Allowed {
    fn write(&self, mask: &mut Mask<'_>) {
        self.dense.iter().for_each(|words| mask.allow_words(words));
        mask.allow_all(&self.sparse);
    }

    fn add(&mut self, other: &Self) {
        self.dense.extend_from_slice(&other.dense);
        self.sparse.extend_from_slice(&other.sparse);
    }

    /// Puts the set in the form that is quickest to write, and returns the bytes that it owns.
    fn pack(&mut self, mask_words: usize) -> usize {
        if self.sparse.len() * 4 <= mask_words && self.dense.len() <= MAX_DENSE {
            return 4 * self.sparse.capacity();
        }
        *self = Self { dense: vec![self.merged(mask_words)], sparse: Vec::new() };
        4 * mask_words
    }

    fn merged(&self, mask_words: usize) -> Arc<[u32]> {
        let mut words: Arc<[u32]> = std::iter::repeat_n(0, mask_words).collect();
        self.write(&mut Mask::new(Arc::make_mut(&mut words)));
        words
    }

    /// What writing it costs beyond one copy, counted in single bits.
    fn surcharge(&self) -> usize {
        let passes = self.dense.iter().skip(1).map(|words| words.len() / WORDS_PER_BIT);
        self.sparse.len() + passes.sum::<usize>()
    }
}

#[derive(Default)]
pub(super) struct Layer {
    /// By this layer and those before it.
    allowed: Allowed,
    pub undecided: Vec<Subtree>,
    /// The longest ending after an allowed token, leaving out the frames that were not seen.
    pub ceiling: u32,
    /// The surcharges paid so far, and the one bitmask that spares a hot layer any more.
    paid: AtomicUsize,
    merged: OnceLock<Arc<[u32]>>,
}

impl Layer {
    /// Allows its tokens, and says whether it is now worth [merging](Masks::merge).
    #[inline]
    pub fn write(&self, mask: &mut Mask<'_>) -> bool {
        if let Some(words) = self.merged.get() {
            mask.allow_words(words);
            return false;
        }
        self.allowed.write(mask);
        let (surcharge, words) = (self.allowed.surcharge(), mask.words().len());
        surcharge * 4 * WORDS_PER_BIT > words && self.paid.fetch_add(surcharge, Relaxed) > 4 * words
    }
}

/// The whole mask of a configuration, but for the guests that start in it.
pub(super) struct Plan {
    pub layer: Arc<Layer>,
    /// Whole tokens, special tokens in markers, and tokens that run on into a guest.
    pub extra: TokenSet,
    /// The longest ending after any of those tokens.
    pub ceiling: usize,
}

/// A mask split by the tokens that it then takes to finish, in ascending order.
pub(super) type Tiers = Vec<(usize, TokenSet)>;

#[derive(Default)]
pub(super) struct Masks {
    layers: FxHashMap<ConfigurationId, Arc<Layer>>,
    pub plans: FxHashMap<ConfigurationId, Plan>,
    pub tiers: FxHashMap<ConfigurationId, Tiers>,
    /// By what follows the guest, and the bytes that it may end with.
    pub crossings: FxHashMap<(ConfigurationId, ByteSet), Arc<Crossing>>,
    pub bytes: usize,
}

impl Tables {
    /// The layer that decides every token that the threads of a configuration can.
    pub fn last_layer(&mut self, binding: &Binding, id: ConfigurationId) -> Result<Arc<Layer>> {
        let mut seen = self.truncate(binding, id, Some(0));
        let mut layer = self.first_layer(binding, seen)?;
        for depth in DEPTHS {
            if layer.undecided.is_empty() {
                break;
            }
            let deeper = self.truncate(binding, id, depth);
            if std::mem::replace(&mut seen, deeper) == deeper {
                break;
            }
            layer = match self.masks.layers.get(&deeper) {
                Some(known) => known.clone(),
                None => {
                    let findings = Walk::new(self, binding).subtrees(deeper, &layer.undecided)?;
                    self.remember(binding, deeper, &[layer], findings)
                }
            };
        }
        Ok(layer)
    }

    /// PERF: each terminal's state walks the trie once, whatever others it appears with.
    fn first_layer(&mut self, binding: &Binding, id: ConfigurationId) -> Result<Arc<Layer>> {
        if let Some(known) = self.masks.layers.get(&id) {
            return Ok(known.clone());
        }
        let readings = self.get(id).readings.clone();
        if let [thread] = readings.threads[..]
            && let Some(run) = Run::find(&mut self.lexer, binding, thread.lexer)
        {
            let mut findings = Walk::new(self, binding).outside(id, &run)?;
            let words = run.tokens(binding, &std::mem::take(&mut findings.allowed))?;
            self.masks.bytes += size_of_val(&*words);
            let allowed = Allowed { dense: vec![words], sparse: Vec::new() };
            let inside = Arc::new(Layer { allowed, ..Layer::default() });
            return Ok(self.remember(binding, id, &[inside], findings));
        }
        if readings.threads.len() == 1 || id == DEAD {
            let findings = Walk::new(self, binding).everything(id)?;
            return Ok(self.remember(binding, id, &[], findings));
        }
        let (mut parts, mut findings) = (Vec::new(), Findings::default());
        for thread in &readings.threads {
            let alone = self.isolate(binding, thread.lexer);
            let part = self.first_layer(binding, alone)?;
            findings.undecided.extend_from_slice(&part.undecided);
            parts.push(part);
        }
        findings.undecided.sort();
        findings.undecided.dedup_by(|inner, outer| inner.path.starts_with(&outer.path));
        Ok(self.remember(binding, id, &parts, findings))
    }

    fn remember(
        &mut self,
        binding: &Binding,
        id: ConfigurationId,
        earlier: &[Arc<Layer>],
        Findings { allowed, undecided, ceiling, .. }: Findings,
    ) -> Arc<Layer> {
        let mut allowed = Allowed { dense: Vec::new(), sparse: allowed };
        earlier.iter().for_each(|layer| allowed.add(&layer.allowed));
        let ceiling = earlier.iter().map(|layer| layer.ceiling).fold(ceiling, u32::max);
        self.masks.bytes += allowed.pack(binding.vocabulary.mask_words());
        self.masks.bytes += 2 * size_of::<Layer>() + size_of::<Subtree>() * undecided.capacity();
        let layer = Arc::new(Layer { allowed, undecided, ceiling, ..Layer::default() });
        self.masks.layers.insert(id, layer.clone());
        layer
    }
}

impl Masks {
    #[cold]
    pub fn merge(&mut self, layer: &Layer, mask_words: usize) {
        layer.merged.get_or_init(|| {
            self.bytes += 4 * mask_words;
            layer.allowed.merged(mask_words)
        });
    }

    /// Counts a set of tokens against the cache's size.
    pub fn count(&mut self, set: &TokenSet) {
        let (TokenSet::Sparse(words) | TokenSet::Dense(words)) = set;
        self.bytes += 128 + 4 * words.len();
    }
}
