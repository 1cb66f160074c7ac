//! JSON Schema through the public API: stated cases, random schemas and extreme ones.

mod budgets;
mod cases;
mod large;
mod limits;
mod quotes;
mod random;
mod tokens;
