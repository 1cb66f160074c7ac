//! JSON Schema through the public API: stated cases, random schemas and extreme ones.

mod cases;
mod growth;
mod limits;
mod random;
mod tokens;
