//! Measures how the masks a second grow with threads that share each grammar.

use std::time::Instant;

use anyhow::{Result, anyhow};
use maskwright::Grammar;

use crate::corpus::Case;
use crate::replay::Setting;

/// The best of so many rounds counts, since other programs can only slow one down.
const ROUNDS: usize = 5;

pub fn compare(setting: &Setting<'_>, cases: &[Case], threads: usize) -> Result<()> {
    let compiled: Vec<_> =
        cases.iter().filter_map(|case| Some((setting.grammar(case).ok()?, case))).collect();
    let mut best = [0.0f64; 2];
    for _ in 0..ROUNDS {
        for (best, count) in best.iter_mut().zip([1, threads]) {
            let start = Instant::now();
            let masks = std::thread::scope(|scope| {
                let workers: Vec<_> =
                    (0..count).map(|_| scope.spawn(|| replay(setting, &compiled))).collect();
                let joined = workers
                    .into_iter()
                    .map(|worker| worker.join().map_err(|_| anyhow!("a thread panicked"))?);
                joined.sum::<Result<usize>>()
            })?;
            *best = best.max(masks as f64 / start.elapsed().as_secs_f64());
        }
    }
    println!("1 thread: {:.0} masks a second", best[0]);
    println!(
        "{threads} threads: {:.0} masks a second, {:.2} times as many",
        best[1],
        best[1] / best[0]
    );
    Ok(())
}

fn replay(setting: &Setting<'_>, compiled: &[(Grammar, &Case)]) -> Result<usize> {
    let (mut mask, mut masks) = (vec![0; setting.vocabulary.mask_words()], 0);
    for (grammar, case) in compiled {
        for instance in &case.texts {
            let mut matcher = setting.matcher(grammar, instance)?;
            for &token in &instance.0 {
                matcher.fill_bitmask(&mut mask)?;
                masks += 1;
                if !matcher.accept_token(token)? {
                    break;
                }
            }
        }
    }
    Ok(masks)
}
