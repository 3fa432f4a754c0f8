//! Parsing records that Python holds.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tfrio_core::buffer::Buffer;
use tfrio_core::dtype::DType;
use tfrio_core::example::Survey;
use tfrio_core::padded::{PAD, Padded};
use tfrio_core::parse::{Parser, Row, tensor};

use crate::arrays::{prepare, to_python};
use crate::errors::OrRaise;
use crate::interpreter::{detached, options};
use crate::label::Label;

/// Python's strings copied end to end, which gives them padding and frees them from the GIL.
struct Copied {
    buffer: Buffer,
    lengths: Vec<usize>,
}

impl Copied {
    fn new(py: Python<'_>, strings: &[Bound<'_, PyBytes>]) -> PyResult<Self> {
        let lengths: Vec<usize> = strings.iter().map(|string| string.as_bytes().len()).collect();
        let mut buffer = Buffer::new(lengths.iter().sum::<usize>() + PAD).or_raise(py)?;
        strings.iter().zip(&lengths).fold(0, |at, (string, length)| {
            buffer[at..at + length].copy_from_slice(string.as_bytes());
            at + length
        });
        Ok(Self { buffer, lengths })
    }

    fn iter(&self) -> impl Iterator<Item = Padded<'_>> {
        self.lengths
            .iter()
            .scan(0, |at, &length| Some(Padded::new(&self.buffer[std::mem::replace(at, *at + length)..], length)))
    }
}

#[pyclass(name = "Parser", module = "tfrio._native", frozen)]
pub struct PyParser {
    pub parser: Arc<Parser>,
    pub label: Arc<Label>,
}

#[pymethods]
impl PyParser {
    #[new]
    fn new(py: Python<'_>, spec: &str, names: Vec<Py<PyAny>>) -> PyResult<Self> {
        prepare(py)?;
        Ok(Self { parser: Arc::new(Parser::new(options(spec)?)), label: Arc::new(Label::flat(py, names)?) })
    }

    fn parse<'py>(
        &self,
        py: Python<'py>,
        records: Vec<Bound<'py, PyBytes>>,
        identity: u64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let records = Copied::new(py, &records)?;
        let values = detached(py, |_| {
            let rows: Vec<_> =
                records.iter().zip(0..).map(|(data, row)| Row::new(data, identity.wrapping_add(row))).collect();
            self.parser
                .parse(&rows)
                .map_err(|fault| fault.row.iter().fold(fault.error, |error, &row| error.at_record(row as u64)))
        })?;
        self.label.build(py, &mut values.into_iter())
    }
}

#[pyclass(name = "Survey", module = "tfrio._native")]
#[derive(Default)]
pub struct PySurvey(Survey);

#[pymethods]
impl PySurvey {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add(&mut self, py: Python<'_>, records: Vec<Bound<'_, PyBytes>>) -> PyResult<()> {
        let records = Copied::new(py, &records)?;
        detached(py, |_| {
            records.iter().zip(0..).try_for_each(|(data, row)| self.0.add(data).map_err(|error| error.at_record(row)))
        })
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }
}

#[pyfunction]
pub fn parse_tensor<'py>(
    py: Python<'py>,
    data: Bound<'py, PyBytes>,
    dtype: &str,
    limit: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let (data, dtype): (_, DType) = (data.as_bytes(), options(&format!("{dtype:?}"))?);
    let array = detached(py, |_| tensor::array_of(data, dtype, limit))?;
    to_python(py, array)
}
