//! Finds what a grammar forces next, and splits it as the model's tokeniser would.

use crate::base::error::Result;
use crate::recognizer::Recognizer;
use crate::recognizer::budget::leading_tokens;
use crate::vocabulary::trie::Trie;
use crate::{TokenId, Vocabulary};

/// A regex can force gigabytes; callers ask again.
const MOST_BYTES: usize = 4096;

/// The only bytes that can come next, with the state after them.
pub(super) fn text<R: Recognizer>(
    recognizer: &R,
    state: &R::State,
    vocabulary: &Vocabulary,
) -> Result<(Vec<u8>, R::State)> {
    let (mut text, mut state) = (Vec::new(), state.clone());
    while text.len() < MOST_BYTES && !recognizer.is_complete(&state)? {
        match (&mut bytes(recognizer, &state)?[..], &specials(recognizer, &state, vocabulary)?[..])
        {
            ([(byte, next)], []) => {
                text.push(*byte);
                std::mem::swap(&mut state, next);
            }
            _ => break,
        }
    }
    Ok((text, state))
}

/// The forced tokens, but for a tail that a longer token could replace. `context` is the last of
/// the text so far, which a tokeniser needs in order to split as it would within the whole.
pub(super) fn tokens<R: Recognizer>(
    recognizer: &R,
    state: &R::State,
    vocabulary: &Vocabulary,
    context: &[u8],
) -> Result<Vec<TokenId>> {
    let (text, end) = self::text(recognizer, state, vocabulary)?;
    let stable = stable_length(recognizer, &text, &end, vocabulary)?;
    let mut length = 0;
    let mut tokens = split(vocabulary, context, &text);
    tokens.retain(|&token| {
        length += vocabulary.text(token).map_or(0, <[u8]>::len);
        length <= stable
    });
    let is_whole = length == text.len() && stable == text.len();
    if is_whole
        && !recognizer.is_complete(&end)?
        && bytes(recognizer, &end)?.is_empty()
        && let [only] = specials(recognizer, &end, vocabulary)?[..]
    {
        tokens.push(only);
    }
    Ok(tokens)
}

/// Up to two of the bytes that the state takes.
fn bytes<R: Recognizer>(recognizer: &R, state: &R::State) -> Result<Vec<(u8, R::State)>> {
    let candidates = recognizer.next_bytes(state)?;
    let taken = candidates.iter().filter_map(|byte| {
        let mut next = state.clone();
        recognizer.advance(&mut next, byte).map(|taken| taken.then_some((byte, next))).transpose()
    });
    taken.take(2).collect()
}

/// Up to two of the special tokens that the state takes.
fn specials<R: Recognizer>(
    recognizer: &R,
    state: &R::State,
    vocabulary: &Vocabulary,
) -> Result<Vec<TokenId>> {
    if !recognizer.takes_specials() {
        return Ok(Vec::new());
    }
    let taken = vocabulary.special_token_ids().filter_map(|token| {
        let taken = recognizer.advance_special(&mut state.clone(), token);
        taken.map(|taken| taken.then_some(token)).transpose()
    });
    taken.take(2).collect()
}

/// The first offset in `text` at which an allowed token could start and run past its end.
fn stable_length<R: Recognizer>(
    recognizer: &R,
    text: &[u8],
    end: &R::State,
    vocabulary: &Vocabulary,
) -> Result<usize> {
    let trie = vocabulary.trie();
    for start in text.len().saturating_sub(vocabulary.longest_token())..text.len() {
        let mut pending =
            Vec::from_iter(trie.descend(Trie::ROOT, &text[start..]).zip(Some(end.clone())));
        while let Some((node, state)) = pending.pop() {
            for (byte, child) in trie.children_in(node, &recognizer.next_bytes(&state)?) {
                let mut next = state.clone();
                if !recognizer.advance(&mut next, byte)? {
                    continue;
                }
                if !trie.values(child).is_empty() {
                    return Ok(start);
                }
                pending.push((child, next));
            }
        }
    }
    Ok(text.len())
}

/// Tokens that spell `text`, or as much of its start as the tokeniser can.
fn split(vocabulary: &Vocabulary, context: &[u8], text: &[u8]) -> Vec<TokenId> {
    let encoded = [context, &[]].into_iter().find_map(|context| encode(vocabulary, context, text));
    encoded.unwrap_or_else(|| {
        let mut rest = text;
        let longest_first = std::iter::from_fn(|| {
            let (length, token) = leading_tokens(vocabulary, rest).last()?;
            rest = &rest[length..];
            Some(token)
        });
        longest_first.collect()
    })
}

/// The tokeniser's own split of `text` after `context`, if that has a cut between the two.
fn encode(vocabulary: &Vocabulary, context: &[u8], text: &[u8]) -> Option<Vec<TokenId>> {
    let text = text.utf8_chunks().next()?.valid();
    let whole = String::from_utf8_lossy(context) + text;
    let mut tokens = vocabulary.encode(&whole)?;
    // From the end, since a tokeniser may put a space or a start token in front.
    let (mut rest, mut first) = (text.as_bytes(), tokens.len());
    while !rest.is_empty() {
        first = first.checked_sub(1)?;
        rest = rest.strip_suffix(vocabulary.text(tokens[first])?)?;
    }
    Some(tokens.split_off(first))
}
