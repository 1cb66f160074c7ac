//! Finds a row of a NumPy bitmask by reading the array's own fields.
//!
//! PERF: for every buffer that it lends, NumPy allocates a description and formats the item type
//! as text. That takes longer than many a mask. Anything unusual is left to [`crate::grid`].

use std::ffi::c_int;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

/// The start of `PyArrayObject`, which is part of the ABI of NumPy 1 and 2.
#[repr(C)]
struct Array {
    object: ffi::PyObject,
    data: *mut u8,
    dimensions: c_int,
    shape: *const isize,
    strides: *const isize,
    base: *mut ffi::PyObject,
    item_type: *mut ffi::PyObject,
    flags: c_int,
}

const ALIGNED_AND_WRITABLE: c_int = 0x100 | 0x400;

/// Each built-in item type is a single object, so an address tells it.
struct NumPy {
    array_type: Py<PyAny>,
    word_types: [Py<PyAny>; 2],
}

/// `None` for a NumPy whose layout is not known.
static NUMPY: PyOnceLock<Option<NumPy>> = PyOnceLock::new();

/// The words of a row, if the mask is a plain, writable array of them and has that row.
#[inline]
pub(crate) fn find(mask: &Bound<'_, PyAny>, row: usize) -> Option<*mut [u32]> {
    let numpy = NUMPY.get(mask.py()).or_else(|| meet_numpy(mask))?.as_ref()?;
    if mask.get_type_ptr().cast() != numpy.array_type.as_ptr() {
        return None;
    }
    // SAFETY: it is exactly an `ndarray`, and the GIL keeps its fields still.
    let array = unsafe { &*mask.as_ptr().cast::<Array>() };
    // The sign bit marks a broadcast array, which warns when it is written to.
    let is_usable = array.flags >= 0
        && array.flags & ALIGNED_AND_WRITABLE == ALIGNED_AND_WRITABLE
        && numpy.word_types.iter().any(|known| known.as_ptr() == array.item_type)
        && (1..=2).contains(&array.dimensions);
    if !is_usable {
        return None;
    }
    let axes = array.dimensions as usize;
    // SAFETY: both have an entry for each dimension.
    let (shape, strides) = unsafe {
        (
            std::slice::from_raw_parts(array.shape, axes),
            std::slice::from_raw_parts(array.strides, axes),
        )
    };
    let (rows, width) = (if axes == 2 { shape[0] as usize } else { 1 }, shape[axes - 1] as usize);
    (row < rows && width > 0 && strides[axes - 1] == 4).then(|| {
        let start = array.data.wrapping_offset(row as isize * strides[0]);
        std::ptr::slice_from_raw_parts_mut(start.cast(), width)
    })
}

/// Waits for the first array, so that a program without NumPy never imports it.
#[cold]
fn meet_numpy(mask: &Bound<'_, PyAny>) -> Option<&'static Option<NumPy>> {
    let py = mask.py();
    let look_up = || -> PyResult<Option<NumPy>> {
        let numpy = py.import("numpy")?;
        let version: String = numpy.getattr("__version__")?.extract()?;
        let word_type = |name| numpy.call_method1("dtype", (name,)).map(Bound::unbind);
        let known = NumPy {
            array_type: numpy.getattr("ndarray")?.unbind(),
            word_types: [word_type("int32")?, word_type("uint32")?],
        };
        Ok((version.starts_with("1.") || version.starts_with("2.")).then_some(known))
    };
    let is_array = mask.get_type().name().is_ok_and(|name| name == "ndarray");
    is_array.then(|| NUMPY.get_or_init(py, || look_up().ok().flatten()))
}
