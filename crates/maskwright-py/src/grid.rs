//! Lends a caller's array of one or two dimensions to the engine, without a copy.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::error::bad_argument;

/// Where the items of an array of integers lie. It is valid during the call that it is given to.
pub(crate) struct Grid {
    name: &'static str,
    start: *mut u8,
    pub rows: usize,
    pub width: usize,
    pub item_size: usize,
    pub item_stride: isize,
    row_stride: isize,
}

/// What an array is lent for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    FillMask,
    ReadMask,
    EditLogits,
}

impl Purpose {
    fn name(self) -> &'static str {
        if self == Self::EditLogits { "the logits" } else { "the mask" }
    }

    fn flags(self) -> c_int {
        if self == Self::ReadMask { ffi::PyBUF_RECORDS_RO } else { ffi::PyBUF_RECORDS }
    }
}

/// PERF: `PyBuffer` allocates and attaches to the interpreter again, which is a tenth of a step.
#[inline]
pub(crate) fn with_grid<T>(
    array: &Bound<'_, PyAny>,
    purpose: Purpose,
    borrower: impl FnOnce(&Grid) -> PyResult<T>,
) -> PyResult<T> {
    let mut view = MaybeUninit::<ffi::Py_buffer>::uninit();
    // SAFETY: the thread is attached, and `view` stays in place until it is released.
    let lend = |array: &Bound<'_, PyAny>, view| unsafe {
        ffi::PyObject_GetBuffer(array.as_ptr(), view, purpose.flags()) == 0
    };
    if !lend(array, view.as_mut_ptr()) {
        let array = shared_array(array, purpose)?;
        if !lend(&array, view.as_mut_ptr()) {
            return Err(PyErr::fetch(array.py()));
        }
    }
    // SAFETY: a call above succeeded, so it filled `view`.
    let view = Lent(unsafe { view.assume_init_mut() });
    borrower(&Grid::new(view.0, purpose)?)
}

/// A torch tensor has no buffer of its own, but shares its memory with this array.
#[cold]
fn shared_array<'py>(tensor: &Bound<'py, PyAny>, purpose: Purpose) -> PyResult<Bound<'py, PyAny>> {
    let cause = PyErr::fetch(tensor.py());
    if tensor.hasattr("numpy")? {
        return tensor.call_method0("numpy");
    }
    let wanted = if purpose == Purpose::ReadMask { "an array" } else { "a writable array" };
    let (name, cause) = (purpose.name(), cause.value(tensor.py()));
    Err(PyTypeError::new_err(format!("{name} must be {wanted}: {cause}")))
}

struct Lent<'a>(&'a mut ffi::Py_buffer);

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        // SAFETY: it was filled by `PyObject_GetBuffer`, on this attached thread.
        unsafe { ffi::PyBuffer_Release(self.0) }
    }
}

impl Grid {
    #[inline]
    fn new(view: &ffi::Py_buffer, purpose: Purpose) -> PyResult<Self> {
        let (name, is_mask) = (purpose.name(), purpose != Purpose::EditLogits);
        // SAFETY: the flags ask for the format, which is a C string if it is there.
        let format = (!view.format.is_null()).then(|| unsafe { CStr::from_ptr(view.format) });
        let format = format.map_or(&b"B"[..], CStr::to_bytes);
        let native = if cfg!(target_endian = "little") { b'<' } else { b'>' };
        let code = match format {
            [code] | [b'@' | b'=', code] => *code,
            [order, code] if *order == native => *code,
            _ => 0,
        };
        if !b"iIlLhq".contains(&code) || (is_mask && view.itemsize != 4) {
            let format = format.escape_ascii();
            let message = format!("{name} must hold int32, but its buffer format is `{format}`");
            return Err(PyTypeError::new_err(message));
        }
        if !(1..=2).contains(&view.ndim) || view.shape.is_null() {
            let message = format!("{name} must have 1 or 2 dimensions, not {}", view.ndim);
            return Err(bad_argument(message));
        }
        let (axes, size) = (view.ndim as usize, view.itemsize);
        // SAFETY: the shape, and the strides unless they are null, have `ndim` entries.
        let (shape, strides) = unsafe {
            let strides =
                (!view.strides.is_null()).then(|| std::slice::from_raw_parts(view.strides, axes));
            (std::slice::from_raw_parts(view.shape, axes), strides)
        };
        let (rows, width) = (if axes == 2 { shape[0] as usize } else { 1 }, shape[axes - 1]);
        let (row_stride, item_stride) =
            strides.map_or((size * width, size), |all| (all[0], all[axes - 1]));
        let (start, width, item_size) = (view.buf.cast(), width as usize, size as usize);
        Ok(Self { name, start, rows, width, item_size, item_stride, row_stride })
    }

    /// The first item of a row.
    #[inline]
    pub fn row(&self, row: usize) -> PyResult<*mut u8> {
        if row >= self.rows {
            let Self { rows, name, .. } = self;
            return Err(bad_argument(format!("row {row} is outside the {rows} rows of {name}")));
        }
        Ok(self.start.wrapping_offset(row as isize * self.row_stride))
    }

    /// A row of a mask. It is in bounds, aligned and not null.
    #[inline]
    pub fn words(&self, row: usize) -> PyResult<*mut [u32]> {
        let start = self.row(row)?.cast::<u32>();
        if start.is_null() || !start.is_aligned() || (self.item_stride != 4 && self.width > 1) {
            return Err(bad_argument("each row of the mask must be contiguous and aligned"));
        }
        Ok(std::ptr::slice_from_raw_parts_mut(start, self.width))
    }

    pub fn rows_overlap(&self) -> bool {
        self.rows > 1 && self.row_stride.unsigned_abs() < self.width * self.item_size
    }
}
