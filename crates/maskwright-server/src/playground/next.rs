//! One step laid open: what the model wants after an output's prefix, and what the grammar allows.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use maskwright::{Matcher, MatcherOptions, TokenId, Vocabulary};
use maskwright_decode::{LanguageModel, Sequence};
use serde_json::{Value, json};

use super::admit_chat;
use crate::App;
use crate::api::{Plan, Request};
use crate::body::Body;
use crate::error::{Error, Result};
use crate::prediction::Prediction;

const LIKELIEST: usize = 8;
const LIKELIEST_ALLOWED: usize = 5;

pub(super) async fn describe(
    State(app): State<Arc<App>>,
    Body(request): Body<Request>,
) -> Result<Json<Option<Value>>> {
    let admitted = admit_chat(app, request).await?;
    let mut events =
        admitted.run(|job, plan| step(&job.model, &plan).map(|step| job.send(step))).await?;
    events.next().await.map(Json)
}

fn step(model: &dyn LanguageModel, plan: &Plan) -> Result<Value> {
    let vocabulary = model.vocabulary();
    let mut mask = vec![u32::MAX; vocabulary.mask_words()];
    let mut matcher = matcher_after_prefix(vocabulary, plan)?;
    if let Some(matcher) = &mut matcher {
        matcher.fill_bitmask(&mut mask)?;
    }
    let is_allowed = |token: &TokenId| mask[*token as usize / 32] >> (token % 32) & 1 == 1;

    let mut sequence = Sequence::new(&plan.prompts[0]);
    sequence.extend(&plan.output_prefix);
    let logits = match model.upstream() {
        None => model.forward(&mut [sequence.query(1)])?.swap_remove(0),
        // This view is of the allowed tokens however unlikely they are, so it asks for all.
        Some(upstream) => {
            let mut logits = vec![f32::NEG_INFINITY; vocabulary.size()];
            let top =
                upstream
                    .top_tokens(sequence.tokens(), upstream.most_top_tokens(), &mut || Ok(()))?;
            top.into_iter().for_each(|(token, logit)| logits[token as usize] = logit);
            logits
        }
    };
    let prediction = Prediction::new(model, logits);
    let allowed = prediction.tokens().filter(is_allowed);

    let bytes = |token: &TokenId| vocabulary.token_bytes(*token).unwrap_or_default();
    let candidates = |tokens: Vec<TokenId>| {
        Vec::from_iter(tokens.iter().map(|token| {
            json!({
                "token": token,
                "text": String::from_utf8_lossy(bytes(token)),
                "bytes": bytes(token),
                "is_end": vocabulary.is_eos(*token),
                "log_probability": prediction.log_probability(*token),
                "is_allowed": is_allowed(token),
            })
        }))
    };
    let text: Vec<u8> = plan.output_prefix.iter().flat_map(bytes).copied().collect();
    // A grammar that names special tokens cannot check bytes, and so has no words for what is next.
    let unfinished = plan.turn.grammar.as_ref().and_then(|grammar| grammar.check(&text).ok()?);
    Ok(json!({
        "likeliest": candidates(prediction.likeliest(prediction.tokens(), LIKELIEST)),
        "likeliest_allowed": candidates(prediction.likeliest(allowed.clone(), LIKELIEST_ALLOWED)),
        "log_z": prediction.log_mass(allowed.clone()),
        "allowed_tokens": allowed.count(),
        "vocabulary_size": vocabulary.size(),
        "place": matcher.as_ref().map(Matcher::place).unwrap_or_default(),
        "expected": unfinished.as_ref().map(|mismatch| mismatch.expected()),
    }))
}

fn matcher_after_prefix(vocabulary: &Vocabulary, plan: &Plan) -> Result<Option<Matcher>> {
    let Some(grammar) = &plan.turn.grammar else { return Ok(None) };
    let options = MatcherOptions::default().max_tokens(plan.max_tokens);
    let mut matcher = Matcher::with_options(vocabulary, grammar, &options)?;
    for (position, &token) in plan.output_prefix.iter().enumerate() {
        if !matcher.accept_token(token)? {
            let message = format!("token {token} is not allowed at position {position}");
            return Err(Error::invalid("maskwright.output_prefix", message));
        }
    }
    Ok(Some(matcher))
}
