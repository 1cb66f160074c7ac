//! A mask near the limit on tokens: split by how many tokens it takes to finish after each.
//!
//! After `((1`, the token `))` needs no more, `)` needs one and `+(` needs two. With room for one,
//! the mask is the first two tiers. Where a token leads depends on the whole stack, so this walks
//! the trie through real configurations.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::explore::{explore_from, special_tokens};
use crate::TokenId;
use crate::base::byte_set::ByteSet;
use crate::base::error::Result;
use crate::base::mask::{Mask, TokenSet};
use crate::base::work::announce_slow_work;
use crate::recognizer::earley::configuration::{ConfigurationId, DEAD};
use crate::recognizer::earley::generation::Generation;
use crate::recognizer::earley::position::Position;
use crate::recognizer::earley::store::Input;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// A choice of at most so many whole tokens has each one tried. It may also be read in other ways,
/// which changes its shortest ending.
const FEW_TOKENS: usize = 64;

/// The same two kinds of token as in a [`Plan`](super::plan::Plan).
pub(super) struct TieredPlan {
    pub text: Tiers,
    pub whole: Tiers,
}

/// In ascending order.
pub(super) struct Tiers(Vec<Tier>);

struct Tier {
    tokens_needed: usize,
    tokens: TokenSet,
}

/// Tokens, by how many it then takes to finish.
type ByNeed = BTreeMap<usize, Vec<TokenId>>;

impl Tiers {
    fn new(tables: &Generation, by_need: ByNeed) -> Self {
        let tiers = by_need.into_iter().map(|(tokens_needed, tokens)| {
            let tokens = TokenSet::new(tokens, tables.binding.vocabulary.mask_words());
            let (TokenSet::Sparse(words) | TokenSet::Dense(words)) = &tokens;
            tables.configurations.usage.grow(128 + size_of_val(&**words));
            Tier { tokens_needed, tokens }
        });
        Self(tiers.collect())
    }

    pub fn write(&self, room: usize, mask: &mut Mask<'_>) {
        for tier in self.0.iter().take_while(|tier| tier.tokens_needed <= room) {
            mask.allow_set(&tier.tokens);
        }
    }
}

impl TieredPlan {
    pub fn new(tables: &Generation, id: ConfigurationId) -> Result<Self> {
        announce_slow_work();
        let mut walk = Walk {
            tables,
            by_destination: FxHashMap::default(),
            by_need: ByNeed::new(),
            steady_bytes: FxHashMap::default(),
        };
        walk.children(Trie::ROOT, id)?;
        let mut text = walk.by_need;
        for (destination, tokens) in walk.by_destination {
            let needed = Position::at(tables, destination).tokens_needed(tables)?;
            text.entry(needed).or_default().extend(tokens);
        }
        Ok(Self { text: Tiers::new(tables, text), whole: Tiers::new(tables, whole(tables, id)?) })
    }
}

fn whole(tables: &Generation, id: ConfigurationId) -> Result<ByNeed> {
    let (binding, mut by_need, mut tried) = (&tables.binding, ByNeed::new(), Vec::new());
    special_tokens(tables, id, &mut |tokens, _| {
        tried.extend_from_slice(tokens);
        Ok(())
    })?;
    for &call in &tables.configurations.get(id).frontier.others {
        let Some(reference) = binding.named_tokens.reference(call.symbol) else { continue };
        let members = Vec::from_iter(reference.tokens.members(&binding.vocabulary));
        tables.configurations.usage.spend_ticks(members.len() / 4)?;
        if members.len() <= FEW_TOKENS {
            tried.extend(members);
        } else {
            let needed = Position::after(tables, call)?.tokens_needed(tables)?;
            by_need.entry(needed).or_default().extend(members);
        }
    }
    for token in tried {
        let mut next = Position::without_embedded(id);
        if next.read_token(tables, token)? {
            by_need.entry(next.tokens_needed(tables)?).or_default().push(token);
        }
    }
    Ok(by_need)
}

struct Walk<'a> {
    tables: &'a Generation,
    by_destination: FxHashMap<ConfigurationId, Vec<TokenId>>,
    /// The tokens that meet an embedded language, whose destination is more than a configuration.
    by_need: ByNeed,
    steady_bytes: FxHashMap<ConfigurationId, ByteSet>,
}

impl Walk<'_> {
    fn children(&mut self, node: NodeIndex, id: ConfigurationId) -> Result<()> {
        let (tables, trie) = (self.tables, self.tables.binding.vocabulary.trie());
        let from = tables.configurations.get(id);
        for (byte, child) in trie.children_in(node, &from.next_bytes) {
            let next = tables.configurations.step(from, Input::Text, byte)?;
            if next == DEAD {
                continue;
            }
            if tables.configurations.get(next).starts_embedded {
                explore_from(
                    tables,
                    child,
                    &Position::at(tables, next),
                    &mut |tokens, position| {
                        let needed = position.tokens_needed(tables)?;
                        self.by_need.entry(needed).or_default().extend_from_slice(tokens);
                        Ok(())
                    },
                )?;
                continue;
            }
            let all_lead_here =
                trie.height(child) == 0 || trie.bytes_below(child).is_subset(&self.steady(next)?);
            match if all_lead_here { trie.subtree_values(child) } else { trie.values(child) } {
                [] => {}
                tokens => self.by_destination.entry(next).or_default().extend_from_slice(tokens),
            }
            if !all_lead_here {
                self.children(child, next)?;
            }
        }
        Ok(())
    }

    /// Some bytes that lead from a configuration to itself.
    fn steady(&mut self, id: ConfigurationId) -> Result<ByteSet> {
        if let Some(&known) = self.steady_bytes.get(&id) {
            return Ok(known);
        }
        let configurations = &self.tables.configurations;
        let (from, lexer) = (configurations.get(id), &configurations.lexer);
        let (mut in_loops, mut steady) = (ByteSet::EMPTY, ByteSet::EMPTY);
        for open in &from.frontier.terminals {
            in_loops |= lexer.widest_loop(lexer.state(open.state))?.map_or(in_loops, |l| l.ascii);
        }
        for byte in in_loops.iter() {
            if configurations.step(from, Input::Text, byte)? == id {
                steady.insert(byte);
            }
        }
        self.steady_bytes.insert(id, steady);
        Ok(steady)
    }
}
