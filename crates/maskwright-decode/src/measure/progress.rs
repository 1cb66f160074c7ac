//! How a long measurement tells its caller where it is, and is told to stop.

use std::ops::ControlFlow;

use crate::{Error, ErrorKind, Result};

/// What a listener is shown before each pass of the model, and for each finished item.
///
/// A listener that breaks ends the measurement with [`ErrorKind::Cancelled`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Progress<'a, Item> {
    /// The items finished so far.
    pub done: usize,
    /// The items in all.
    pub total: usize,
    /// The item that has just finished, if one has.
    pub item: Option<&'a Item>,
}

/// Called before each pass of the model. An error stops the work.
pub(super) type Pulse<'a> = &'a mut dyn FnMut() -> Result<()>;

pub(super) type Listener<'a, Item> = &'a mut dyn FnMut(Progress<'_, Item>) -> ControlFlow<()>;

/// A listener, and the count that it is shown.
pub(super) struct Tracker<'a, Item> {
    pub done: usize,
    pub total: usize,
    pub listener: Listener<'a, Item>,
}

impl<Item> Tracker<'_, Item> {
    pub fn pulse(&mut self) -> Result<()> {
        self.tell(None)
    }

    pub fn finished(&mut self, item: &Item) -> Result<()> {
        self.done += 1;
        self.tell(Some(item))
    }

    fn tell(&mut self, item: Option<&Item>) -> Result<()> {
        match (self.listener)(Progress { done: self.done, total: self.total, item }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => {
                Err(Error::new(ErrorKind::Cancelled, "the measurement was cancelled"))
            }
        }
    }
}
