//! Sets of magnitudes in whole units, so that every question about them is integer arithmetic.
//!
//! The unit is a power of ten at which all bounds and steps are whole. Between two neighbouring
//! units lies an open *cell*, which no bound or step divides: a span holds all of a cell or none.

use std::ops::Range;

use super::natural::Natural;

/// The units `start..end`, each with the cell after it.
pub(super) type Window = Range<Natural>;

/// The members of one sign of a [`NumberSet`](super::NumberSet).
#[derive(Clone, Debug)]
pub(super) struct Span {
    pub low: Natural,
    pub high: Option<Natural>,
    pub step: Natural,
    pub excluded_steps: Box<[Natural]>,
    pub is_low_open: bool,
    pub is_high_open: bool,
    /// Whether it holds the cells between its ends.
    pub is_dense: bool,
    /// Whether its members must be written without a point or an exponent.
    pub is_plain: bool,
}

impl Span {
    #[inline]
    pub fn has_unit(&self, unit: &Natural) -> bool {
        let is_above_low = if self.is_low_open { *unit > self.low } else { *unit >= self.low };
        is_above_low
            && self.is_within_high(unit)
            && unit.is_multiple_of(&self.step)
            && !self.excludes(unit)
    }

    /// Whether it holds the cell after `unit`.
    #[inline]
    pub fn has_cell(&self, unit: &Natural) -> bool {
        self.is_dense && *unit >= self.low && self.high.as_ref().is_none_or(|high| unit < high)
    }

    /// The least member, rounded down to a unit.
    pub fn least_unit(&self) -> Option<Natural> {
        if self.is_dense {
            Some(self.low.clone())
        } else {
            self.first_multiple(&self.low, &self.step)
        }
    }

    /// The first unit of the window that is a member and a multiple of `step`, itself a multiple of
    /// the span's own.
    #[inline]
    pub fn first_unit_in(&self, window: &Window, step: &Natural) -> Option<Natural> {
        self.first_multiple(&window.start, step).filter(|unit| *unit < window.end)
    }

    /// The units of the window whose cells it holds.
    #[inline]
    pub fn cells_in(&self, window: &Window) -> Option<Window> {
        let start = (&window.start).max(&self.low);
        let end = self.high.as_ref().map_or(&window.end, |high| high.min(&window.end));
        (self.is_dense && start < end).then(|| start.clone()..end.clone())
    }

    #[inline]
    pub fn meets(&self, window: &Window) -> bool {
        self.cells_in(window).is_some() || self.first_unit_in(window, &self.step).is_some()
    }

    /// One past the last unit within the upper bound.
    pub fn end(&self) -> Option<Natural> {
        self.high.as_ref().map(|high| if self.is_high_open { high.clone() } else { high.next() })
    }

    #[inline]
    fn first_multiple(&self, from: &Natural, step: &Natural) -> Option<Natural> {
        // Unless one excluded step takes every multiple, the gaps that they leave are short.
        if self.excludes(step) {
            return None;
        }
        let mut unit = from.max(&self.low).round_up_to(step);
        if self.is_low_open && unit == self.low {
            unit = unit.plus(step);
        }
        while self.excludes(&unit) {
            unit = unit.plus(step);
        }
        self.is_within_high(&unit).then_some(unit)
    }

    #[inline]
    fn is_within_high(&self, unit: &Natural) -> bool {
        self.high
            .as_ref()
            .is_none_or(|high| if self.is_high_open { unit < high } else { unit <= high })
    }

    #[inline]
    fn excludes(&self, unit: &Natural) -> bool {
        self.excluded_steps.iter().any(|step| unit.is_multiple_of(step))
    }
}

/// Spans in order that do not touch, so that a large `enum` is searched by bisection.
#[derive(Clone, Debug)]
pub(super) struct Layer(Vec<Span>);

impl Layer {
    /// Deals spans into as few layers as their overlaps allow.
    pub fn arrange(mut spans: Vec<Span>) -> Vec<Self> {
        /// Looking further back would be quadratic in spans that all overlap.
        const LAYERS_TRIED: usize = 8;
        spans.sort_by(|a, b| a.low.cmp(&b.low));
        let mut layers: Vec<Self> = Vec::new();
        for span in spans {
            let has_room = |layer: &&mut Self| layer.reaching(&span.low).is_empty();
            match layers.iter_mut().rev().take(LAYERS_TRIED).find(has_room) {
                Some(layer) => layer.0.push(span),
                None => layers.push(Self(vec![span])),
            }
        }
        layers
    }

    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    /// The spans that do not end before `unit`.
    #[inline]
    pub fn reaching(&self, unit: &Natural) -> &[Span] {
        &self.0[self.0.partition_point(|span| span.high.as_ref().is_some_and(|high| high < unit))..]
    }

    /// The spans that overlap a window and admit a numeral that is, or is not, still plain.
    #[inline]
    pub fn overlapping<'a>(
        &'a self,
        window: &'a Window,
        is_plain: bool,
    ) -> impl Iterator<Item = &'a Span> {
        let spans = self.reaching(&window.start).iter().take_while(|span| span.low < window.end);
        spans.filter(move |span| is_plain || !span.is_plain)
    }
}
