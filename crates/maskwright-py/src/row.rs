//! Lends one row of a caller's bitmask to the engine, without a copy.

use std::ffi::CStr;
use std::mem::MaybeUninit;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::error::bad_argument;

/// Calls `write` with row `row` of a writable array of 32-bit integers, of one or two dimensions.
///
/// PERF: `PyBuffer` allocates and attaches to the interpreter again, which is a tenth of a step.
#[inline]
pub(crate) fn with_row<T>(
    array: &Bound<'_, PyAny>,
    row: usize,
    write: impl FnOnce(&mut [u32]) -> PyResult<T>,
) -> PyResult<T> {
    let mut view = MaybeUninit::<ffi::Py_buffer>::uninit();
    // SAFETY: the thread is attached, and `view` stays in place until it is released.
    if unsafe { ffi::PyObject_GetBuffer(array.as_ptr(), view.as_mut_ptr(), ffi::PyBUF_RECORDS) }
        != 0
    {
        let cause = PyErr::fetch(array.py());
        // A torch tensor has no buffer of its own, but shares its memory with this array.
        if array.hasattr("numpy")? {
            return with_row(&array.call_method0("numpy")?, row, write);
        }
        let message =
            format!("the mask must be a writable int32 array: {}", cause.value(array.py()));
        return Err(PyTypeError::new_err(message));
    }
    // SAFETY: the call above succeeded, so it filled `view`.
    let view = Lent(unsafe { view.assume_init_mut() });
    let (start, width) = locate(view.0, row)?;
    // SAFETY: `locate` checked the row's type, alignment and bounds, and the exporter keeps the
    // memory until `view` is dropped.
    write(unsafe { std::slice::from_raw_parts_mut(start, width) })
}

struct Lent<'a>(&'a mut ffi::Py_buffer);

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        // SAFETY: it was filled by `PyObject_GetBuffer`, on this attached thread.
        unsafe { ffi::PyBuffer_Release(self.0) }
    }
}

#[inline]
fn locate(view: &ffi::Py_buffer, row: usize) -> PyResult<(*mut u32, usize)> {
    // SAFETY: `PyBUF_RECORDS` asks for the format, which is a C string if it is there.
    let format = (!view.format.is_null()).then(|| unsafe { CStr::from_ptr(view.format) });
    let format = format.map_or(&b"B"[..], CStr::to_bytes);
    let native = if cfg!(target_endian = "little") { b'<' } else { b'>' };
    let code = match format {
        [code] | [b'@' | b'=', code] => *code,
        [order, code] if *order == native => *code,
        _ => 0,
    };
    if view.itemsize != 4 || !b"iIlL".contains(&code) {
        let format = format.escape_ascii();
        let message = format!("the mask must hold int32, but its buffer format is `{format}`");
        return Err(PyTypeError::new_err(message));
    }
    if !(1..=2).contains(&view.ndim) || view.shape.is_null() {
        return Err(bad_argument(format!("the mask has {} dimensions, not 1 or 2", view.ndim)));
    }
    let axes = view.ndim as usize;
    // SAFETY: the shape, and the strides unless they are null, have `ndim` entries.
    let (shape, strides) = unsafe {
        let strides =
            (!view.strides.is_null()).then(|| std::slice::from_raw_parts(view.strides, axes));
        (std::slice::from_raw_parts(view.shape, axes), strides)
    };
    let (rows, width) = (if axes == 2 { shape[0] as usize } else { 1 }, shape[axes - 1]);
    let (row_stride, word_stride) = strides.map_or((4 * width, 4), |all| (all[0], all[axes - 1]));
    if row >= rows {
        return Err(bad_argument(format!("row {row} is outside the mask's {rows} rows")));
    }
    let start = view.buf.wrapping_byte_offset(row as isize * row_stride).cast::<u32>();
    if start.is_null() || !start.is_aligned() || (word_stride != 4 && width > 1) {
        return Err(bad_argument("each row of the mask must be contiguous and aligned"));
    }
    Ok((start, width as usize))
}
