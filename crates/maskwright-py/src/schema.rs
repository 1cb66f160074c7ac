//! Reads JSON Schemas from Python values.

use maskwright::{Constraint, Source};
use maskwright_chat::Instruction;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyMapping, PyString};

/// A schema's JSON text. Some of the `options` change the schema that a Python type stands for.
pub(crate) fn text(
    schema: &Bound<'_, PyAny>,
    options: Option<&Bound<'_, PyDict>>,
) -> PyResult<PyBackedStr> {
    if schema.is_instance_of::<PyString>() {
        return schema.extract();
    }
    let module = schema.py().import("maskwright._schemas")?;
    module.call_method1("schema_text", (schema, options))?.extract()
}

/// A copy of the keyword arguments that the caller cannot change: its resources are text.
pub(crate) fn snapshot<'py>(
    py: Python<'py>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyDict>> {
    let copy = keywords.map_or_else(|| Ok(PyDict::new(py)), PyDictMethods::copy)?;
    if let Some(resources) = copy.get_item("resources")?.filter(|value| !value.is_none()) {
        let texts = PyDict::new(py);
        for item in resources.cast::<PyMapping>()?.items()? {
            let (uri, schema): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item.extract()?;
            texts.set_item(uri, text(&schema, keywords)?)?;
        }
        copy.set_item("resources", texts)?;
    }
    Ok(copy)
}

/// The words that ask a model for JSON of this schema, as the command and the server put it.
#[pyfunction]
pub(crate) fn instruction(schema: String, options: &Bound<'_, PyDict>) -> PyResult<String> {
    Ok(describe(schema, options)?.text().to_owned())
}

pub(crate) fn describe(schema: String, options: &Bound<'_, PyDict>) -> PyResult<Instruction> {
    let options = crate::options::read(options)?;
    Ok(Instruction::of(&Constraint { source: Source::JsonSchema(schema), options }))
}
