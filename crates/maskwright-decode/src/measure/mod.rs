//! Instruments that show what a grammar does to a model.
//!
//! `p` is the model, and `Z` the mass that it gives the tokens allowed at one step. `W` is the
//! product of an output's `Z`s. Masking samples `q = p / W`, and the model's own distribution
//! over valid outputs is `p* = p / P(valid)`. Logarithms are natural.
//!
//! No instrument fast-forwards where it weighs an output, since that would leave out the other
//! tokenisations of forced text.
//!
//! ```
//! use std::ops::ControlFlow;
//!
//! use maskwright::{Grammar, Vocabulary, VocabularyOptions};
//! use maskwright_decode::NGramModel;
//! use maskwright_decode::measure::{DoctorOptions, Report, doctor};
//!
//! let vocabulary = Vocabulary::from_bytes(["a", "b", "<end>"], &VocabularyOptions::new([2]))?;
//! let model = NGramModel::from_table(&vocabulary, [(vec![], vec![0.6, 0.3, 0.1])])?;
//! let (grammar, options) = (Grammar::regex("b")?, DoctorOptions::default());
//!
//! let diagnosis = doctor(&model, &grammar, &[vec![2]], &options, |_| ControlFlow::Continue(()))?;
//! assert!((diagnosis.valid.value - 0.3 * 0.1).abs() < 1e-6);
//! println!("{}", diagnosis.document().to_terminal(false));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

/// Declares a struct of options, each with its default, that JSON can fill in part.
macro_rules! settings {
    ($(#[$doc:meta])* $options:ident { $($(#[$field_doc:meta])* $name:ident: $type:ty = $default:expr;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $options {
            $(
                $(#[$field_doc])*
                #[doc = concat!("\n\nDefault: `", stringify!($default), "`.")]
                pub $name: $type,
            )*
        }

        impl Default for $options {
            fn default() -> Self {
                Self { $($name: $default,)* }
            }
        }
    };
}

mod doctor;
mod entropy;
mod estimate;
mod evaluation;
mod pressure;
mod progress;
mod push;
mod reading;
mod report;
mod sample;
mod spectrum;
#[cfg(feature = "study")]
pub mod study;
mod trace;
mod walk;

pub use doctor::{
    Advice, AdviceKind, Change, Comparison, Diagnosis, DoctorOptions, Place, Remedy, Verdict,
    Wanted, doctor,
};
pub use entropy::{Entropy, MaxEntropy, NextBytes};
pub use estimate::Estimate;
pub use evaluation::{Bin, Case, Evaluation, FieldAccuracy, Gain, Mark, PairedEvaluation};
pub use pressure::{Component, Kink, Point, Pressure, PressureOptions, exact_pressure, pressure};
pub use progress::Progress;
pub use push::Push;
pub use reading::Role;
pub use report::{Document, Report};
pub use sample::Sample;
#[cfg(feature = "study")]
pub use study::{Subject, Task};
pub use trace::trace;

pub use crate::Prompter;
use crate::{Error, ErrorKind, Result};

/// Refuses options unless `holds`.
fn require(holds: bool, message: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::InvalidOption, message)) }
}
