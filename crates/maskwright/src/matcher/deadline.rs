//! Keeps an output within `max_tokens`.
//!
//! Far from the limit every token is safe, and nothing is counted. Near it, a step holds an ending
//! that fits, spelt in tokens. That ending's first token is always allowed, so no mask is empty
//! even where a recogniser's endings differ from one state to the next.

use std::sync::Arc;

use crate::base::error::{ErrorKind, Result};
use crate::recognizer::Recognizer;
use crate::recognizer::budget::Budget;
use crate::{TokenId, Vocabulary};

#[derive(Clone)]
pub(super) enum Deadline {
    Far,
    /// `ending[written..]` completes the text and leaves room for the end token.
    Near {
        ending: Arc<[TokenId]>,
        written: usize,
    },
}

impl Deadline {
    /// The deadline of a state after which `left` tokens may follow before the end token, or
    /// `None` if no ending is known to fit. `inherited` is one that is known to.
    pub fn at<R: Recognizer>(
        recognizer: &R,
        state: &R::State,
        vocabulary: &Vocabulary,
        left: usize,
        inherited: Option<Self>,
    ) -> Result<Option<Self>> {
        if recognizer.bound_after_one_token(state, vocabulary).is_some_and(|bound| bound < left) {
            return Ok(Some(Self::Far));
        }
        if inherited.is_some() {
            return Ok(inherited);
        }
        // The mask went by this, and it may count a long ending a little higher than it is.
        match recognizer.fits(state, &mut Budget::new(vocabulary, left)) {
            Ok(true) => Self::near(recognizer, state, vocabulary, left),
            Err(error) if error.kind() != ErrorKind::Limit => Err(error),
            _ => Ok(None),
        }
    }

    /// The same for the start of an output, which any known ending may justify.
    pub fn at_start<R: Recognizer>(
        recognizer: &R,
        state: &R::State,
        vocabulary: &Vocabulary,
        left: usize,
    ) -> Result<Option<Self>> {
        match recognizer.bound_after_one_token(state, vocabulary) {
            Some(bound) if bound < left => Ok(Some(Self::Far)),
            _ => Self::near(recognizer, state, vocabulary, left),
        }
    }

    fn near<R: Recognizer>(
        recognizer: &R,
        state: &R::State,
        vocabulary: &Vocabulary,
        left: usize,
    ) -> Result<Option<Self>> {
        let ending = shortest_ending(recognizer, state, vocabulary, left)?;
        Ok(ending.map(|ending| Self::Near { ending: ending.into(), written: 0 }))
    }

    pub fn ending(&self) -> &[TokenId] {
        match self {
            Self::Far => &[],
            Self::Near { ending, written } => &ending[*written..],
        }
    }

    /// The rest of the ending, if `token` is its first.
    pub fn after(&self, token: TokenId) -> Option<Self> {
        let Self::Near { ending, written } = self else { return None };
        (ending.get(*written) == Some(&token))
            .then(|| Self::Near { ending: ending.clone(), written: written + 1 })
    }
}

/// Among those of at most `room` tokens. One that takes too much work to find is not known.
pub(super) fn shortest_ending<R: Recognizer>(
    recognizer: &R,
    state: &R::State,
    vocabulary: &Vocabulary,
    room: usize,
) -> Result<Option<Vec<TokenId>>> {
    let mut budget = Budget::new(vocabulary, room);
    let mut shortest: Option<Vec<TokenId>> = None;
    let search = recognizer.endings_within(state, budget.most_bytes(), &mut |ending| {
        shortest = shortest.take().into_iter().chain(budget.spell(ending)).min_by_key(Vec::len);
        shortest.as_ref().is_some_and(Vec::is_empty)
    });
    match search {
        Err(error) if error.kind() != ErrorKind::Limit => Err(error),
        _ => Ok(shortest.filter(|tokens| tokens.len() <= room)),
    }
}
