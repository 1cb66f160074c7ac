//! The choice of method and its settings, and the rules for which of them go together.

use std::str::FromStr;

use maskwright::TokenId;

use crate::{Error, ErrorKind, Result};

/// How outputs are chosen. Every method's output is in the grammar's language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// Masks each step and renormalises: the fastest, and biased towards likely beginnings.
    #[default]
    Mask,
    /// `Mask`, with more passes where that would go wrong: at choices, at numbers that need
    /// working out, at tool calls and in loops. It aims at right answers, not at a distribution.
    Auto,
    /// Beam search for the most probable outputs, best first.
    Beam,
    /// `Mask`'s distribution, with drafted tokens verified in one pass.
    Speculative,
    /// Adaptive rejection sampling (CARS): the model's distribution conditioned on validity.
    Exact,
    /// `Exact` without its rejections (ASAp), which approaches it over many samples.
    Asap,
    /// Sequential Monte Carlo, which approaches `Exact` as the particles grow in number.
    Smc,
    /// Writes a free draft, then decodes under the mask with the draft in the context.
    Draft,
    /// Writes a free draft, keeps its longest valid stretch and masks from there on.
    Repair,
}

impl Method {
    /// Every method.
    pub const ALL: &[Self] = &[
        Self::Mask,
        Self::Auto,
        Self::Beam,
        Self::Speculative,
        Self::Exact,
        Self::Asap,
        Self::Smc,
        Self::Draft,
        Self::Repair,
    ];

    /// The lower-case name that [`FromStr`] reads.
    pub fn name(self) -> &'static str {
        match self {
            Self::Mask => "mask",
            Self::Auto => "auto",
            Self::Beam => "beam",
            Self::Speculative => "speculative",
            Self::Exact => "exact",
            Self::Asap => "asap",
            Self::Smc => "smc",
            Self::Draft => "draft",
            Self::Repair => "repair",
        }
    }

    /// Whether the method weighs whole outputs to correct the bias of masking.
    pub fn corrects_bias(self) -> bool {
        matches!(self, Self::Exact | Self::Asap | Self::Smc)
    }

    /// Whether the method starts from a draft that the grammar does not constrain.
    pub fn drafts_freely(self) -> bool {
        matches!(self, Self::Draft | Self::Repair)
    }
}

impl FromStr for Method {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|method| method.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|method| method.name()).collect();
            let message = format!("unknown method `{name}`; the methods are {}", names.join(", "));
            Error::new(ErrorKind::InvalidOption, message)
        })
    }
}

/// Declares each option once: its field, its default and its setter.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr;)*) => {
        /// Settings for a [`Decoder`](crate::Decoder), which checks them.
        #[derive(Clone, Debug)]
        pub struct DecodeOptions {
            $(pub(crate) $name: $type,)*
        }

        impl Default for DecodeOptions {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }

        impl DecodeOptions {
            $(
                $(#[$doc])*
                #[doc = concat!("\n\nDefault: `", stringify!($default), "`.")]
                #[must_use]
                pub fn $name(mut self, $name: $type) -> Self {
                    self.$name = $name;
                    self
                }
            )*
        }
    };
}

options! {
    /// How outputs are chosen.
    method: Method = Method::Mask;
    /// The seed of all random draws: the same seed gives the same outputs.
    seed: u64 = 0;
    /// The most tokens in an output, the end token included. The model's context may lower it.
    max_tokens: usize = 512;
    /// Whether the mask steers the output to finish within `max_tokens`, or it is cut off there.
    budget: bool = true;
    /// The temperature, applied after the mask. Zero is greedy.
    temperature: f64 = 1.0;
    /// Keeps only this many of the likeliest allowed tokens. Zero keeps all.
    top_k: usize = 0;
    /// Keeps the fewest likeliest tokens whose probabilities sum to this.
    top_p: f64 = 1.0;
    /// Keeps tokens at least this fraction as likely as the likeliest.
    min_p: f64 = 0.0;
    /// Lowers a token's logit by this much for each time that it is in the output.
    frequency_penalty: f64 = 0.0;
    /// Lowers the logit of each token that is in the output by this much.
    presence_penalty: f64 = 0.0;
    /// Divides the positive logit, or multiplies the negative one, of each token of text that is
    /// in the prompt or the output.
    repetition_penalty: f64 = 1.0;
    /// Tokens, each with a number to add to its logit. The grammar still has the last word.
    logit_bias: Vec<(TokenId, f64)> = Vec::new();
    /// Whether `Exact`, `Asap` and `Smc` normalise temperature, top-k, top-p and min-p over whole
    /// outputs instead of at each step.
    global_normalisation: bool = false;
    /// Whether tokens that the grammar forces are taken without asking the model. That rules out
    /// their other tokenisations, so `Beam`, `Exact`, `Asap` and `Smc` never do it.
    fast_forward: bool = true;
    /// Whether the prompt's last token is taken back, and its bytes required of the output.
    token_healing: bool = false;
    /// Whether each output carries a [`Step`](crate::Step) for each token, from one more pass.
    trace: bool = false;
    /// The width of `Beam`.
    beams: usize = 4;
    /// How many choices `Speculative` drafts for each pass.
    lookahead: usize = 4;
    /// How often `Exact` tries before it settles for an output that is not exact.
    max_attempts: usize = 256;
    /// The size at which the trie of `Exact` and `Asap` stops growing. Samples stay exact.
    trie_bytes: usize = 64 << 20;
    /// The number of particles of `Smc`.
    particles: usize = 8;
    /// `Smc` resamples when the effective sample size falls below this fraction of the particles.
    resample_below: f64 = 0.5;
    /// How many drafts `Draft` and `Repair` write. The output with the most allowed mass wins.
    drafts: usize = 1;
}

impl DecodeOptions {
    /// Whether a bias or a penalty changes the model's logits.
    pub(crate) fn changes_logits(&self) -> bool {
        !self.logit_bias.is_empty()
            || self.repetition_penalty != 1.0
            || self.frequency_penalty != 0.0
            || self.presence_penalty != 0.0
    }

    /// Checks the options as a [`Decoder`](crate::Decoder) will, but needs no model.
    pub fn validate(&self) -> Result<()> {
        let method = self.method;
        let truncates = self.top_k > 0 || self.top_p < 1.0 || self.min_p > 0.0;
        let rules = [
            (
                self.temperature == 0.0 || (1e-6..=1e6).contains(&self.temperature),
                "the temperature must be 0, or from 1e-6 to 1e6",
            ),
            (self.top_p > 0.0 && self.top_p <= 1.0, "top-p must be above 0 and at most 1"),
            ((0.0..=1.0).contains(&self.min_p), "min-p must be from 0 to 1"),
            (
                (0.0..=1.0).contains(&self.resample_below),
                "the resampling threshold must be from 0 to 1",
            ),
            (
                [self.frequency_penalty, self.presence_penalty].iter().all(|it| it.abs() <= 2.0),
                "the frequency and presence penalties must be from -2 to 2",
            ),
            (
                (0.01..=100.0).contains(&self.repetition_penalty),
                "the repetition penalty must be from 0.01 to 100",
            ),
            (
                self.logit_bias.iter().all(|(_, bias)| *bias <= 100.0),
                "a logit bias must be at most 100",
            ),
            (self.max_tokens > 0, "the token limit must be at least 1"),
            (self.beams > 0, "the number of beams must be at least 1"),
            (self.lookahead > 0, "the lookahead must be at least 1"),
            (self.max_attempts > 0, "the number of attempts must be at least 1"),
            (self.particles > 0, "the number of particles must be at least 1"),
            (self.drafts > 0, "the number of drafts must be at least 1"),
            (
                method != Method::Beam || !truncates && [0.0, 1.0].contains(&self.temperature),
                "beam search does not sample, so it takes no temperature, top-k, top-p or min-p",
            ),
            (
                !method.corrects_bias() || self.temperature > 0.0,
                "exact, asap and smc sample, so their temperature must be above 0",
            ),
            (
                !method.corrects_bias() || self.budget,
                "exact, asap and smc weigh finished outputs, so they need the token budget",
            ),
            (
                method.corrects_bias() || !self.global_normalisation,
                "only exact, asap and smc can normalise globally",
            ),
            (
                !self.global_normalisation || method == Method::Smc || self.temperature <= 1.0,
                "a global temperature above 1 has no bound to reject against; use smc",
            ),
            (
                !method.drafts_freely() || !self.token_healing,
                "draft and repair cannot heal the prompt's last token",
            ),
        ];
        match rules.iter().find(|(holds, _)| !holds) {
            Some((_, message)) => Err(Error::new(ErrorKind::InvalidOption, *message)),
            None => Ok(()),
        }
    }
}
