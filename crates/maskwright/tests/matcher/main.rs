//! The matcher and its masks, through the public interface.

mod history;
mod masks;
mod vocabularies;
