//! `mw_grammar`.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use maskwright::{Constraint, Grammar, LarkDialect, Source};

use crate::boundary::{create, destroy, slice, terminated, text};
use crate::options::mw_options;
use crate::status::{bad_argument, c_string, mw_status};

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

impl From<&str> for mw_text {
    fn from(text: &str) -> Self {
        Self { start: text.as_ptr().cast(), length: text.len() }
    }
}

/// Compiles a constraint of any kind under any options and limits. Null options are the defaults.
///
/// `kind` is NUL-terminated: `json_schema`, `regex`, `gbnf`, `lark`, `gbnf_or_lark` or
/// `structural_tag`, which each take one text, or `choice`, which takes any number. `gbnf_or_lark`
/// is for an API that takes both in one field, and reads Lark as llguidance does by default.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_new(
    kind: *const c_char,
    texts: *const mw_text,
    count: usize,
    options: Option<&mw_options>,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    create(out, || {
        // SAFETY: the header's rules.
        let (kind, texts) = unsafe { (terminated("kind", kind)?, slice("texts", texts, count)?) };
        // SAFETY: the header's rules.
        let texts = texts.iter().map(|item| unsafe { text("source", item.start, item.length) });
        let texts = texts.map(|text| text.map(str::to_owned)).collect::<Result<Vec<_>, _>>()?;
        let mut options = mw_options::or_default(options);
        if kind == "gbnf_or_lark" {
            options.default_lark_dialect(LarkDialect::Llguidance);
        }
        let source = if kind == "choice" {
            Source::Choice(texts)
        } else {
            let wrong_count = |_| bad_argument(format!("`{kind}` takes one text, not {count}"));
            let [text]: [String; 1] = texts.try_into().map_err(wrong_count)?;
            match kind {
                "json_schema" => Source::JsonSchema(text),
                "regex" => Source::Regex(text),
                "gbnf" => Source::Gbnf(text),
                "lark" => Source::Lark(text),
                "gbnf_or_lark" => Source::grammar(text),
                "structural_tag" => Source::StructuralTag(text),
                _ => return Err(bad_argument(format!("`{kind}` is not a kind of grammar"))),
            }
        };
        Ok(Constraint { source, options }.compile()?.into())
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
    unsafe {
        mw_grammar_new(c"json_schema".as_ptr(), &mw_text { start: source, length }, 1, options, out)
    }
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
    unsafe {
        mw_grammar_new(
            c"structural_tag".as_ptr(),
            &mw_text { start: source, length },
            1,
            options,
            out,
        )
    }
}

/// Compiles a regex that must match the whole output.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_regex(
    source: *const c_char,
    length: usize,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { mw_grammar_new(c"regex".as_ptr(), &mw_text { start: source, length }, 1, None, out) }
}

/// Compiles a grammar in llama.cpp's GBNF.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_gbnf(
    source: *const c_char,
    length: usize,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { mw_grammar_new(c"gbnf".as_ptr(), &mw_text { start: source, length }, 1, None, out) }
}

/// Compiles a Lark grammar.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_lark(
    source: *const c_char,
    length: usize,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { mw_grammar_new(c"lark".as_ptr(), &mw_text { start: source, length }, 1, None, out) }
}

/// Makes the grammar of exactly these texts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_grammar_choice(
    texts: *const mw_text,
    count: usize,
    out: Option<&mut MaybeUninit<*mut mw_grammar>>,
) -> mw_status {
    // SAFETY: the header's rules.
    unsafe { mw_grammar_new(c"choice".as_ptr(), texts, count, None, out) }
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
