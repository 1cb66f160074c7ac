//! Steps a real position through tokens, one byte at a time.
//!
//! This is right everywhere and slow, so it is kept for the few tokens that summaries cannot judge.

use crate::TokenId;
use crate::base::error::Result;
use crate::recognizer::earley::configuration::{ConfigurationId, DEAD};
use crate::recognizer::earley::generation::Generation;
use crate::recognizer::earley::position::Position;
use crate::recognizer::earley::store::Input;
use crate::vocabulary::trie::{NodeIndex, Trie};

/// Is shown some tokens and the position that they lead to.
pub(super) type Found<'f> = dyn FnMut(&[TokenId], &Position) -> Result<()> + 'f;

/// Finds the text tokens at and below `node`, whose bytes so far have led to `position`.
pub(super) fn explore_from(
    tables: &Generation,
    node: NodeIndex,
    position: &Position,
    found: &mut Found<'_>,
) -> Result<()> {
    match tables.binding.vocabulary.trie().values(node) {
        [] => {}
        tokens => found(tokens, position)?,
    }
    explore_below(tables, node, position, found)
}

/// [`explore_from`], without the tokens that end at `node`.
pub(super) fn explore_below(
    tables: &Generation,
    node: NodeIndex,
    position: &Position,
    found: &mut Found<'_>,
) -> Result<()> {
    let trie = tables.binding.vocabulary.trie();
    if trie.height(node) == 0 {
        return Ok(());
    }
    for (byte, child) in trie.children_in(node, &position.next_bytes(tables)?) {
        let mut next = position.clone();
        if next.read_byte(tables, byte)? {
            explore_from(tables, child, &next, found)?;
        }
    }
    Ok(())
}

/// Finds the special tokens whose names a configuration's terminals take.
pub(in crate::recognizer::earley) fn special_tokens(
    tables: &Generation,
    id: ConfigurationId,
    found: &mut Found<'_>,
) -> Result<()> {
    let (names, configurations) = (&tables.binding.named_tokens.special, &tables.configurations);
    let mut pending = Vec::from_iter((names.height(Trie::ROOT) > 0).then_some((Trie::ROOT, id)));
    while let Some((node, id)) = pending.pop() {
        if !names.values(node).is_empty() {
            found(names.values(node), &Position::at(tables, id))?;
        }
        let from = configurations.get(id);
        for (byte, child) in names.children_in(node, &from.next_bytes) {
            match configurations.step(from, Input::SpecialTokenName, byte)? {
                DEAD => {}
                next => pending.push((child, next)),
            }
        }
    }
    Ok(())
}
