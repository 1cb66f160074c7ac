//! The toy model behind a server that shows only some tokens, against enumeration.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use maskwright::{Grammar, TokenId, Vocabulary};
use maskwright_decode::{
    DecodeOptions, Decoder, Drawn, ErrorKind, LanguageModel, Method, Output, Pulse, Query, Result,
    Sampling, TokenStream, TopTokens, Upstream,
};
use rand::distr::weighted::WeightedIndex;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::toy::{self, BIGRAMS, END, SAMPLES, assert_drawn_from};

#[derive(Clone)]
struct Served {
    vocabulary: Vocabulary,
    /// The most tokens that it shows.
    shown: usize,
    can_draw_among: bool,
    requests: Arc<AtomicUsize>,
}

impl Served {
    fn new(shown: usize, can_draw_among: bool) -> Self {
        Self { vocabulary: toy::vocabulary(), shown, can_draw_among, requests: Arc::default() }
    }

    fn top(&self, last: TokenId, count: usize) -> TopTokens {
        let mut top = Vec::from_iter((0..).zip(BIGRAMS[last as usize].map(|it| it.ln() as f32)));
        top.sort_by(|left, right| right.1.total_cmp(&left.1));
        top.truncate(count.min(self.shown));
        top
    }

    fn draw(
        &self,
        last: TokenId,
        allowed: &[TokenId],
        sampling: Sampling,
        rng: &mut ChaCha8Rng,
    ) -> Drawn {
        let chance = |token: TokenId| BIGRAMS[last as usize][token as usize];
        let sharpness = 1.0 / sampling.temperature.max(0.01);
        let weights = WeightedIndex::new(allowed.iter().map(|&it| chance(it).powf(sharpness)));
        let token = allowed[rng.sample(weights.unwrap())];
        Drawn { token, top: [self.top(last, 1), vec![(token, chance(token).ln() as f32)]].concat() }
    }

    fn sample(&self, grammar: &Grammar, options: &DecodeOptions) -> Result<Output> {
        Decoder::new(self, Some(grammar), &[END], options)?.sample()
    }

    fn samples(&self, options: DecodeOptions) -> impl Iterator<Item = Output> {
        let grammar = toy::grammar();
        (0..SAMPLES).map(move |seed| self.sample(&grammar, &options.clone().seed(seed)).unwrap())
    }
}

struct Stream(Served, TokenId, Sampling, ChaCha8Rng);

impl TokenStream for Stream {
    fn next(&mut self, _: Pulse<'_>) -> Result<Drawn> {
        let drawn = self.0.draw(self.1, &[0, 1, END], self.2, &mut self.3);
        self.1 = drawn.token;
        Ok(drawn)
    }
}

impl Upstream for Served {
    fn most_top_tokens(&self) -> usize {
        self.shown
    }

    fn top_tokens(&self, prompt: &[TokenId], count: usize, _: Pulse<'_>) -> Result<TopTokens> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        Ok(self.top(prompt[prompt.len() - 1], count))
    }

    fn stream(&self, prompt: &[TokenId], sampling: Sampling, _: usize) -> Box<dyn TokenStream> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        let rng = ChaCha8Rng::seed_from_u64(sampling.seed.into());
        Box::new(Stream(self.clone(), prompt[prompt.len() - 1], sampling, rng))
    }

    fn draw_among(
        &self,
        prompt: &[TokenId],
        allowed: &[TokenId],
        sampling: Sampling,
        _: Pulse<'_>,
    ) -> Result<Option<Drawn>> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        // Another stream than the free one's, as a real server's two samplers would have.
        let rng = &mut ChaCha8Rng::seed_from_u64(u64::from(sampling.seed) + (1 << 32));
        Ok(self.can_draw_among.then(|| self.draw(prompt[prompt.len() - 1], allowed, sampling, rng)))
    }
}

impl LanguageModel for Served {
    fn vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    fn forward(&self, batch: &mut [Query<'_>]) -> Result<Vec<Vec<f32>>> {
        let lasts =
            batch.iter().flat_map(|query| &query.tokens()[query.tokens().len() - query.rows()..]);
        let row = |&last| {
            let mut row = vec![f32::NEG_INFINITY; 3];
            self.top(last, 1).into_iter().for_each(|(token, logit)| row[token as usize] = logit);
            row
        };
        Ok(lasts.map(row).collect())
    }

    fn upstream(&self) -> Option<&dyn Upstream> {
        Some(self)
    }
}

#[test]
fn a_free_stream_with_redraws_has_the_distribution_of_mask() {
    let server = Served::new(1, true);
    assert_drawn_from(server.samples(DecodeOptions::default()), &toy::masked());
    let squared = toy::enumerate(&toy::LANGUAGE, |row, token| {
        row[token].powi(2) / row.iter().map(|mass| mass * mass).sum::<f64>()
    });
    assert_drawn_from(server.samples(DecodeOptions::default().temperature(0.5)), &squared);
}

#[test]
fn an_output_that_the_server_writes_by_itself_takes_one_request() {
    let server = Served::new(1, true);
    let options = DecodeOptions::default().temperature(0.0).max_tokens(30).budget(false);
    let output = server.sample(&Grammar::regex("[ab]+").unwrap(), &options).unwrap();
    assert_eq!((output.text.len(), server.requests.load(Ordering::Relaxed)), (30, 1));
}

#[test]
fn a_sample_is_exact_only_if_the_server_can_show_every_token() {
    let exact = DecodeOptions::default().method(Method::Exact);
    let (whole, partial) = (Served::new(3, true), Served::new(2, true));
    let samples = whole.samples(exact.clone()).inspect(|output| assert!(output.exact));
    assert_drawn_from(samples, &toy::normalised(toy::joint()));
    for output in partial.samples(exact).take(200) {
        let (lower, upper) = output.statistics.log_valid_bounds.unwrap();
        assert!(!output.exact && lower.exp() <= 0.2371 && upper.exp() >= 0.2369, "{lower} {upper}");
    }
}

#[test]
fn a_trace_bounds_the_mass_that_it_cannot_see() {
    let options = DecodeOptions::default().temperature(0.0).trace(true);
    let step = &Served::new(1, true).sample(&toy::grammar(), &options).unwrap().trace[0];
    // `a` was shown, and `b` was not. Z is 0.9.
    assert!((step.log_z.exp() - 0.6).abs() < 1e-3 && step.log_z_upper.unwrap().exp() >= 0.9);
}

#[test]
fn a_letter_that_the_server_does_not_show_is_never_guessed() {
    let options = DecodeOptions::default().temperature(0.0);
    let vocabulary =
        Vocabulary::from_bytes(["a", "b", "c"], &maskwright::VocabularyOptions::new([0]));
    // Here the server's favourite is the end token, and the grammar wants one of two letters.
    let server = Served { vocabulary: vocabulary.unwrap(), ..Served::new(1, false) };
    let refusal = server.sample(&Grammar::regex("[bc]").unwrap(), &options).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Unseen);
}

#[cfg(feature = "measure")]
#[test]
fn the_doctors_bounds_hold_whatever_the_server_shows() {
    use maskwright_decode::measure::{DoctorOptions, doctor};
    for shown in 1..=3 {
        let (server, options) = (Served::new(shown, true), DoctorOptions::default());
        let silent =
            |_: maskwright_decode::measure::Progress<'_, _>| std::ops::ControlFlow::Continue(());
        let found = doctor(&server, &toy::grammar(), &[vec![END]], &options, silent).unwrap();
        let (lower, upper) = found.valid_bounds;
        assert!(lower <= 0.2371 && upper >= 0.2369, "{shown}: {lower} {upper}");
    }
}
