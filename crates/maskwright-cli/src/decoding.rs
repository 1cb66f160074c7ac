//! The flags that choose a decoding method and its settings.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use maskwright_decode::{DecodeOptions, Method};

use crate::report::{Message, Result};

#[derive(Args, Clone, serde::Serialize)]
#[command(next_help_heading = "Decoding", allow_negative_numbers = true)]
pub struct DecodingArguments {
    /// How the output is chosen [default: auto, or speculative with --draft-model].
    #[arg(long, value_parser = method_parser())]
    #[serde(skip)]
    method: Option<Method>,
    /// The number of outputs; for beam, the best so many.
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub samples: u32,
    /// The most tokens in an output. The mask makes the output finish within them.
    #[arg(long, value_name = "N", default_value_t = 512)]
    pub max_tokens: usize,
    /// Cuts the output off at --max-tokens instead, which may leave it invalid.
    #[arg(long)]
    no_budget: bool,
    /// Exits with status 0 even if --max-tokens closed the output early.
    #[arg(long, conflicts_with = "no_budget")]
    pub accept_closed: bool,
    /// 0 takes the likeliest token [default: 0, or 1 if another flag calls for sampling].
    #[arg(long, value_name = "T")]
    temperature: Option<f64>,
    /// Samples among this many of the likeliest allowed tokens.
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// Samples among the fewest likeliest allowed tokens that hold this much probability.
    #[arg(long, value_name = "P")]
    top_p: Option<f64>,
    /// Samples among allowed tokens at least this fraction as likely as the likeliest.
    #[arg(long, value_name = "P")]
    min_p: Option<f64>,
    /// Lowers a token's logit by this much for each time that it is in the output.
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    frequency_penalty: f64,
    /// Lowers the logit of each token that is in the output by this much.
    #[arg(long, value_name = "X", default_value_t = 0.0)]
    presence_penalty: f64,
    /// Above 1, makes the tokens of the prompt and the output less likely.
    #[arg(long, value_name = "X", default_value_t = 1.0)]
    repetition_penalty: f64,
    /// Makes the run repeatable [default: random].
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Asks the model even for tokens that the grammar forces.
    #[arg(long)]
    no_fast_forward: bool,
    /// With --raw, keeps the prompt's last token instead of letting the model choose it again.
    #[arg(long, requires = "raw")]
    no_healing: bool,
    /// beam: the number of beams [default: 4, or -n if that is more].
    #[arg(long, value_name = "N")]
    beams: Option<usize>,
    /// speculative: a smaller model that drafts [default: look drafts up in the prompt].
    #[arg(long, value_name = "MODEL")]
    pub draft_model: Option<String>,
    /// speculative: the choices drafted for each pass [default: 4].
    #[arg(long, value_name = "N")]
    lookahead: Option<usize>,
    /// exact: the attempts before it settles for an output that is not exact [default: 256].
    #[arg(long, value_name = "N")]
    max_attempts: Option<usize>,
    /// smc: the number of particles [default: 8].
    #[arg(long, value_name = "N")]
    particles: Option<usize>,
    /// draft, repair: the number of drafts, of which the best is kept [default: 1].
    #[arg(long, value_name = "K")]
    drafts: Option<usize>,
    /// exact, asap, smc: normalises temperature, top-k, top-p and min-p over whole outputs.
    #[arg(long)]
    global: bool,
}

/// What the flags come to.
pub struct Settings {
    pub options: DecodeOptions,
    pub seed: u64,
    /// Whether the seed matters.
    pub is_random: bool,
}

pub fn method_parser() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(Method::ALL.iter().map(|method| method.name()))
        .try_map(|name| name.parse())
}

impl DecodingArguments {
    pub fn method(&self) -> Method {
        let implied = if self.draft_model.is_some() { Method::Speculative } else { Method::Auto };
        self.method.unwrap_or(implied)
    }

    /// The same flags for another method, without those that belong to one.
    pub fn with_method(&self, method: Method) -> Self {
        let (beams, draft_model, lookahead, max_attempts, particles, drafts, global) =
            Default::default();
        Self {
            method: Some(method),
            beams,
            draft_model,
            lookahead,
            max_attempts,
            particles,
            drafts,
            global,
            ..self.clone()
        }
    }

    pub fn settings(&self, raw_prompt: bool) -> Result<Settings> {
        self.refuse_idle_flags()?;
        let method = self.method();
        let samples = method != Method::Beam
            && (method.corrects_bias()
                || self.samples > 1
                || self.drafts.is_some_and(|drafts| drafts > 1)
                || self.seed.is_some()
                || self.top_k.is_some()
                || self.top_p.or(self.min_p).is_some());
        let temperature = self.temperature.unwrap_or(if samples { 1.0 } else { 0.0 });
        // Short enough to type, and to survive a JSON reader's floats.
        let seed = self.seed.unwrap_or_else(|| rand::random::<u32>().into());

        let mut options = DecodeOptions::default()
            .method(method)
            .seed(seed)
            .max_tokens(self.max_tokens)
            .budget(!self.no_budget)
            .temperature(temperature)
            .top_k(self.top_k.unwrap_or(0))
            .top_p(self.top_p.unwrap_or(1.0))
            .min_p(self.min_p.unwrap_or(0.0))
            .frequency_penalty(self.frequency_penalty)
            .presence_penalty(self.presence_penalty)
            .repetition_penalty(self.repetition_penalty)
            .global_normalisation(self.global)
            .fast_forward(!self.no_fast_forward)
            .token_healing(raw_prompt && !self.no_healing && !method.drafts_freely());
        type Setter = fn(DecodeOptions, usize) -> DecodeOptions;
        let counts: [(_, Setter); 5] = [
            (self.beams.or(Some(self.samples.max(4) as usize)), DecodeOptions::beams),
            (self.lookahead, DecodeOptions::lookahead),
            (self.max_attempts, DecodeOptions::max_attempts),
            (self.particles, DecodeOptions::particles),
            (self.drafts, DecodeOptions::drafts),
        ];
        for (count, set) in counts {
            if let Some(count) = count {
                options = set(options, count);
            }
        }
        options.validate()?;
        Ok(Settings { options, seed, is_random: method != Method::Beam && temperature > 0.0 })
    }

    /// A flag of another method would otherwise do nothing, unnoticed.
    fn refuse_idle_flags(&self) -> Result<()> {
        let flags: [(_, _, &[Method]); 6] = [
            ("--beams", self.beams.is_some(), &[Method::Beam]),
            ("--draft-model", self.draft_model.is_some(), &[Method::Speculative]),
            ("--lookahead", self.lookahead.is_some(), &[Method::Speculative]),
            ("--max-attempts", self.max_attempts.is_some(), &[Method::Exact]),
            ("--particles", self.particles.is_some(), &[Method::Smc]),
            ("--drafts", self.drafts.is_some(), &[Method::Draft, Method::Repair]),
        ];
        match flags.iter().find(|(_, given, methods)| *given && !methods.contains(&self.method())) {
            Some((flag, _, methods)) => {
                let message =
                    Message::new(format!("the method {} has no {flag}", self.method().name()));
                Err(message.help(format_args!("pass --method {}", methods[0].name())).into())
            }
            None => Ok(()),
        }
    }
}
