//! Translates a request's sampling fields into the decoder's options.

use std::fmt::Display;
use std::ops::RangeInclusive;

use maskwright::TokenId;
use maskwright_decode::{DecodeOptions, Method};
use serde_json::Value;

use super::request::{Extension, Request};
use crate::error::{Error, Result};

/// Each beam or particle holds a cache of its own.
const MAX_HYPOTHESES: usize = 32;
const MAX_ATTEMPTS: usize = 1024;

/// All the options but the token limit and the seed.
pub(super) fn options(
    request: &Request,
    extension: &Extension,
    method: Method,
    vocabulary_size: usize,
) -> Result<DecodeOptions> {
    // The smallest nucleus is the likeliest token alone.
    let top_p = request.top_p.map(|top_p| if top_p == 0.0 { f64::MIN_POSITIVE } else { top_p });
    let bias = request.logit_bias.as_ref().map(|bias| logit_bias(bias, vocabulary_size));
    let mut options = DecodeOptions::default()
        .method(method)
        .temperature(request.temperature.unwrap_or(1.0))
        .top_p(top_p.unwrap_or(1.0))
        .top_k(request.top_k.and_then(|count| count.try_into().ok()).unwrap_or(0))
        .min_p(request.min_p.unwrap_or(0.0))
        .frequency_penalty(request.frequency_penalty.unwrap_or(0.0))
        .presence_penalty(request.presence_penalty.unwrap_or(0.0))
        .repetition_penalty(request.repetition_penalty.unwrap_or(1.0))
        .logit_bias(bias.transpose()?.unwrap_or_default())
        .budget(extension.budget != Some(false))
        .fast_forward(extension.fast_forward != Some(false))
        .trace(extension.trace == Some(true));
    if method == Method::Beam {
        options = options.beams(within("n", request.n.unwrap_or(1), 1..=MAX_HYPOTHESES)?.max(4));
    }
    type Setter = fn(DecodeOptions, usize) -> DecodeOptions;
    let drafting = method.drafts_freely();
    let (beam, smc, exact) =
        (method == Method::Beam, method == Method::Smc, method == Method::Exact);
    let counts: [(_, _, _, _, Setter); 4] = [
        ("beams", extension.beams, beam, MAX_HYPOTHESES, DecodeOptions::beams),
        ("particles", extension.particles, smc, MAX_HYPOTHESES, DecodeOptions::particles),
        ("drafts", extension.drafts, drafting, MAX_HYPOTHESES, DecodeOptions::drafts),
        ("max_attempts", extension.max_attempts, exact, MAX_ATTEMPTS, DecodeOptions::max_attempts),
    ];
    for (name, count, applies, most, set) in counts {
        let Some(count) = count else { continue };
        let param = format!("maskwright.{name}");
        if !applies {
            return Err(Error::invalid(param, format!("the method {} has none", method.name())));
        }
        options = set(options, within(&param, count, 1..=most)?);
    }
    Ok(options)
}

/// Reads OpenAI's `{"15043": -5}`, or llama.cpp's `[[15043, -5]]`, in which `false` bans a token.
fn logit_bias(bias: &Value, vocabulary_size: usize) -> Result<Vec<(TokenId, f64)>> {
    let entry = |token: Option<u64>, amount: &Value| {
        let token = token.filter(|&token| token < vocabulary_size as u64)?;
        let amount = if *amount == false { Some(-100.0) } else { amount.as_f64() };
        Some((token as TokenId, amount.filter(|amount| amount.abs() <= 100.0)?))
    };
    let entries: Option<_> = match bias {
        Value::Object(map) => {
            map.iter().map(|(id, amount)| entry(id.parse().ok(), amount)).collect()
        }
        Value::Array(pairs) => pairs.iter().map(|pair| entry(pair[0].as_u64(), &pair[1])).collect(),
        _ => None,
    };
    entries.ok_or_else(|| {
        let message =
            format!("give token ids below {vocabulary_size}, each with a bias from -100 to 100");
        Error::invalid("logit_bias", message)
    })
}

pub(crate) fn within<T: PartialOrd + Display>(
    param: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<T> {
    let message = || format!("it must be from {} to {}", range.start(), range.end());
    if range.contains(&value) { Ok(value) } else { Err(Error::invalid(param, message())) }
}
