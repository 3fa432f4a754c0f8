//! A graph as the host describes it, laid out to be run many times.

use std::sync::Arc;

use serde::Deserialize;

use super::op::Op;
use crate::array::Array;
use crate::dtype::DType;
use crate::kernels::elementwise::{self, Loop};
use crate::tensor::{Budget, Tensor};
use crate::{Error, Result};

/// It makes one value, which has the node's own number.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Node {
    pub op: Op,
    pub inputs: Vec<usize>,
    /// The [`Op::Rows`] that it runs for, if not for all.
    pub within: Option<usize>,
    pub dtype: DType,
    /// What is known of the shape of a row, for an input, an output, a result of a call, or what is ensured or decoded.
    pub shape: Option<Vec<Option<usize>>>,
    pub place: usize,
    #[serde(skip)]
    pub function: Option<Loop>,
    /// How many times its value is read.
    #[serde(skip)]
    pub uses: usize,
}

/// Where in the user's code some nodes come from.
#[derive(Deserialize)]
pub struct Place {
    /// Empty for the element's own values.
    pub line: String,
    /// The feature that an error is to name.
    pub feature: Option<String>,
    /// Whether an element that fails here is dropped.
    pub skips: bool,
}

/// Takes the arguments of each of some rows, and gives the results of each.
pub type HostFunction = Box<dyn Fn(Vec<Vec<Array>>, &Budget) -> Result<Vec<Vec<Array>>> + Send + Sync>;

/// What the calls of a program name by their numbers.
#[derive(Default)]
pub struct Callees {
    pub programs: Vec<Arc<Program>>,
    pub functions: Vec<HostFunction>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub(super) nodes: Vec<Node>,
    pub(super) places: Vec<Place>,
    pub(super) outputs: Vec<usize>,
    /// The key that each output has in the element, if any.
    keys: Vec<Option<String>>,
    /// The [`Op::Rows`] that passes every filter, if there is one.
    pub(super) kept: Option<usize>,
    /// The most bytes that an array may take.
    pub limit: usize,
    #[serde(skip)]
    pub(super) constants: Vec<Tensor>,
    #[serde(skip)]
    pub(super) callees: Callees,
}

impl Program {
    /// Makes a program that has been read ready to run.
    pub fn prepared(mut self, constants: Vec<Array>, callees: Callees) -> Result<Self> {
        self.callees = callees;
        self.constants = constants.into_iter().map(Tensor::row_of).collect();
        for number in 0..self.nodes.len() {
            let (earlier, [node, ..]) = self.nodes.split_at_mut(number) else { break };
            for &input in &node.inputs {
                earlier.get_mut(input).ok_or_else(|| Error::invalid("a node of the graph reads a later one"))?.uses +=
                    1;
            }
            if let (Op::Elementwise(name), Some(&last)) = (&node.op, node.inputs.last()) {
                node.function = Some(elementwise::find(name, earlier[last].dtype, node.dtype)?);
            }
        }
        self.outputs.iter().for_each(|&output| self.nodes[output].uses += 1);
        Ok(self)
    }

    /// Which of the element's values it reads.
    pub fn inputs(&self) -> Vec<usize> {
        self.nodes
            .iter()
            .filter_map(|node| if let Op::Input { value, .. } = node.op { Some(value) } else { None })
            .collect()
    }

    pub fn filters(&self) -> bool {
        self.kept.is_some()
    }

    pub fn in_output(&self, number: usize, error: Error) -> Error {
        self.keys[number].iter().fold(error, |error, key| error.in_feature(key.as_bytes()))
    }

    pub fn output_types(&self) -> impl Iterator<Item = DType> {
        self.outputs.iter().map(|&output| self.nodes[output].dtype)
    }
}
