//! `mw_vocabulary`.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use maskwright::{Vocabulary, VocabularyOptions};

use crate::boundary::{create, destroy, given, slice, text};
use crate::options::mw_options;
use crate::status::mw_status;

/// The bytes of every token of a model. Make it once and share it: it holds the mask cache.
pub struct mw_vocabulary(pub(crate) Vocabulary);

/// One token of a vocabulary.
#[repr(C)]
pub struct mw_token {
    /// A text token's bytes, which need not be whole characters, or a special token's name.
    pub bytes: *const c_char,
    pub length: usize,
    /// It is never text.
    pub is_special: bool,
    /// It ends an output. At least one token must.
    pub is_end: bool,
}

fn with_size(options: VocabularyOptions, size: usize) -> VocabularyOptions {
    if size == 0 { options } else { options.size(size) }
}

/// Makes a vocabulary from its tokens, in the order of their ids. `size` is the width of the
/// logits, or 0 if that is the number of tokens.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_vocabulary_from_tokens(
    tokens: *const mw_token,
    count: usize,
    size: usize,
    out: Option<&mut MaybeUninit<*mut mw_vocabulary>>,
) -> mw_status {
    create(out, || {
        // SAFETY: the header's rules.
        let tokens = unsafe { slice("tokens", tokens, count) }?;
        // SAFETY: the header's rules.
        let bytes = |token: &mw_token| unsafe { slice("bytes", token.bytes.cast(), token.length) };
        let bytes = tokens.iter().map(bytes).collect::<Result<Vec<&[u8]>, _>>()?;
        let ids = |is_wanted: fn(&mw_token) -> bool| {
            (0..).zip(tokens).filter_map(move |(id, token)| is_wanted(token).then_some(id))
        };
        let options = VocabularyOptions::new(ids(|token| token.is_end))
            .special_token_ids(ids(|token| token.is_special));
        Ok(mw_vocabulary(Vocabulary::from_bytes(bytes, &with_size(options, size))?))
    })
}

/// Makes a vocabulary from the text of a Hugging Face `tokenizer.json`. `size` is as above.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_vocabulary_from_tokenizer_json(
    json: *const c_char,
    length: usize,
    end_tokens: *const u32,
    end_token_count: usize,
    size: usize,
    out: Option<&mut MaybeUninit<*mut mw_vocabulary>>,
) -> mw_status {
    create(out, || {
        // SAFETY: the header's rules.
        let (json, ends) = unsafe {
            (text("json", json, length)?, slice("end_tokens", end_tokens, end_token_count)?)
        };
        let options = with_size(VocabularyOptions::new(ends.iter().copied()), size);
        Ok(mw_vocabulary(Vocabulary::from_tokenizer_json(json, &options)?))
    })
}

/// Makes a vocabulary of the same tokens, whose cache has the `cache_bytes` of these options.
#[unsafe(no_mangle)]
pub extern "C" fn mw_vocabulary_with_limits(
    vocabulary: Option<&mw_vocabulary>,
    options: Option<&mw_options>,
    out: Option<&mut MaybeUninit<*mut mw_vocabulary>>,
) -> mw_status {
    create(out, || {
        let (old, limits) =
            (&given("vocabulary", vocabulary)?.0, given("options", options)?.0.limits());
        let options = VocabularyOptions::new(old.eos_token_ids().iter().copied())
            .special_token_ids((0..).take(old.size()).filter(|&id| old.is_special(id)))
            .size(old.size())
            .limits(limits);
        let tokens = (0..).map_while(|id| old.token_bytes(id));
        Ok(mw_vocabulary(Vocabulary::from_bytes(tokens, &options)?))
    })
}

/// The number of 32-bit words in one mask; 0 for null.
#[unsafe(no_mangle)]
pub extern "C" fn mw_vocabulary_mask_words(vocabulary: Option<&mw_vocabulary>) -> usize {
    vocabulary.map_or(0, |vocabulary| vocabulary.0.mask_words())
}

/// Frees a vocabulary.
#[unsafe(no_mangle)]
pub extern "C" fn mw_vocabulary_free(vocabulary: Option<Box<mw_vocabulary>>) {
    destroy(vocabulary);
}
