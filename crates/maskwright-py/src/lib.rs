//! `maskwright._native`: the engine's types as Python classes.
//!
//! Docstrings and signatures for type checkers are in `python/maskwright/_native.pyi`.

mod apply;
mod batch;
mod compose;
mod decode;
mod error;
mod grammar;
mod grid;
mod limits;
mod matcher;
mod measure;
mod recipe;
mod schema;
mod tools;
mod vocabulary;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<compose::Thinking>()?;
    module.add_class::<tools::ToolFormat>()?;
    module.add_class::<decode::Decoder>()?;
    module.add_class::<grammar::Grammar>()?;
    module.add_class::<limits::Limits>()?;
    module.add_class::<matcher::Matcher>()?;
    module.add_class::<measure::Measurement>()?;
    module.add_class::<vocabulary::Vocabulary>()?;
    module.add_function(wrap_pyfunction!(apply::overwrite_masked, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_bitmasks, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_draft_bitmasks, module)?)?;
    Ok(())
}
