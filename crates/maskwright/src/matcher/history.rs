//! A stack that clones share, so that a fork costs the same at any length.

use std::sync::Arc;

pub(super) struct History<T>(Option<Arc<Link<T>>>);

struct Link<T> {
    value: T,
    earlier: History<T>,
}

impl<T> History<T> {
    pub const EMPTY: Self = Self(None);

    #[inline]
    pub fn push(&mut self, value: T) {
        self.0 = Some(Arc::new(Link { value, earlier: Self(self.0.take()) }));
    }

    /// The values, the newest first.
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let links = std::iter::successors(self.0.as_ref(), |link| link.earlier.0.as_ref());
        links.map(|link| &link.value)
    }

    /// Removes the last `count` values and gives the earliest of them, if there are so many.
    pub fn pop(&mut self, count: usize) -> Option<T>
    where
        T: Clone,
    {
        let mut links = std::iter::successors(self.0.as_ref(), |link| link.earlier.0.as_ref());
        let link = links.nth(count.checked_sub(1)?)?.clone();
        *self = link.earlier.clone();
        Some(link.value.clone())
    }
}

impl<T> Clone for History<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

// A derived drop would recurse once for each token.
impl<T> Drop for History<T> {
    fn drop(&mut self) {
        while let Some(mut link) = self.0.take().and_then(Arc::into_inner) {
            self.0 = link.earlier.0.take();
        }
    }
}
