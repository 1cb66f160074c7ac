//! Every method against enumeration, on a bigram model small enough to list all its outputs.

mod auto;
mod distributions;
mod interface;
mod limit;
#[cfg(feature = "study")]
mod measure;
mod toy;
mod upstream;
