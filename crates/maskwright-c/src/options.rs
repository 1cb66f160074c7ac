//! `mw_options`. Options are set by name, so adding one does not change the ABI.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use maskwright::Options;

use crate::boundary::{create, destroy, given, terminated, text};
use crate::status::{guard, mw_status};

/// The options and limits of a grammar.
pub struct mw_options(pub(crate) Options);

impl mw_options {
    /// Null options are the defaults.
    pub(crate) fn or_default(options: Option<&Self>) -> Options {
        options.map(|options| options.0.clone()).unwrap_or_default()
    }
}

/// Makes the default options.
#[unsafe(no_mangle)]
pub extern "C" fn mw_options_new(out: Option<&mut MaybeUninit<*mut mw_options>>) -> mw_status {
    create(out, || Ok(mw_options(Options::default())))
}

/// Sets an option or a limit from two NUL-terminated strings, such as `whitespace` and `compact`,
/// `lenient` and `true`, or `compile_work` and `20000000`. The names are those of
/// `docs/json-schema.md` and `docs/limits.md`. After an error nothing has changed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_options_set(
    options: Option<&mut mw_options>,
    name: *const c_char,
    value: *const c_char,
) -> mw_status {
    guard(|| {
        // SAFETY: the header's rules.
        let (name, value) = unsafe { (terminated("name", name)?, terminated("value", value)?) };
        Ok(given("options", options)?.0.set(name, value)?)
    })
}

/// Supplies the schema that `$ref` may name by the NUL-terminated `uri`, or the grammar that Lark's
/// `%import` may. Nothing is ever fetched.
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
        given("options", options)?.0.add_resource(uri, schema);
        Ok(())
    })
}

/// Frees options.
#[unsafe(no_mangle)]
pub extern "C" fn mw_options_free(options: Option<Box<mw_options>>) {
    destroy(options);
}
