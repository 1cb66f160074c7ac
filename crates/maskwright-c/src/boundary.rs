//! C's pointers as references and slices, and the handing over of objects.
//!
//! Each function needs its pointer to be null or valid, as the header asks.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::status::{Result, bad_argument, guard, mw_status};

pub(crate) fn given<T>(name: &str, argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| bad_argument(format!("`{name}` is null")))
}

pub(crate) unsafe fn slice<'a, T>(name: &str, start: *const T, length: usize) -> Result<&'a [T]> {
    if length == 0 {
        return Ok(&[]);
    }
    given(name, (!start.is_null()).then_some(()))?;
    // SAFETY: it is not null, so it is valid for `length` items.
    Ok(unsafe { std::slice::from_raw_parts(start, length) })
}

/// Fills the buffer with zeros first, since C may pass one that is not initialised.
pub(crate) unsafe fn zeroed<'a>(
    name: &str,
    start: *mut u32,
    length: usize,
) -> Result<&'a mut [u32]> {
    if length == 0 {
        return Ok(&mut []);
    }
    given(name, (!start.is_null()).then_some(()))?;
    // SAFETY: it is not null, so it is valid for writing `length` words.
    unsafe {
        start.write_bytes(0, length);
        Ok(std::slice::from_raw_parts_mut(start, length))
    }
}

pub(crate) unsafe fn text<'a>(name: &str, start: *const c_char, length: usize) -> Result<&'a str> {
    // SAFETY: the caller's promise is the same.
    let bytes = unsafe { slice(name, start.cast::<u8>(), length) }?;
    str::from_utf8(bytes).map_err(|error| bad_argument(format!("`{name}` is not UTF-8: {error}")))
}

pub(crate) unsafe fn terminated<'a>(name: &str, start: *const c_char) -> Result<&'a str> {
    given(name, (!start.is_null()).then_some(()))?;
    // SAFETY: it is not null, so it is a C string.
    unsafe { text(name, start, CStr::from_ptr(start).count_bytes()) }
}

/// Leaves the object in `out`, or null if it cannot be made.
pub(crate) fn create<T>(
    out: Option<&mut MaybeUninit<*mut T>>,
    make: impl FnOnce() -> Result<T>,
) -> mw_status {
    guard(|| {
        let out = given("out", out)?.write(std::ptr::null_mut());
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

pub(crate) fn destroy<T>(object: Option<Box<T>>) {
    guard(|| {
        drop(object);
        Ok(())
    });
}
