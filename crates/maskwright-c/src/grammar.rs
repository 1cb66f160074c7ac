//! `mw_grammar`.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use maskwright::{Grammar, JsonSchemaOptions};

use crate::boundary::{create, destroy, slice, text};
use crate::options::mw_options;
use crate::status::{c_string, mw_status};

/// The texts that an output may be. It knows no vocabulary.
pub struct mw_grammar {
    pub(crate) grammar: Grammar,
    warnings: Vec<CString>,
}

impl From<Grammar> for mw_grammar {
    fn from(grammar: Grammar) -> Self {
        let warnings = grammar.warnings().iter().map(|warning| c_string(&warning.to_string()));
        Self { warnings: warnings.collect(), grammar }
    }
}

/// UTF-8 text.
#[repr(C)]
pub struct mw_text {
    pub start: *const c_char,
    pub length: usize,
}

unsafe fn compile(
    source: *const c_char,
    length: usize,
    options: Option<&mw_options>,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
    front_end: fn(&str, &JsonSchemaOptions) -> maskwright::Result<Grammar>,
) -> mw_status {
    create(out, || {
        // SAFETY: the header's rules.
        let source = unsafe { text("source", source, length) }?;
        let defaults = JsonSchemaOptions::default();
        Ok(front_end(source, options.map_or(&defaults, |options| &options.0))?.into())
    })
}

/// Compiles a JSON Schema. Null options are the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_json_schema(
    source: *const c_char,
    length: usize,
    options: Option<&mw_options>,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { compile(source, length, options, out, Grammar::json_schema) }
}

/// Compiles a structural tag, given as JSON. The options are for the schemas in it, and may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_structural_tag(
    source: *const c_char,
    length: usize,
    options: Option<&mw_options>,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { compile(source, length, options, out, Grammar::structural_tag) }
}

/// Compiles a regex that must match the whole output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_regex(
    source: *const c_char,
    length: usize,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { compile(source, length, None, out, |source, _| Grammar::regex(source)) }
}

/// Compiles a grammar in llama.cpp's GBNF.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_gbnf(
    source: *const c_char,
    length: usize,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { compile(source, length, None, out, |source, _| Grammar::gbnf(source)) }
}

/// Compiles a Lark grammar.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_lark(
    source: *const c_char,
    length: usize,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { compile(source, length, None, out, |source, _| Grammar::lark(source)) }
}

/// Makes the grammar of exactly these texts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_choice(
    texts: *const mw_text,
    count: usize,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    create(out, || {
        // SAFETY: the header's rules.
        let texts = unsafe { slice("texts", texts, count) }?;
        // SAFETY: the header's rules.
        let texts = texts.iter().map(|item| unsafe { text("a choice", item.start, item.length) });
        Ok(Grammar::choice(texts.collect::<Result<Vec<_>, _>>()?)?.into())
    })
}

/// Something in the source that was ignored or dropped, or null once `index` is past the last.
/// The text lives as long as the grammar.
#[unsafe(no_mangle)]
pub extern "C" fn mw_grammar_warning(grammar: Option<&mw_grammar>, index: usize) -> *const c_char {
    let warning = grammar.and_then(|grammar| grammar.warnings.get(index));
    warning.map_or(std::ptr::null(), |warning| warning.as_ptr())
}

/// Frees a grammar.
#[unsafe(no_mangle)]
pub extern "C" fn mw_grammar_free(grammar: Option<Box<mw_grammar>>) {
    destroy(grammar);
}
