//! An output is `Closed` when the token limit overruled the model, and only then.

use maskwright::{Grammar, Thinking, ThinkingMode, TokenId, Vocabulary, VocabularyOptions};
use maskwright_decode::{
    DecodeOptions, Decoder, Finish, LanguageModel, Method, NGramModel, Output,
};

use crate::toy::{self, END, SAMPLES};

fn sample(model: &NGramModel, grammar: &Grammar, options: &DecodeOptions) -> Output {
    let prompt = model.vocabulary().eos_token_ids();
    let decoder = Decoder::new(model, Some(grammar), prompt, options).unwrap();
    decoder.with_draft_context(|_| Ok(prompt.to_vec())).sample().unwrap()
}

/// All but sure to write these tokens, which must differ, and then the end token.
fn reciting(texts: &[&str]) -> NGramModel {
    let end = texts.len() as TokenId;
    let tokens = texts.iter().copied().chain(["<end>"]);
    let vocabulary = Vocabulary::from_bytes(tokens, &VocabularyOptions::new([end])).unwrap();
    let rows = (0..=end).map(|token| {
        let mut weights = vec![1e-9; texts.len() + 1];
        weights[(token as usize + 1) % (texts.len() + 1)] = 1.0;
        (vec![token], weights)
    });
    NGramModel::from_table(&vocabulary, rows).unwrap()
}

#[test]
fn every_method_reports_a_shortened_number_and_not_one_that_just_fits() {
    let (model, grammar) = (reciting(&["[", "1", "2", "5", "]"]), Grammar::regex(r"\[[125]*\]"));
    let grammar = grammar.unwrap();
    for &method in Method::ALL {
        for max_tokens in 3..=8 {
            let options = DecodeOptions::default().method(method).max_tokens(max_tokens);
            let output = sample(&model, &grammar, &options);
            let fits = max_tokens >= 6;
            assert_eq!(output.text == "[125]", fits, "{options:?}");
            assert_eq!(
                output.finish,
                if fits { Finish::End } else { Finish::Closed },
                "{options:?}"
            );
            assert_eq!(output.budget_shaped, !fits);
        }
    }
}

#[test]
fn an_output_is_closed_exactly_when_its_seed_gives_another_without_the_limit() {
    let (model, grammar) = (toy::model(), Grammar::regex("(a|ba)*bb?").unwrap());
    let mut closed = 0;
    for seed in 0..600 {
        let options = DecodeOptions::default().seed(seed).fast_forward(seed % 2 == 0);
        let options = options.top_p([1.0, 0.9, 0.95][seed as usize % 3]);
        let free = sample(&model, &grammar, &options);
        let limited = sample(&model, &grammar, &options.max_tokens(6));
        assert_eq!(limited.finish == Finish::Closed, limited.text != free.text, "seed {seed}");
        closed += usize::from(limited.finish == Finish::Closed);
    }
    assert!((100..500).contains(&closed), "{closed}");
}

#[test]
fn the_share_of_closed_outputs_is_the_share_that_would_overflow() {
    // Only `b` fits. At the start the model wants `a` at 0.6 and `b` at 0.3. After `b` it ends at 0.5.
    let masked = 1.0 - toy::masked()["b"];
    let overflow = 0.6 + 0.3 * 0.5;
    let weighted = overflow / (overflow + toy::joint()["b"]);
    let options = DecodeOptions::default().max_tokens(2);
    let share = |outputs: &mut dyn Iterator<Item = Output>| {
        outputs.filter(|output| output.finish == Finish::Closed).count() as f64 / SAMPLES as f64
    };
    for (method, expected) in [
        (Method::Mask, masked),
        (Method::Speculative, masked),
        (Method::Asap, masked),
        (Method::Exact, weighted),
        (Method::Smc, weighted),
    ] {
        let found = share(&mut toy::fresh_samples(&options.clone().method(method)));
        assert!((found - expected).abs() < 0.025, "{method:?}: {found}, not {expected}");
    }

    // Later samples need no pass of the model, so the trie must remember what overflowed.
    let model = toy::model();
    let mut decoder = toy::decoder(&model, &options.method(Method::Exact));
    let found = share(&mut (0..SAMPLES).map(|_| decoder.sample().unwrap()));
    assert!((found - weighted).abs() < 0.025, "{found}, not {weighted}");
}

#[test]
fn a_short_output_that_wins_because_the_long_one_does_not_fit_is_closed() {
    // `b` ends far from the limit. It is what is left once the run of `a` has overflowed.
    let table = [(vec![END], vec![0.7, 0.3, 0.0]), (vec![0], vec![1.0, 0.0, 1e-12])];
    let table = table.into_iter().chain([(vec![1], vec![1.0, 0.0, 1e-6])]);
    let model = NGramModel::from_table(&toy::vocabulary(), table).unwrap();
    let grammar = Grammar::regex("a+|b").unwrap();
    for method in [Method::Exact, Method::Smc, Method::Beam] {
        let options = DecodeOptions::default().method(method).max_tokens(20).particles(64);
        let output = sample(&model, &grammar, &options.resample_below(0.0));
        assert_eq!((output.text.as_str(), output.finish), ("b", Finish::Closed), "{method:?}");
    }
}

#[test]
fn a_thought_that_meets_its_own_limit_leaves_the_answer_whole() {
    let model = reciting(&["a", "b", "c", "!", "y"]);
    let thinking = Thinking::default().mode(ThinkingMode::Opened).markers("a", "!");
    let answer = Grammar::regex("y").unwrap();
    let finish = |thought_tokens, max_tokens| {
        let grammar = Grammar::think(&thinking.clone().max_tokens(thought_tokens), &answer);
        let options = DecodeOptions::default().temperature(0.0).max_tokens(max_tokens);
        let output = sample(&model, &grammar.unwrap(), &options);
        (output.text, output.finish)
    };
    assert_eq!(finish(2, 5), ("ab!y".into(), Finish::End));
    assert_eq!(finish(9, 5), ("ab!y".into(), Finish::Closed));
}
