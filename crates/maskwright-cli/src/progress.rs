//! Shows on standard error how far a long job is: as a bar or, in a log file, as a line now and then.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::report::say;

const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// It is cleared when it is dropped.
pub struct Bar {
    bar: ProgressBar,
    unit: &'static str,
    logged: Instant,
}

impl Bar {
    pub fn new(unit: &'static str) -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {wide_bar} {pos}/{len} {msg}, {elapsed}");
        let bar = ProgressBar::no_length()
            .with_style(style.unwrap_or(ProgressStyle::default_bar()))
            .with_message(unit)
            .with_finish(ProgressFinish::AndClear);
        Self { bar, unit, logged: Instant::now() }
    }

    pub fn show(&mut self, done: usize, total: usize) {
        self.bar.set_length(total as u64);
        self.bar.set_position(done as u64);
        if self.bar.is_hidden() && self.logged.elapsed() > LOG_INTERVAL {
            say(format_args!("{done} of {total} {}", self.unit));
            self.logged = Instant::now();
        }
    }

    /// Takes the bar away while something else is printed.
    pub fn aside<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}
