//! `mw_options`. Options are set by name, so adding one does not change the ABI.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use maskwright::{Dialect, ExtraKeys, JsonSchemaOptions, KeyOrder, Whitespace};

use crate::boundary::{create, destroy, given, text};
use crate::status::{Result, bad_argument, guard, mw_status};

/// How JSON Schemas are compiled.
pub struct mw_options(pub(crate) JsonSchemaOptions);

/// Makes the default options.
#[unsafe(no_mangle)]
pub extern "C" fn mw_options_new(out: Option<&mut MaybeUninit<*mut mw_options>>) -> mw_status {
    create(out, || Ok(mw_options(JsonSchemaOptions::default())))
}

/// Sets an option, given as two NUL-terminated strings. The first value is the default.
///
/// - `whitespace`: `bounded`, `any`, `compact`
/// - `key_order`: `schema`, `any`
/// - `extra_keys`: `schema`, `forbid`
/// - `assert_formats`: `true`, `false`
/// - `lenient`: `false`, `true`
/// - `max_whitespace`, `max_digits`: `64`, or another number
/// - `dialect`, of a schema without `$schema`: `2020-12`, `2019-09`, `draft7`, `draft6`, `draft4`,
///   `openapi-3.0`
/// - `base_uri`: none, or the schema's own URI
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_options_set(
    options: Option<&mut mw_options>,
    name: *const c_char,
    value: *const c_char,
) -> mw_status {
    guard(|| {
        // SAFETY: the header's rules.
        let (name, value) = unsafe { (terminated("name", name)?, terminated("value", value)?) };
        let options = given("options", options)?;
        let old = options.0.clone();
        options.0 = match (name, value, value.parse::<usize>()) {
            ("whitespace", "bounded", _) => old.whitespace(Whitespace::Bounded),
            ("whitespace", "any", _) => old.whitespace(Whitespace::Any),
            ("whitespace", "compact", _) => old.whitespace(Whitespace::Compact),
            ("key_order", "schema", _) => old.key_order(KeyOrder::Schema),
            ("key_order", "any", _) => old.key_order(KeyOrder::Any),
            ("extra_keys", "schema", _) => old.extra_keys(ExtraKeys::Schema),
            ("extra_keys", "forbid", _) => old.extra_keys(ExtraKeys::Forbid),
            ("assert_formats", "true" | "false", _) => old.assert_formats(value == "true"),
            ("lenient", "true" | "false", _) => old.lenient(value == "true"),
            ("dialect", "draft4", _) => old.dialect(Dialect::Draft4),
            ("dialect", "draft6", _) => old.dialect(Dialect::Draft6),
            ("dialect", "draft7", _) => old.dialect(Dialect::Draft7),
            ("dialect", "2019-09", _) => old.dialect(Dialect::Draft2019),
            ("dialect", "2020-12", _) => old.dialect(Dialect::Draft2020),
            ("dialect", "openapi-3.0", _) => old.dialect(Dialect::OpenApi30),
            ("base_uri", ..) => old.base_uri(value),
            ("max_whitespace", _, Ok(bytes)) => old.max_whitespace(bytes),
            ("max_digits", _, Ok(digits)) => old.max_digits(digits),
            _ => return Err(bad_argument(format!("`{name}` = `{value}` is not an option"))),
        };
        Ok(())
    })
}

/// Supplies the schema that `$ref` may name by the NUL-terminated `uri`. Nothing is ever fetched.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_options_add_resource(
    options: Option<&mut mw_options>,
    uri: *const c_char,
    schema: *const c_char,
    length: usize,
) -> mw_status {
    guard(|| {
        // SAFETY: the header's rules.
        let (uri, schema) = unsafe { (terminated("uri", uri)?, text("schema", schema, length)?) };
        let options = given("options", options)?;
        options.0 = std::mem::take(&mut options.0).resource(uri, schema);
        Ok(())
    })
}

/// Frees options.
#[unsafe(no_mangle)]
pub extern "C" fn mw_options_free(options: Option<Box<mw_options>>) {
    destroy(options);
}

unsafe fn terminated<'a>(name: &str, start: *const c_char) -> Result<&'a str> {
    given(name, (!start.is_null()).then_some(()))?;
    // SAFETY: it is not null, so it is a C string.
    unsafe { text(name, start, CStr::from_ptr(start).count_bytes()) }
}
