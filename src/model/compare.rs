//! How far the portable network on a device is from the tuned one on the CPU, in f32, with the same weights.

use candle_core::{DType, Device};
use serde::Serialize;

use super::matrix::Matrix;
use super::portable::{Portable, gradients, upload};
use super::tuned::{Tuned, Workspace};
use super::{Example, Model, Output};
use crate::Result;
use crate::ops::dropout::Dropout;
use crate::ops::precision::Precision;
use crate::text::input::Input;

/// A parameter's gradient is measured against at least this share of the whole, since some are zero but for rounding.
const LEAST_SHARE: f64 = 1e-3;

/// Each error is the length of a difference over the length of the CPU's values. What is not finite prints as null.
#[derive(Serialize)]
pub(crate) struct Comparison {
    products: &'static str,
    logit_error: f64,
    loss_error: f64,
    gradient_error: f64,
    worst_parameter: String,
    worst_parameter_error: f64,
}

/// One comparison for each type of product, with dropout and with made-up labels.
pub(crate) fn compare(model: &Model, inputs: &[Input], device: &Device, types: &[DType]) -> Result<Vec<Comparison>> {
    let layout = model.config.layout();
    let weights: Vec<Matrix> = model.weights.iter().cloned().map(Matrix::widened).collect();
    let classes = layout.heads.map(|head| head.map_or(0, |head| layout.slots[head.weight].rows));
    let mut rng = fastrand::Rng::with_seed(0);
    let examples: Vec<Example> = inputs.iter().map(|input| example(input.clone(), classes, &mut rng)).collect();
    let (examples, dropout) = (Vec::from_iter(&examples), Dropout::new(0.1, layout.width, 0));

    let (tuned, mut space) = (Tuned::new(layout.clone(), &weights, Precision::F32), Workspace::default());
    let cpu_logits = logits(inputs.iter().map(|input| tuned.predict(&weights, input, &mut space)));
    let mut cpu_gradients: Vec<Vec<f32>> = layout.slots.iter().map(|slot| vec![0.0; slot.size()]).collect();
    let cpu_loss = tuned.learn((&weights, Some(&dropout)), &examples, &mut cpu_gradients, &mut space);
    let whole = cpu_gradients.concat();
    let least = LEAST_SHARE * length(whole.iter().copied());

    let tensors = weights.iter().map(|matrix| upload(matrix, device)).collect::<Result<Vec<_>, _>>()?;
    let compare_in = |&products: &DType| {
        let outputs = Portable::new(&layout, &tensors, products, None)?.predict(&Vec::from_iter(inputs))?;
        let (loss, found) = gradients(&layout, &tensors, products, Some(dropout.masks_on(device)?), &examples)?;
        let found = found.iter().map(|gradient| gradient.flatten_all()?.to_vec1()).collect::<Result<Vec<_>, _>>()?;
        let errors = found.iter().zip(&cpu_gradients).map(|(found, expected)| error(found, expected, least));
        let (worst, worst_error) = errors.enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        Ok(Comparison {
            products: products.as_str(),
            logit_error: error(&logits(outputs.into_iter()), &cpu_logits, 0.0),
            loss_error: error(&[loss.to_scalar()?], &[cpu_loss], 0.0),
            gradient_error: error(&found.concat(), &whole, 0.0),
            worst_parameter: layout.slots[worst].name.clone(),
            worst_parameter_error: worst_error,
        })
    };
    types.iter().map(compare_in).collect()
}

fn example(mut input: Input, classes: [usize; 3], rng: &mut fastrand::Rng) -> Example {
    input.posts.iter_mut().for_each(|post| post.noise = rng.u32(..));
    let mut target = |count: usize| {
        let truth = rng.choice(0..count);
        (0..count).map(|index| f32::from(Some(index) == truth)).collect()
    };
    Example { targets: classes.map(&mut target), fix: target(input.posts.len()), acts: Vec::new(), input }
}

fn logits(outputs: impl Iterator<Item = Output>) -> Vec<f32> {
    outputs.flat_map(|output| output.each().map(Vec::as_slice).concat()).collect()
}

fn length(values: impl Iterator<Item = f32>) -> f64 {
    values.map(|value| f64::from(value).powi(2)).sum::<f64>().sqrt()
}

fn error(found: &[f32], expected: &[f32], least: f64) -> f64 {
    assert_eq!(found.len(), expected.len());
    length(found.iter().zip(expected).map(|(a, b)| a - b)) / length(expected.iter().copied()).max(least)
}
