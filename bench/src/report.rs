//! Prints the spread of the times, and the state at each of the slowest steps.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use crate::corpus::Case;
use crate::replay::{Setting, Step, Timings};

/// How many kinds of state are listed, each after its share of the mean step.
const MOST_KINDS: usize = 24;

pub fn show(
    setting: &Setting<'_>,
    cases: &[Case],
    timings: &Timings,
    slowest: usize,
) -> Result<()> {
    let (mut steps, mut first_masks) = (timings.steps.clone(), timings.first_masks.clone());
    steps.sort_unstable();
    first_masks.sort_unstable();
    println!("{} schemas, of which {} failed", cases.len(), timings.failures.len());
    timings.failures.iter().take(slowest).for_each(|failure| println!("  {failure}"));
    println!(
        "\n{:48}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}",
        "µs", "count", "mean", "p50", "p99", "p99.9", "max"
    );
    spread("first mask", first_masks.iter().map(|entry| entry.0).collect());
    spread("step", steps.iter().map(|step| step.time).collect());
    spread("cold step", steps.iter().filter(|step| step.text == 0).map(|step| step.time).collect());

    by_kind(setting, cases, &timings.steps)?;

    println!("\nSlowest first masks");
    for &(time, case) in first_masks.iter().rev().take(slowest) {
        println!("{:10.1}  {}", micros(time), cases[case].name);
    }
    // Samples from a percentile say more about a tail than its few extremes do.
    for (title, share) in
        [("Slowest steps", 1.0), ("Steps at p99.9", 0.999), ("Steps at p99", 0.99)]
    {
        println!("\n{title}");
        for step in steps[..(steps.len() as f64 * share) as usize].iter().rev().take(slowest) {
            println!("{:10.1}  {}", micros(step.time), describe(setting, &cases[step.case], step)?);
        }
    }
    Ok(())
}

/// Replays the steps, which must be in order, to see what kind of state each was in.
fn by_kind(setting: &Setting<'_>, cases: &[Case], steps: &[Step]) -> Result<()> {
    let mut kinds: BTreeMap<String, Vec<Duration>> = BTreeMap::new();
    for own in steps.chunk_by(|a, b| a.case == b.case) {
        let grammar = setting.grammar(&cases[own[0].case])?;
        for text in own.chunk_by(|a, b| a.text == b.text) {
            let instance = &cases[own[0].case].texts[text[0].text];
            let mut matcher = setting.matcher(&grammar, instance)?;
            for (step, &token) in text.iter().zip(&instance.0) {
                let debug = format!("{matcher:?}");
                let state = debug.rsplit_once(", state: ").map_or("", |parts| parts.1);
                let kind = state.split(" (").next().unwrap_or_default().split(", is_").next();
                kinds.entry(kind.unwrap_or_default().to_owned()).or_default().push(step.time);
                matcher.accept_token(token)?;
            }
        }
    }
    let mut kinds: Vec<_> = kinds.into_iter().collect();
    kinds.sort_by_key(|kind| Reverse(kind.1.iter().sum::<Duration>()));
    println!();
    for (kind, mut times) in kinds.into_iter().take(MOST_KINDS) {
        times.sort_unstable();
        let share = micros(times.iter().sum()) / steps.len() as f64;
        spread(&format!("{share:5.2} {kind}"), times);
    }
    Ok(())
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

fn spread(label: &str, sorted: Vec<Duration>) {
    let Some(last) = sorted.len().checked_sub(1) else { return };
    let mean = micros(sorted.iter().sum()) / sorted.len() as f64;
    let shares = [0.5, 0.99, 0.999, 1.0]
        .map(|share| format!("{:10.1}", micros(sorted[(last as f64 * share) as usize])));
    println!("{label:48}{:10}{mean:10.2}{}", sorted.len(), shares.concat());
}

fn describe(setting: &Setting<'_>, case: &Case, step: &Step) -> Result<String> {
    let instance = &case.texts[step.text];
    let (mut matcher, before) =
        (setting.matcher(&setting.grammar(case)?, instance)?, &instance.0[..step.position]);
    for &token in before {
        matcher.accept_token(token)?;
    }
    let recent = before[before.len().saturating_sub(4)..]
        .iter()
        .filter_map(|&token| setting.vocabulary.token_bytes(token));
    let recent = recent.collect::<Vec<_>>().concat();
    Ok(format!(
        "{} #{} after `{}` {matcher:?}",
        case.name,
        step.text,
        String::from_utf8_lossy(&recent).replace('\n', "⏎")
    ))
}
