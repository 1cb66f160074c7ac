//! Keyword arguments as the engine's `Options`, which has the one table of their names.

use maskwright::{OptionInfo, Options};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyMapping, PyString};

use crate::error::OrRaise;
use crate::recipe::Recipe;
use crate::schema;

/// Reads keyword arguments. `None` leaves an option as it is.
pub(crate) fn read(keywords: &Bound<'_, PyDict>) -> PyResult<Options> {
    let mut options = Options::default();
    // First, so that a limit which is also named by itself wins.
    if let Some(limits) = keywords.get_item("limits")?.filter(|value| !value.is_none()) {
        options.set_limits(limits.cast::<Limits>()?.get().0);
    }
    for (name, value) in keywords {
        match name.extract::<&str>()? {
            "limits" => {}
            "resources" if value.is_none() => {}
            "resources" => {
                for item in value.cast::<PyMapping>()?.items()? {
                    let (uri, schema): (String, Bound<'_, PyAny>) = item.extract()?;
                    options.add_resource(uri, &*schema::text(&schema, None)?);
                }
            }
            name => set(&mut options, known(name)?, &value)?,
        }
    }
    Ok(options)
}

/// An unknown keyword is a `TypeError`, as it is for any Python function.
fn known(name: &str) -> PyResult<&'static OptionInfo> {
    OptionInfo::named(name).map_err(|error| PyTypeError::new_err(error.to_string()))
}

fn set(options: &mut Options, option: &OptionInfo, value: &Bound<'_, PyAny>) -> PyResult<()> {
    let text = if value.is_none() {
        return Ok(());
    } else if value.is_instance_of::<PyBool>() {
        value.is_truthy()?.to_string()
    } else if value.is_instance_of::<PyString>() {
        value.extract()?
    } else if let Ok(number) = value.call_method0("__index__") {
        number.to_string()
    } else {
        let (name, kind) = (option.name, value.get_type().name()?);
        return Err(PyTypeError::new_err(format!("{name} cannot be a {kind}")));
    };
    options.set(option.name, &text).or_raise()
}

/// Limits on size and work. Past one, the answer is a `LimitError`.
///
/// The keywords are `source_bytes`, `nesting`, `automaton_states`, `compile_work`, `step_work` and
/// `cache_bytes`. A grammar's constructor also takes each of them by itself.
#[pyclass(frozen, module = "maskwright")]
pub(crate) struct Limits(pub maskwright::Limits, Recipe);

#[pymethods]
impl Limits {
    #[new]
    #[pyo3(signature = (**limits))]
    fn new(py: Python<'_>, limits: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let mut options = Options::default();
        for (name, value) in limits.into_iter().flatten() {
            let option = known(name.extract()?)?;
            if !option.is_limit {
                return Err(PyTypeError::new_err(format!("`{name}` is not a limit")));
            }
            set(&mut options, option, &value)?;
        }
        Ok(Self(options.limits(), Recipe::new(py, "__new__", (py.get_type::<Self>(),), limits)?))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.1.reduce(py, "Limits")
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

impl Limits {
    pub fn or_default(limits: Option<&Self>) -> maskwright::Limits {
        limits.map(|limits| limits.0).unwrap_or_default()
    }
}

/// The name of every option and limit, and whether it is a limit.
#[pyfunction]
pub(crate) fn option_names() -> Vec<(&'static str, bool)> {
    Options::ALL.iter().map(|option| (option.name, option.is_limit)).collect()
}
