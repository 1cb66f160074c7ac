//! Times one pass of a model for several batch sizes, after a shared prompt.
//!
//! `cargo run --release -p maskwright-model --example passes [MODEL]`

use std::time::Instant;

use maskwright_decode::{LanguageModel, Sequence};
use maskwright_model::{Model, ModelOptions, Precision};

const PROMPT_TOKENS: u32 = 256;
const STEPS: u32 = 21;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let name = std::env::args().nth(1).unwrap_or("HuggingFaceTB/SmolLM2-135M-Instruct".into());
    for precision in [Precision::F32, Precision::Q8] {
        let started = Instant::now();
        let model = Model::load(&name, &ModelOptions::default().precision(precision))?;
        println!("{precision:?}: loaded in {:.2?}", started.elapsed());
        let mut prompt = Sequence::new(&(0..PROMPT_TOKENS).collect::<Vec<_>>());
        let started = Instant::now();
        model.forward(&mut [prompt.query(0)])?;
        println!("  a prompt of {PROMPT_TOKENS} tokens: {:.0?}", started.elapsed());
        for (sequences, tokens) in [(1, 1), (1, 4), (1, 8), (4, 1), (8, 1)] {
            let mut forks = vec![prompt.clone(); sequences];
            let mut times = Vec::new();
            for step in 0..STEPS {
                forks.iter_mut().for_each(|fork| fork.extend(&vec![step; tokens]));
                let started = Instant::now();
                model
                    .forward(&mut forks.iter_mut().map(|fork| fork.query(1)).collect::<Vec<_>>())?;
                times.push(started.elapsed());
            }
            times.sort();
            println!("  {sequences} sequences × {tokens} tokens: {:.1?}", times[times.len() / 2]);
        }
    }
    Ok(())
}
