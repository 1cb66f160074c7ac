//! `maskwright._native`: the engine's types as Python classes.
//!
//! Doc comments here become the docstrings. Signatures for type checkers are in
//! `python/maskwright/_native.pyi`.

mod apply;
mod batch;
mod compose;
mod decode;
mod error;
mod grammar;
mod grid;
mod matcher;
mod measure;
mod model;
mod numpy_row;
mod options;
mod recipe;
mod schema;
mod slow_step;
mod tools;
mod vocabulary;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    maskwright::set_slow_work_hook(slow_step::release_gil);
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("AFTER_DRAFT", maskwright_chat::AFTER_DRAFT)?;
    module.add_class::<compose::Thinking>()?;
    module.add_class::<tools::ReplyParser>()?;
    module.add_class::<tools::ToolFormat>()?;
    module.add_class::<decode::Decoder>()?;
    module.add_class::<model::Batcher>()?;
    module.add_class::<model::Connection>()?;
    module.add_class::<model::NativeModel>()?;
    module.add_class::<grammar::Grammar>()?;
    module.add_class::<options::Limits>()?;
    module.add_class::<matcher::Matcher>()?;
    module.add_class::<measure::Measurement>()?;
    module.add_class::<vocabulary::Vocabulary>()?;
    module.add_function(wrap_pyfunction!(apply::overwrite_masked, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_bitmasks, module)?)?;
    module.add_function(wrap_pyfunction!(batch::fill_draft_bitmasks, module)?)?;
    module.add_function(wrap_pyfunction!(options::option_names, module)?)?;
    module.add_function(wrap_pyfunction!(schema::instruction, module)?)?;
    module.add_function(wrap_pyfunction!(tools::end_of_turn_tokens, module)?)?;
    Ok(())
}
