//! `maskwright._native`: the engine's types as Python classes.
//!
//! Docstrings and signatures for type checkers are in `python/maskwright/_native.pyi`.

mod error;
mod grammar;
mod limits;
mod matcher;
mod row;
mod schema;
mod vocabulary;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<grammar::Grammar>()?;
    module.add_class::<limits::Limits>()?;
    module.add_class::<matcher::Matcher>()?;
    module.add_class::<vocabulary::Vocabulary>()?;
    Ok(())
}
