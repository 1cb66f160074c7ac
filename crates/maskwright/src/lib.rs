//! Token masks that hold a language model to a JSON Schema, regex or grammar.

#![allow(dead_code, unused_imports)]

mod regex;
