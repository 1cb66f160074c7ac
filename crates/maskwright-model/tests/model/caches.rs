//! However sequences are forked, cut and batched, their logits are those of a fresh pass, to the bit.

use maskwright_decode::{LanguageModel, Sequence};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::{all_logits, load, reference};

#[test]
fn edits_and_batches_change_no_logit() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    // The first has a layer with a sliding window.
    let models = ["qwen2", "llama-q8_0.gguf"].map(|name| load(&reference(name)).unwrap());
    // Long enough to need two passes.
    let prompt: Vec<_> = (0..270).map(|_| rng.random_range(0..300)).collect();
    let mut sequences =
        vec![Sequence::new(&prompt), Sequence::new(&prompt[..3]), Sequence::new(&[7])];
    for round in 0..40 {
        // Changing models leaves each sequence with a cache that must not be used.
        let model = &models[round / 10 % 2];
        if rng.random_bool(0.3) {
            sequences[rng.random_range(1..3)] = sequences[rng.random_range(0..3)].clone();
        }
        for sequence in &mut sequences {
            if rng.random_bool(0.3) {
                sequence.truncate(sequence.tokens().len().saturating_sub(rng.random_range(1..9)));
            }
            let added: Vec<_> =
                (0..rng.random_range(0..5)).map(|_| rng.random_range(0..300)).collect();
            sequence.extend(&added);
        }
        let rows = |sequence| Sequence::query(sequence, rng.random_range(0..20));
        let mut batch: Vec<_> = sequences.iter_mut().map(rows).collect();
        let mut expected = Vec::new();
        for query in &batch {
            expected.extend(
                all_logits(model, query.tokens()).split_off(query.tokens().len() - query.rows()),
            );
        }
        assert!(model.forward(&mut batch).unwrap() == expected, "round {round}");
    }
}

#[test]
fn impossible_sequences_are_refused() {
    let model = load(&reference("llama")).unwrap();
    for (tokens, cause) in [(vec![300], "outside"), (vec![5; 601], "context")] {
        let error = model.forward(&mut [Sequence::new(&tokens).query(1)]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
