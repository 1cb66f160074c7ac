//! Overwrites the logits of masked tokens. It sees floats as integers of the same width, so one
//! loop serves every float type.

use pyo3::prelude::*;

use crate::error::{bad_argument, in_range};
use crate::grid::{Purpose, with_grid};

/// One row of logits with its row of the mask. Both are reached through pointers alone, since a
/// caller could pass arrays that overlap.
struct Row {
    logits: *mut u8,
    width: usize,
    stride: isize,
    words: *const [u32],
}

// SAFETY: both arrays stay lent until the call that made the row returns.
unsafe impl Sync for Row {}

#[pyfunction]
pub(crate) fn overwrite_masked(
    logits: &Bound<'_, PyAny>,
    bitmask: &Bound<'_, PyAny>,
    value: i64,
    rows: Option<Vec<Bound<'_, PyAny>>>,
) -> PyResult<()> {
    let py = logits.py();
    with_grid(logits, Purpose::EditLogits, |logits| {
        with_grid(bitmask, Purpose::ReadMask, |mask| {
            let (width, stride) = (logits.width, logits.item_stride);
            let row =
                |row| Ok(Row { logits: logits.row(row)?, width, stride, words: mask.words(row)? });
            let rows: Vec<Row> = match rows {
                None => (0..logits.rows).map(row).collect::<PyResult<_>>(),
                Some(rows) => rows.iter().map(|index| row(in_range("the row", index)?)).collect(),
            }?;
            match logits.item_size {
                2 => py.detach(|| rows.iter().for_each(|row| row.overwrite(value as i16))),
                4 => py.detach(|| rows.iter().for_each(|row| row.overwrite(value as i32))),
                8 => py.detach(|| rows.iter().for_each(|row| row.overwrite(value))),
                size => return Err(bad_argument(format!("a logit cannot have {size} bytes"))),
            }
            Ok(())
        })
    })
}

impl Row {
    /// `T` has the size of one logit.
    fn overwrite<T: Copy>(&self, value: T) {
        let is_dense = self.stride == size_of::<T>() as isize;
        for (index, first) in (0..self.width).step_by(32).enumerate() {
            // SAFETY: the index is within the mask's row, which `Grid::words` checked.
            let read = || unsafe { self.words.cast::<u32>().add(index).read() };
            let allowed = if index < self.words.len() { read() } else { 0 };
            let count = (self.width - first).min(32);
            let at = |bit| self.logits.wrapping_offset((first + bit) as isize * self.stride);
            // PERF: nearly every word of a real mask is all zeros, or all ones but for a few.
            if allowed == 0 && count == 32 && is_dense {
                // SAFETY: these 32 logits are within the row, and next to each other.
                unsafe { at(0).cast::<[T; 32]>().write_unaligned([value; 32]) };
                continue;
            }
            let mut refused = !allowed & (u32::MAX >> (32 - count));
            while refused != 0 {
                // SAFETY: the bit is below `count`, so its logit is within the row.
                unsafe { at(refused.trailing_zeros() as usize).cast::<T>().write_unaligned(value) };
                refused &= refused - 1;
            }
        }
    }
}
