//! The prefixes of a unique array's items that can only become repeats.
//!
//! With integers from 1 to 20, after `[2,20` the prefix `2` is exhausted, and so is `20`. A prefix
//! can only become so when one of its own completions is added. So each item is checked once, and
//! a mask is the ordinary one for its values, less the tokens that end on an exhausted prefix.

use std::sync::{Arc, OnceLock};

use rpds::{ListSync, RedBlackTreeMapSync};

use super::Value;
use crate::base::error::Result;
use crate::base::work::count_operation;
use crate::recognizer::json::read::{Bytes, Container, Frame, Mode, Reader, State};
use crate::recognizer::json::rules::Repeats;
use crate::recognizer::json::spelling::canonical;

#[derive(Clone, Default)]
pub(crate) struct ExhaustedPrefixes {
    /// For each item that has an exhausted prefix: its spelling without any closing quote, and the
    /// length of the shortest such prefix.
    lengths: RedBlackTreeMapSync<Bytes, usize>,
    shortest: Option<usize>,
}

/// Masks ask for the prefixes, so an output that needs no mask never pays for them.
#[derive(Default)]
pub(super) struct ExhaustedMemo {
    /// As of the last time that they were asked for, and the items since.
    before: ExhaustedPrefixes,
    unchecked: ListSync<Value>,
    now: OnceLock<ExhaustedPrefixes>,
}

impl ExhaustedMemo {
    pub fn with(&self, item: &Value) -> Self {
        let (before, mut unchecked) = match self.now.get() {
            Some(now) => (now.clone(), ListSync::new_sync()),
            None => (self.before.clone(), self.unchecked.clone()),
        };
        if matches!(item, Value::Number(_) | Value::String(_)) {
            unchecked.push_front_mut(item.clone());
        }
        Self { before, unchecked, now: OnceLock::new() }
    }
}

impl ExhaustedPrefixes {
    /// For the current item of `frame`. `None` unless it is a unique array whose items all come
    /// from one set, and which is not itself being compared with anything.
    pub fn of<'a>(reader: &Reader, frame: &'a Arc<Frame>) -> Result<Option<&'a Self>> {
        let (Container::Array, [only], Some(record)) =
            (frame.container, &frame.candidates[..], &frame.record)
        else {
            return Ok(None);
        };
        let rule = reader.rules.array(only.rule);
        let is_simple = rule.repeats == Repeats::Forbidden
            && matches!(&rule.positions[..], [cases] if cases.len() == 1)
            && !record.container_may_repeat();
        let Some(earlier) = record.earlier_items().filter(|_| is_simple) else { return Ok(None) };
        let memo = &earlier.exhausted;
        if memo.now.get().is_none() {
            let mut prefixes = memo.before.clone();
            let start = State::new(frame.clone(), Mode::BeforeValue);
            memo.unchecked.iter().try_for_each(|item| prefixes.check(reader, &start, item))?;
            _ = memo.now.set(prefixes);
        }
        Ok(memo.now.get())
    }

    fn check(&mut self, reader: &Reader, start: &State, item: &Value) -> Result<()> {
        let spelling = match item {
            Value::Number(number) => number.to_string().into_bytes(),
            Value::String(text) => [b"\"", &*canonical(text)].concat(),
            _ => return Ok(()),
        };
        // From the longest prefix down, since the first that is live shows that the rest are.
        let mut longest_live = spelling.len();
        while longest_live > 0
            && !reader.advance_all(&mut start.clone(), &spelling[..longest_live])?
        {
            longest_live -= 1;
        }
        if longest_live < spelling.len() {
            let length = longest_live + 1;
            self.lengths.insert_mut(spelling.into(), length);
            self.shortest = Some(self.shortest.map_or(length, |known| known.min(length)));
        }
        Ok(())
    }

    /// Whether one has so many bytes, or fewer.
    pub fn any_within(&self, bytes: usize) -> bool {
        self.shortest.is_some_and(|shortest| shortest <= bytes)
    }

    /// For each item that starts with `written`, the rest of its spelling, and how many bytes of
    /// that it takes to reach an exhausted prefix.
    pub fn after<'a>(&'a self, written: &'a [u8]) -> impl Iterator<Item = (&'a [u8], usize)> {
        use std::ops::Bound::{Included, Unbounded};
        let from_written = self.lengths.range::<[u8], _>((Included(written), Unbounded));
        from_written.map_while(move |(spelling, shortest)| {
            count_operation();
            Some((spelling.strip_prefix(written)?, shortest.saturating_sub(written.len())))
        })
    }
}
