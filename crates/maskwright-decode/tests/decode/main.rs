//! Every method against enumeration, on a bigram model small enough to list all its outputs.

mod distributions;
mod interface;
mod limit;
mod measure;
mod toy;
