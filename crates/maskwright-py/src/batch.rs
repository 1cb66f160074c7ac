//! Fills many rows of a bitmask in one call, without the GIL.

use std::num::NonZero;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use maskwright::TokenId;
use pyo3::prelude::*;

use crate::error::{OrRaise, bad_argument, in_range, token_ids};
use crate::grid::{Grid, Purpose, with_grid};
use crate::matcher::Matcher;

/// Fills one row for each matcher, without the GIL. `None` allows every token.
///
/// A slow batch is spread over at most `threads` threads, by default one for each core.
#[pyfunction]
#[pyo3(signature = (matchers, bitmask, *, rows=None, threads=None))]
pub(crate) fn fill_bitmasks(
    matchers: Vec<Option<Bound<'_, Matcher>>>,
    bitmask: &Bound<'_, PyAny>,
    rows: Option<Vec<Bound<'_, PyAny>>>,
    threads: Option<NonZero<usize>>,
) -> PyResult<()> {
    let rows = match rows {
        None => (0..matchers.len()).collect(),
        Some(rows) => rows.iter().map(|row| in_range("the row", row)).collect::<PyResult<_>>()?,
    };
    fill(&matchers, &vec![Vec::new(); matchers.len()], bitmask, rows, threads).map(drop)
}

/// Fills k + 1 consecutive rows for each draft of k tokens, and advances no matcher.
///
/// Returns how many of each draft's tokens are valid. The rows after an invalid token repeat the
/// one that refused it.
#[pyfunction]
#[pyo3(signature = (matchers, drafts, bitmask, *, threads=None))]
pub(crate) fn fill_draft_bitmasks(
    matchers: Vec<Option<Bound<'_, Matcher>>>,
    drafts: &Bound<'_, PyAny>,
    bitmask: &Bound<'_, PyAny>,
    threads: Option<NonZero<usize>>,
) -> PyResult<Vec<usize>> {
    let drafts =
        drafts.try_iter()?.map(|draft| token_ids(&draft?)).collect::<PyResult<Vec<_>>>()?;
    let rows = (0..drafts.iter().map(|draft| draft.len() + 1).sum()).collect();
    fill(&matchers, &drafts, bitmask, rows, threads)
}

/// One matcher, its draft, and a row for each place in that.
struct Job<'a> {
    matcher: Option<&'a mut maskwright::Matcher>,
    draft: &'a [TokenId],
    rows: &'a mut [&'a mut [u32]],
    /// How many of the draft's tokens are valid.
    outcome: maskwright::Result<usize>,
}

fn fill(
    matchers: &[Option<Bound<'_, Matcher>>],
    drafts: &[Vec<TokenId>],
    bitmask: &Bound<'_, PyAny>,
    rows: Vec<usize>,
    threads: Option<NonZero<usize>>,
) -> PyResult<Vec<usize>> {
    if drafts.len() != matchers.len()
        || rows.len() != drafts.iter().map(|d| d.len() + 1).sum::<usize>()
    {
        return Err(bad_argument("there must be as many rows or drafts as matchers"));
    }
    let mut borrowed = borrow_all(matchers)?;
    with_grid(bitmask, Purpose::FillMask, |grid| {
        let mut rows = distinct_rows(grid, rows)?;
        let mut unused = &mut rows[..];
        let jobs = borrowed.iter_mut().zip(drafts).map(|(matcher, draft)| Job {
            matcher: matcher.as_mut().map(|matcher| &mut matcher.0),
            draft,
            rows: unused.split_off_mut(..=draft.len()).unwrap_or_default(),
            outcome: Ok(0),
        });
        let mut jobs: Vec<Job<'_>> = jobs.collect();
        bitmask.py().detach(|| run_all(&mut jobs, threads));
        jobs.into_iter().map(|job| job.outcome.or_raise()).collect()
    })
}

/// A matcher that is listed again is forked, since each job needs its own.
fn borrow_all<'py>(
    matchers: &[Option<Bound<'py, Matcher>>],
) -> PyResult<Vec<Option<PyRefMut<'py, Matcher>>>> {
    let mut borrowed: Vec<Option<PyRefMut<'py, Matcher>>> = Vec::with_capacity(matchers.len());
    for matcher in matchers {
        let borrow = |matcher: &Bound<'py, Matcher>| {
            matcher.try_borrow_mut().or_else(|in_use| {
                let first =
                    borrowed.iter().flatten().find(|first| first.as_ptr() == matcher.as_ptr());
                let fork = Matcher(first.ok_or(in_use)?.0.fork());
                PyResult::Ok(Bound::new(matcher.py(), fork)?.borrow_mut())
            })
        };
        let next = matcher.as_ref().map(borrow).transpose()?;
        borrowed.push(next);
    }
    Ok(borrowed)
}

#[expect(clippy::mut_from_ref, reason = "a grid is lent to one borrower")]
fn distinct_rows(grid: &Grid, mut rows: Vec<usize>) -> PyResult<Vec<&mut [u32]>> {
    let words = rows.iter().map(|&row| grid.words(row)).collect::<PyResult<Vec<_>>>()?;
    rows.sort_unstable();
    if grid.rows_overlap() || rows.windows(2).any(|pair| pair[0] == pair[1]) {
        return Err(bad_argument("two of the mask's rows are the same memory"));
    }
    // SAFETY: `Grid::words` checked each row, and no two overlap.
    Ok(words.into_iter().map(|words| unsafe { &mut *words }).collect())
}

impl Job<'_> {
    fn run(&mut self) {
        let Some(matcher) = &mut self.matcher else {
            self.rows.iter_mut().for_each(|row| row.fill(u32::MAX));
            self.outcome = Ok(self.draft.len());
            return;
        };
        self.outcome = fill_along(matcher, self.draft, self.rows);
    }
}

fn fill_along(
    matcher: &mut maskwright::Matcher,
    draft: &[TokenId],
    rows: &mut [&mut [u32]],
) -> maskwright::Result<usize> {
    matcher.fill_bitmask(rows[0])?;
    let mut ahead = None;
    for (valid, &token) in draft.iter().enumerate() {
        let ahead = ahead.get_or_insert_with(|| matcher.fork());
        let (filled, rest) = rows.split_at_mut(valid + 1);
        if !ahead.accept_token(token)? {
            // These rows will be discarded, but an empty one would put NaNs through a softmax.
            rest.iter_mut().for_each(|row| row.copy_from_slice(filled[valid]));
            return Ok(valid);
        }
        ahead.fill_bitmask(rest[0])?;
    }
    Ok(draft.len())
}

/// The work that repays starting a thread.
const WORK_PER_THREAD: Duration = Duration::from_micros(250);

static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// Starts alone, and adds threads as the jobs turn out to be slow. Most batches end before one
/// could start, and a standing pool would not survive the forks that servers make.
fn run_all(jobs: &mut [Job<'_>], threads: Option<NonZero<usize>>) {
    let (count, began) = (jobs.len(), Instant::now());
    let queue = Mutex::new(jobs.iter_mut());
    let take = || queue.lock().map_or(None, |mut queue| Some((queue.next()?, queue.len())));
    let help = || std::iter::from_fn(take).for_each(|(job, _)| job.run());
    std::thread::scope(|scope| {
        let mut working = 1;
        while let Some((job, left)) = take() {
            job.run();
            let expected = began.elapsed().mul_f64(left as f64 / (count - left) as f64);
            let useful = (expected.div_duration_f64(WORK_PER_THREAD) as usize).min(left);
            while working < useful && working < threads.map_or_else(|| *CORES, NonZero::get) {
                // If no thread can be started, this one does the work.
                _ = std::thread::Builder::new().spawn_scoped(scope, help);
                working += 1;
            }
        }
    });
}
