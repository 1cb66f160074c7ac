//! Sends each request to the one of llama-server's slots that has read most of its prompt.
//!
//! The server does that too, but only among idle slots. A stream that was just closed keeps its
//! slot busy for another token, so the request that resumes it would land elsewhere, and the whole
//! prompt would be read again.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use maskwright::TokenId;

#[derive(Default)]
struct Slot {
    prompt: Vec<TokenId>,
    is_taken: bool,
    /// When it was last taken, as a count of requests.
    taken_at: u64,
}

#[derive(Clone)]
pub(super) struct Slots(Arc<Mutex<Vec<Slot>>>);

/// Holds a slot for one request.
pub(super) struct Lease {
    slots: Slots,
    /// `None` if all were taken, which leaves the choice to the server.
    index: Option<usize>,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Arc::new(Mutex::new((0..count).map(|_| Slot::default()).collect())))
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Slot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn take(&self, prompt: &[TokenId]) -> Lease {
        let mut slots = self.lock();
        let now = slots.iter().map(|slot| slot.taken_at).max().unwrap_or(0) + 1;
        let merit = |slot: &Slot| {
            let shared = slot.prompt.iter().zip(prompt).take_while(|(old, new)| old == new).count();
            (shared, std::cmp::Reverse(slot.taken_at))
        };
        let free = slots.iter_mut().enumerate().filter(|(_, slot)| !slot.is_taken);
        let index = free.max_by_key(|(_, slot)| merit(slot)).map(|(index, slot)| {
            *slot = Slot { prompt: prompt.to_vec(), is_taken: true, taken_at: now };
            index
        });
        Lease { slots: self.clone(), index }
    }
}

impl Lease {
    /// The value of a request's `id_slot`.
    pub fn id(&self) -> i64 {
        self.index.map_or(-1, |index| index as i64)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(index) = self.index {
            self.slots.lock()[index].is_taken = false;
        }
    }
}
