//! Masked decoding: draw each token from the model's distribution over the allowed ones.

use crate::Result;
use crate::hypothesis::Hypothesis;
use crate::run::Run;

/// Finishes `hypothesis`. Only one that is sure to be the output may be `streamed`.
pub(crate) fn sample(
    run: &mut Run<'_>,
    mut hypothesis: Hypothesis,
    streamed: bool,
) -> Result<Hypothesis> {
    run.fast_forward(&mut hypothesis)?;
    loop {
        if streamed {
            run.stream(&mut hypothesis);
        }
        if hypothesis.is_finished() {
            return Ok(hypothesis);
        }
        let logits = run.next_logits(&mut hypothesis)?;
        let token = run.distribution_without_limit(&mut hypothesis, &logits)?.draw(run.rng);
        run.choose(&mut hypothesis, &logits, token)?;
    }
}
