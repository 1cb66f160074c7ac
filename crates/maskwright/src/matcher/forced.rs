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
    while text.len() < MOST_BYTES && !may_end(recognizer, &state)? {
        match &mut bytes(recognizer, &state)?[..] {
            [(byte, next)] if recognizer.whole_tokens(&state, vocabulary)?.is_empty() => {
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
    mut context: &[u8],
) -> Result<Vec<TokenId>> {
    let length_of = |token: &TokenId| vocabulary.text(*token).map_or(0, <[u8]>::len);
    let (mut tokens, mut state, mut bytes_forced) = (Vec::new(), state.clone(), 0);
    // Each round is a stretch of text, and then a whole token such as `</think>`.
    while bytes_forced < MOST_BYTES {
        let (text, mut end) = self::text(recognizer, &state, vocabulary)?;
        let spelt = split(vocabulary, context, &text);
        let is_all_spelt = spelt.iter().map(length_of).sum::<usize>() == text.len();
        let whole = only_whole_token(recognizer, &end, vocabulary)?.filter(|_| is_all_spelt);
        let Some(whole) = whole else {
            let (stable, mut length) = (stable_length(recognizer, &text, &end, vocabulary)?, 0);
            tokens.extend(spelt.into_iter().take_while(|token| {
                length += length_of(token);
                length <= stable
            }));
            break;
        };
        tokens.extend(spelt.into_iter().chain([whole]));
        let is_taken = match vocabulary.text(whole) {
            Some(text) => recognizer.advance_text(&mut end, whole, text)?,
            None => recognizer.advance_special(&mut end, whole)?,
        };
        if !is_taken {
            break;
        }
        (state, context, bytes_forced) = (end, &[], bytes_forced + text.len() + 1);
    }
    Ok(tokens)
}

fn may_end<R: Recognizer>(recognizer: &R, state: &R::State) -> Result<bool> {
    Ok(recognizer.is_complete(state)? || !recognizer.closing_tokens(state)?.is_empty())
}

/// The token that has to come next as a whole. A marker may also be spelt out, but if that is the
/// only other way on, the token is the one that the model knows.
fn only_whole_token<R: Recognizer>(
    recognizer: &R,
    state: &R::State,
    vocabulary: &Vocabulary,
) -> Result<Option<TokenId>> {
    let [token] = recognizer.whole_tokens(state, vocabulary)?[..] else { return Ok(None) };
    if may_end(recognizer, state)? {
        return Ok(None);
    }
    let mut state = state.clone();
    for (offset, &expected) in vocabulary.token_bytes(token).unwrap_or_default().iter().enumerate()
    {
        match &mut bytes(recognizer, &state)?[..] {
            [] if offset == 0 => return Ok(Some(token)),
            [(byte, next)] if *byte == expected && !may_end(recognizer, &state)? => {
                std::mem::swap(&mut state, next);
            }
            _ => return Ok(None),
        }
    }
    // A token with no name has no spelling, so any text is another way on.
    let has_name = vocabulary.token_bytes(token).is_some_and(|name| !name.is_empty());
    Ok((has_name || bytes(recognizer, &state)?.is_empty()).then_some(token))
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
