//! A model that remembers its logits, so that thousands of fresh decoders can share a small
//! language. It counts the rows that they ask for, which is what they would have cost.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use maskwright::{TokenId, Vocabulary};

use crate::run::checked_forward;
use crate::{LanguageModel, Query, Result, Sequence, Upstream};

/// The most logits kept, which is about a thousand rows of a small model's.
const MAX_LOGITS: usize = 48 << 20;

type Rows = HashMap<Vec<TokenId>, (Sequence, Vec<f32>)>;

pub(super) struct Memo<'a> {
    model: &'a dyn LanguageModel,
    known: Mutex<Rows>,
    rows: AtomicUsize,
}

impl<'a> Memo<'a> {
    pub fn new(model: &'a dyn LanguageModel) -> Self {
        Self { model, known: Mutex::default(), rows: AtomicUsize::new(0) }
    }

    /// The rows asked for since the last call.
    pub fn take_rows(&self) -> usize {
        self.rows.swap(0, Ordering::Relaxed)
    }
}

impl LanguageModel for Memo<'_> {
    fn vocabulary(&self) -> &Vocabulary {
        self.model.vocabulary()
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
        self.rows.fetch_add(batch.iter().map(Query::rows).sum(), Ordering::Relaxed);
        if batch.iter().any(|query| query.rows() != 1) {
            return self.model.forward(batch);
        }
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let unknown = batch.iter_mut().filter(|query| !known.contains_key(query.tokens()));
        let mut unknown: Vec<_> = unknown.map(|query| query.sequence().clone()).collect();
        let mut queries: Vec<_> = unknown.iter_mut().map(|sequence| sequence.query(1)).collect();
        let fresh = if queries.is_empty() {
            Vec::new()
        } else {
            checked_forward(self.model, &mut queries)?.iter().map(|row| row.to_vec()).collect()
        };
        let fresh: Rows =
            unknown.into_iter().zip(fresh).map(|row| (row.0.tokens().to_vec(), row)).collect();
        let answer = |query: &mut Query<'_>| {
            let (sequence, logits) =
                known.get(query.tokens()).unwrap_or_else(|| &fresh[query.tokens()]);
            *query.sequence() = sequence.clone();
            logits.clone()
        };
        let rows = batch.iter_mut().map(answer).collect();
        if known.len() * self.vocabulary().size() < MAX_LOGITS {
            known.extend(fresh);
        }
        Ok(rows)
    }

    fn context_length(&self) -> Option<usize> {
        self.model.context_length()
    }

    fn upstream(&self) -> Option<&dyn Upstream> {
        self.model.upstream()
    }
}
