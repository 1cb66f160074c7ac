//! `mw_matcher`.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use maskwright::{Matcher, MatcherOptions};

use crate::boundary::{create, destroy, given, slice, zeroed};
use crate::grammar::{mw_grammar, mw_text};
use crate::status::{Failure, Result, guard, mw_status};
use crate::vocabulary::mw_vocabulary;

/// Follows one output, and says which tokens may come next.
pub struct mw_matcher(Matcher);

/// Starts an output. A `max_tokens` of 0 is no limit. With any other, the output is closed validly
/// within so many tokens, its end token included, and may then have lost or invented data.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_new(
    vocabulary: Option<&mw_vocabulary>,
    grammar: Option<&mw_grammar>,
    max_tokens: usize,
    out: Option<&mut MaybeUninit<*mut mw_matcher>>,
) -> mw_status {
    create(out, || start(vocabulary, grammar, max_tokens, MatcherOptions::default()))
}

/// Like `mw_matcher_new`, for a request with its own stop tokens. They end this output in place of
/// the vocabulary's, and are never allowed as text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_matcher_new_with_end_tokens(
    vocabulary: Option<&mw_vocabulary>,
    grammar: Option<&mw_grammar>,
    max_tokens: usize,
    end_tokens: *const u32,
    end_token_count: usize,
    out: Option<&mut MaybeUninit<*mut mw_matcher>>,
) -> mw_status {
    create(out, || {
        // SAFETY: the header's rules.
        let ends = unsafe { slice("end_tokens", end_tokens, end_token_count) }?;
        let options = MatcherOptions::default().eos_token_ids(ends.iter().copied());
        start(vocabulary, grammar, max_tokens, options)
    })
}

fn start(
    vocabulary: Option<&mw_vocabulary>,
    grammar: Option<&mw_grammar>,
    max_tokens: usize,
    options: MatcherOptions,
) -> Result<mw_matcher> {
    let (vocabulary, grammar) = (given("vocabulary", vocabulary)?, given("grammar", grammar)?);
    let options = if max_tokens == 0 { options } else { options.max_tokens(max_tokens) };
    Ok(mw_matcher(Matcher::with_options(&vocabulary.0, &grammar.grammar, &options)?))
}

/// Makes an independent matcher at the same place. It costs the same at any length.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_fork(
    matcher: Option<&mw_matcher>,
    out: Option<&mut MaybeUninit<*mut mw_matcher>>,
) -> mw_status {
    create(out, || Ok(mw_matcher(given("matcher", matcher)?.0.fork())))
}

/// Writes the next mask: bit `t & 31` of word `t >> 5` is 1 if token `t` may come next. Words
/// beyond `mw_vocabulary_mask_words` are zeroed, and after an error they all are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_matcher_fill_bitmask(
    matcher: Option<&mut mw_matcher>,
    mask: *mut u32,
    words: usize,
) -> mw_status {
    guard(|| {
        // SAFETY: the header's rules.
        let mask = unsafe { zeroed("mask", mask, words) }?;
        Ok(given("matcher", matcher)?.0.fill_bitmask(mask)?)
    })
}

/// Writes the mask that there would be with no `max_tokens`. Draw from it, and offer the token to
/// `mw_matcher_accept_token`. Only the limit can refuse it. If it does, draw again from
/// `mw_matcher_fill_bitmask`, and report that the output was closed early.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_matcher_fill_bitmask_without_budget(
    matcher: Option<&mw_matcher>,
    mask: *mut u32,
    words: usize,
) -> mw_status {
    guard(|| {
        // SAFETY: the header's rules.
        let mask = unsafe { zeroed("mask", mask, words) }?;
        Ok(given("matcher", matcher)?.0.fill_bitmask_without_budget(mask)?)
    })
}

/// Appends a token. If the mask does not allow it, nothing changes and the status is
/// `MW_ERROR_TOKEN_REFUSED`.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_accept_token(
    matcher: Option<&mut mw_matcher>,
    token: u32,
) -> mw_status {
    guard(|| {
        if given("matcher", matcher)?.0.accept_token(token)? {
            return Ok(());
        }
        let message = format!("the grammar does not allow token {token} here");
        Err(Failure(mw_status::MW_ERROR_TOKEN_REFUSED, message))
    })
}

/// Counts how many of the tokens, from the first on, would be accepted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_matcher_validate_tokens(
    matcher: Option<&mw_matcher>,
    tokens: *const u32,
    count: usize,
    valid: Option<&mut MaybeUninit<usize>>,
) -> mw_status {
    guard(|| {
        let valid = given("valid", valid)?.write(0);
        // SAFETY: the header's rules.
        let tokens = unsafe { slice("tokens", tokens, count) }?;
        *valid = given("matcher", matcher)?.0.validate_tokens(tokens)?;
        Ok(())
    })
}

/// Takes back the last `count` tokens, end tokens included.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_rollback(matcher: Option<&mut mw_matcher>, count: usize) -> mw_status {
    guard(|| Ok(given("matcher", matcher)?.0.rollback(count)?))
}

/// Writes up to `capacity` of the tokens that the grammar forces next, and their number. The text
/// is split into the longest tokens first, which may not be how the model's tokeniser splits it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_matcher_forced_tokens(
    matcher: Option<&mw_matcher>,
    tokens: *mut u32,
    capacity: usize,
    count: Option<&mut MaybeUninit<usize>>,
) -> mw_status {
    guard(|| {
        let count = given("count", count)?.write(0);
        // SAFETY: the header's rules.
        let tokens = unsafe { zeroed("tokens", tokens, capacity) }?;
        let forced = given("matcher", matcher)?.0.forced_tokens()?;
        *count = forced.len().min(capacity);
        tokens[..*count].copy_from_slice(&forced[..*count]);
        Ok(())
    })
}

/// Calls `visit` for each rule that a Lark grammar marks `capture`, in the order in which they
/// ended. Its texts are valid during that call. This reads the output again, so do not use it at
/// every step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mw_matcher_captures(
    matcher: Option<&mw_matcher>,
    visit: Option<unsafe extern "C" fn(context: *mut c_void, name: mw_text, text: mw_text)>,
    context: *mut c_void,
) -> mw_status {
    guard(|| {
        let visit = given("visit", visit)?;
        for capture in given("matcher", matcher)?.0.captures()? {
            // SAFETY: the caller gave the function and its context together.
            unsafe { visit(context, capture.name().into(), capture.text().into()) };
        }
        Ok(())
    })
}

/// Whether an end token may follow.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_is_complete(matcher: Option<&mw_matcher>) -> bool {
    matcher.is_some_and(|matcher| matcher.0.is_complete())
}

/// Whether an end token was accepted.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_is_finished(matcher: Option<&mw_matcher>) -> bool {
    matcher.is_some_and(|matcher| matcher.0.is_finished())
}

/// Whether `max_tokens` may remove a token from the next mask.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_is_near_limit(matcher: Option<&mw_matcher>) -> bool {
    matcher.is_some_and(|matcher| matcher.0.is_near_limit())
}

/// Whether `max_tokens` has removed a token from a mask of this output, wanted by the model or not.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_budget_shaped(matcher: Option<&mw_matcher>) -> bool {
    matcher.is_some_and(|matcher| matcher.0.budget_shaped())
}

/// Frees a matcher.
#[unsafe(no_mangle)]
pub extern "C" fn mw_matcher_free(matcher: Option<Box<mw_matcher>>) {
    destroy(matcher);
}
