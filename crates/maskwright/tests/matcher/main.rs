//! The matcher and its masks, through the public interface.

mod constraint;
mod end_tokens;
mod history;
mod layers;
mod masks;
mod vocabularies;
