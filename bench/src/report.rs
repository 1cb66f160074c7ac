//! Prints the spread of the times, and the state at each of the slowest steps.

use std::time::Duration;

use anyhow::Result;

use crate::corpus::Case;
use crate::replay::{Setting, Step, Timings};

pub fn show(setting: &Setting<'_>, cases: &[Case], timings: &Timings, slowest: usize) -> Result<()> {
    let (mut steps, mut first_masks) = (timings.steps.clone(), timings.first_masks.clone());
    steps.sort_unstable();
    first_masks.sort_unstable();
    println!("{} schemas, of which {} failed", cases.len(), timings.failures.len());
    timings.failures.iter().take(slowest).for_each(|failure| println!("  {failure}"));
    println!("\n{:12}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}", "µs", "count", "mean", "p50", "p99", "p99.9", "max");
    spread("first mask", first_masks.iter().map(|entry| entry.0).collect());
    spread("step", steps.iter().map(|step| step.time).collect());
    spread("cold step", steps.iter().filter(|step| step.text == 0).map(|step| step.time).collect());

    println!("\nSlowest first masks");
    for &(time, case) in first_masks.iter().rev().take(slowest) {
        println!("{:10.1}  {}", micros(time), cases[case].name);
    }
    // Samples from a percentile say more about a tail than its few extremes do.
    for (title, share) in [("Slowest steps", 1.0), ("Steps at p99.9", 0.999), ("Steps at p99", 0.99)] {
        println!("\n{title}");
        for step in steps[..(steps.len() as f64 * share) as usize].iter().rev().take(slowest) {
            println!("{:10.1}  {}", micros(step.time), describe(setting, &cases[step.case], step)?);
        }
    }
    Ok(())
}

fn micros(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}

fn spread(label: &str, sorted: Vec<Duration>) {
    let Some(last) = sorted.len().checked_sub(1) else { return };
    let mean = micros(sorted.iter().sum()) / sorted.len() as f64;
    let shares = [0.5, 0.99, 0.999, 1.0].map(|share| format!("{:10.1}", micros(sorted[(last as f64 * share) as usize])));
    println!("{label:12}{:10}{mean:10.2}{}", sorted.len(), shares.concat());
}

fn describe(setting: &Setting<'_>, case: &Case, step: &Step) -> Result<String> {
    let instance = &case.texts[step.text];
    let (mut matcher, before) = (setting.matcher(&setting.grammar(case)?, instance)?, &instance.0[..step.position]);
    for &token in before {
        matcher.accept_token(token)?;
    }
    let recent = before[before.len().saturating_sub(4)..].iter().filter_map(|&token| setting.vocabulary.token_bytes(token));
    let recent = recent.collect::<Vec<_>>().concat();
    Ok(format!("{} #{} after `{}` {matcher:?}", case.name, step.text, String::from_utf8_lossy(&recent).replace('\n', "⏎")))
}
