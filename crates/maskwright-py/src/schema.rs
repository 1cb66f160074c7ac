//! Reads a JSON Schema and its options from Python values.

use maskwright::{Dialect, ExtraKeys, JsonSchemaOptions, KeyOrder, Whitespace};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyMapping, PyString};

use crate::error::{bad_argument, in_range};
use crate::limits::Limits;

const WHITESPACE: &[(&str, Whitespace)] =
    &[("bounded", Whitespace::Bounded), ("any", Whitespace::Any), ("compact", Whitespace::Compact)];
const KEY_ORDERS: &[(&str, KeyOrder)] = &[("schema", KeyOrder::Schema), ("any", KeyOrder::Any)];
const EXTRA_KEYS: &[(&str, ExtraKeys)] =
    &[("schema", ExtraKeys::Schema), ("forbid", ExtraKeys::Forbid)];
const DIALECTS: &[(&str, Dialect)] = &[
    ("draft4", Dialect::Draft4),
    ("draft6", Dialect::Draft6),
    ("draft7", Dialect::Draft7),
    ("2019-09", Dialect::Draft2019),
    ("2020-12", Dialect::Draft2020),
    ("openapi-3.0", Dialect::OpenApi30),
];

/// A schema's JSON text, and whether it was made from a Python type.
pub(crate) fn text(schema: &Bound<'_, PyAny>, lenient: bool) -> PyResult<(PyBackedStr, bool)> {
    if schema.is_instance_of::<PyString>() {
        return Ok((schema.extract()?, false));
    }
    schema
        .py()
        .import("maskwright._schemas")?
        .call_method1("schema_text", (schema, lenient))?
        .extract()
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
            texts.set_item(uri, text(&schema, false)?.0)?;
        }
        copy.set_item("resources", texts)?;
    }
    Ok(copy)
}

/// `options` with the keyword arguments applied. `None` leaves an option as it is.
pub(crate) fn with_keywords(
    mut options: JsonSchemaOptions,
    keywords: Option<&Bound<'_, PyDict>>,
) -> PyResult<JsonSchemaOptions> {
    for (name, value) in keywords.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
        options = match name.extract::<&str>()? {
            name @ "whitespace" => options.whitespace(named(name, &value, WHITESPACE)?),
            name @ "key_order" => options.key_order(named(name, &value, KEY_ORDERS)?),
            name @ "extra_keys" => options.extra_keys(named(name, &value, EXTRA_KEYS)?),
            name @ "dialect" => options.dialect(named(name, &value, DIALECTS)?),
            name @ "max_whitespace" => options.max_whitespace(in_range(name, &value)?),
            name @ "max_digits" => options.max_digits(in_range(name, &value)?),
            "assert_formats" => options.assert_formats(value.extract()?),
            "lenient" => options.lenient(value.extract()?),
            "base_uri" => options.base_uri(value.extract::<String>()?),
            "limits" => options.limits(value.cast::<Limits>()?.get().0),
            "resources" => with_resources(options, value.cast()?)?,
            name => return Err(PyTypeError::new_err(format!("unknown schema option `{name}`"))),
        };
    }
    Ok(options)
}

fn with_resources(
    options: JsonSchemaOptions,
    resources: &Bound<'_, PyMapping>,
) -> PyResult<JsonSchemaOptions> {
    resources.items()?.iter().try_fold(options, |options, item| {
        let (uri, schema): (String, Bound<'_, PyAny>) = item.extract()?;
        Ok(options.resource(uri, &*text(&schema, false)?.0))
    })
}

pub(crate) fn named<T: Copy>(
    option: &str,
    value: &Bound<'_, PyAny>,
    table: &[(&str, T)],
) -> PyResult<T> {
    let given = value.extract::<&str>()?;
    table.iter().find(|entry| entry.0 == given).map(|entry| entry.1).ok_or_else(|| {
        let names: Vec<&str> = table.iter().map(|entry| entry.0).collect();
        bad_argument(format!("{option} is {given:?}; it must be one of {names:?}"))
    })
}
