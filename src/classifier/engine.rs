//! Runs the network in the form that suits the device.

use std::cell::RefCell;

use rayon::prelude::*;

use crate::model::matrix::Matrix;
use crate::model::portable::{Portable, product_type, upload};
use crate::model::tuned::{Tuned, Workspace};
use crate::model::{Model, Output, is_tuned};
use crate::ops::linear::Precision;
use crate::text::input::Input;
use crate::{Result, device};

pub(super) enum Engine {
    Tuned(Tuned),
    Portable { network: Portable, batch_size: usize },
}

thread_local!(static WORKSPACE: RefCell<Workspace> = RefCell::default());

impl Engine {
    pub(super) fn new(model: &Model, device: &candle_core::Device) -> Result<Self> {
        let layout = model.config.layout();
        if is_tuned(device)? {
            return Ok(Self::Tuned(Tuned::new(layout, &model.weights, Precision::Int8)));
        }
        let weights = model.weights.iter().map(|matrix| upload(matrix, device)).collect::<Result<Vec<_>, _>>()?;
        let network = Portable::new(&layout, &weights, product_type(device), None)?;
        Ok(Self::Portable { network, batch_size: if device.is_cpu() { 1 } else { 128 } })
    }

    pub(super) fn batch_size(&self) -> usize {
        match self {
            Self::Tuned(_) => 1,
            Self::Portable { batch_size, .. } => *batch_size,
        }
    }

    pub(super) fn run(&self, weights: &[Matrix], inputs: &[Input]) -> Result<Vec<Output>> {
        match self {
            Self::Tuned(network) => {
                let predict = |input| WORKSPACE.with_borrow_mut(|space| network.predict(weights, input, space));
                Ok(inputs.par_iter().with_max_len(1).map(predict).collect())
            }
            Self::Portable { network, batch_size } => {
                let batches = inputs.chunks(*batch_size).map(|batch| within_memory(network, &Vec::from_iter(batch)));
                Ok(batches.collect::<Result<Vec<_>>>()?.concat())
            }
        }
    }
}

fn within_memory(network: &Portable, inputs: &[&Input]) -> Result<Vec<Output>> {
    match network.predict(inputs).map_err(Into::into) {
        Err(error) if device::is_out_of_memory(&error) && inputs.len() > 1 => {
            let (first, second) = inputs.split_at(inputs.len() / 2);
            Ok([within_memory(network, first)?, within_memory(network, second)?].concat())
        }
        result => result,
    }
}
