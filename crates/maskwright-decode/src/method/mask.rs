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
        step(run, &mut hypothesis)?;
    }
}

/// Draws one token, and appends it with whatever it forces.
pub(crate) fn step(run: &mut Run<'_>, hypothesis: &mut Hypothesis) -> Result<()> {
    let draw = run.draw(hypothesis)?;
    run.take(hypothesis, &draw, draw.token).map(drop)
}

/// Finishes one hypothesis for each run. They step together, and share each pass of the model.
pub(crate) fn sample_together(runs: &mut [Run<'_>], hypotheses: &mut [Hypothesis]) -> Result<()> {
    let mut live = Vec::from_iter(runs.iter_mut().zip(hypotheses));
    for (run, hypothesis) in &mut live {
        run.fast_forward(hypothesis)?;
    }
    loop {
        live.iter_mut().for_each(|(run, hypothesis)| run.stream(hypothesis));
        live.retain(|(_, hypothesis)| !hypothesis.is_finished());
        let (mut runs, hypotheses): (Vec<_>, Vec<_>) =
            live.iter_mut().map(|(run, hypothesis)| (run, &mut **hypothesis)).unzip();
        let Some((first, others)) = runs.split_first_mut() else { return Ok(()) };
        let rows = first.next_logits_of_each(hypotheses)?;
        others.iter_mut().for_each(|run| run.statistics.model_calls += 1);
        for ((run, hypothesis), logits) in live.iter_mut().zip(&rows) {
            run.choose(hypothesis, logits, |run, next| next.draw(run.rng))?;
        }
    }
}
