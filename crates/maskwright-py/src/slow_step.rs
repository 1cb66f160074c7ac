//! Lets other Python threads run during a slow step.
//!
//! Handing the GIL over costs as much as a quick step, and getting it back from a busy thread takes
//! milliseconds. So a step starts with it, and gives it up only when the engine announces slow work.

use std::cell::Cell;

use pyo3::ffi;
use pyo3::prelude::*;

#[derive(Clone, Copy)]
enum Gil {
    /// The thread is not in [`run`], so the GIL is not ours to release.
    Unknown,
    Held,
    Released(*mut ffi::PyThreadState),
}

thread_local! {
    static GIL: Cell<Gil> = const { Cell::new(Gil::Unknown) };
}

/// The hook that the engine calls.
pub(crate) fn release_gil() {
    if let Gil::Held = GIL.get() {
        // SAFETY: `run` has the GIL, and its step touches nothing of Python's.
        GIL.set(Gil::Released(unsafe { ffi::PyEval_SaveThread() }));
    }
}

/// Runs a step, which must not call into Python. `Send` keeps Python's objects out of it.
#[inline]
pub(crate) fn run<T>(_py: Python<'_>, step: impl FnOnce() -> T + Send) -> T {
    GIL.with(|gil| {
        gil.set(Gil::Held);
        let _also_after_a_panic = Reacquire(gil);
        step()
    })
}

struct Reacquire<'a>(&'a Cell<Gil>);

impl Drop for Reacquire<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Gil::Released(thread) = self.0.replace(Gil::Unknown) {
            // SAFETY: this thread saved the state, and has not restored it.
            unsafe { ffi::PyEval_RestoreThread(thread) };
        }
    }
}
