//! The whole network: the tuned form against the portable one.

use candle_core::{DType, Device, Tensor, Var};

use super::Example;
use super::config::{Architecture, LabelSets, StackShape};
use super::layout::{Layout, TrainingHeads};
use super::matrix::Matrix;
use super::portable::{Portable, upload};
use super::tuned::{Tuned, Workspace};
use crate::ops::checks::{assert_close, flat};
use crate::ops::cpu::at_each_level;
use crate::ops::dropout::Dropout;
use crate::ops::precision::Precision;
use crate::text::input::{Input, PostInput, TRAIT_ROWS};

/// A small network with lively weights, and a few threads for it.
pub(crate) fn sample() -> (Layout, Vec<Matrix>, Vec<Example>) {
    let stack = StackShape { layers: 2, heads: 2, inner_width: 128 };
    let architecture =
        Architecture { vocabulary: 50, positions: 48, width: 64, epsilon: 1e-12, encoder: stack, reader: stack };
    let names = |count: usize| (0..count).map(|index| index.to_string()).collect();
    let layout = Layout::new(
        &architecture,
        &LabelSets { cause: names(5), status: names(3), fix: true },
        TrainingHeads { note_words: 7, acts: 4 },
    );
    let mut rng = fastrand::Rng::with_seed(3);
    let mut weights: Vec<Matrix> = layout.slots.iter().map(|slot| slot.initial(1)).collect();
    weights.iter_mut().flat_map(Matrix::floats_mut).for_each(|value| *value += 0.3 * (rng.f32() - 0.5));
    let examples = [1, 4, 2, 60].map(|count| {
        let post = |_| PostInput {
            tokens: (0..rng.usize(2..48)).map(|_| rng.u32(..40)).collect(),
            role: rng.u32(..4),
            traits: std::array::from_fn(|_| rng.u32(..TRAIT_ROWS as u32)),
            noise: rng.u32(..),
        };
        let input = Input { posts: (0..count).map(post).collect() };
        let [cause, status, note, fix] =
            [5, 3, 7, count].map(|count| (0..count).map(|_| rng.f32() / count as f32).collect());
        Example {
            input,
            targets: [cause, status, note],
            fix,
            acts: (0..4 * count).map(|_| rng.f32() / (4 * count) as f32).collect(),
        }
    });
    (layout, weights, examples.into())
}

#[test]
fn every_parameter_gets_the_same_gradient_in_both_forms() {
    let (layout, weights, examples) = sample();
    let (examples, dropout) = (Vec::from_iter(&examples), Dropout::new(0.1, 64, 5));
    let variables: Vec<Tensor> = weights
        .iter()
        .map(|matrix| Var::from_tensor(&upload(matrix, &Device::Cpu).unwrap()).unwrap().into_inner())
        .collect();
    let masks = dropout.masks_on(&Device::Cpu).ok();
    let loss = Portable::new(&layout, &variables, DType::F32, masks).unwrap().loss(&examples).unwrap();
    let expected = loss.backward().unwrap();
    at_each_level(|| {
        for (precision, tolerance) in [(Precision::F32, 1e-3), (Precision::Bf16, 0.06)] {
            let mut gradients: Vec<Vec<f32>> = layout.slots.iter().map(|slot| vec![0.0; slot.size()]).collect();
            let (network, mut space) = (Tuned::new(layout.clone(), &weights, precision), Workspace::default());
            let parts = examples
                .chunks(3)
                .map(|part| network.learn((&weights, Some(&dropout)), part, &mut gradients, &mut space));
            assert_close(&[parts.sum()], &flat(&loss), tolerance);
            for ((slot, variable), found) in layout.slots.iter().zip(&variables).zip(&gradients) {
                let expected = flat(expected.get(variable).unwrap_or_else(|| panic!("{} gets no gradient", slot.name)));
                // A softmax over posts does not see what is added to all of them.
                if slot.name != "head.fix.bias" {
                    assert!(expected.iter().any(|value| value.abs() > 1e-5), "{} gets a zero gradient", slot.name);
                    assert_close(found, &expected, tolerance);
                }
            }
        }
    });
}

#[test]
fn a_thread_scores_the_same_alone_in_a_batch_and_in_each_form() {
    let (layout, weights, examples) = sample();
    let tensors: Vec<Tensor> = weights.iter().map(|matrix| upload(matrix, &Device::Cpu).unwrap()).collect();
    let portable = Portable::new(&layout, &tensors, DType::F32, None).unwrap();
    let inputs: Vec<&Input> = examples.iter().map(|example| &example.input).collect();
    let all = |output: &super::Output| output.each().map(Vec::as_slice).concat();
    for (input, expected) in inputs.iter().zip(portable.predict(&inputs).unwrap()) {
        assert_close(&all(&portable.predict(&[input]).unwrap()[0]), &all(&expected), 1e-4);
        at_each_level(|| {
            for (precision, tolerance) in [(Precision::F32, 1e-4), (Precision::Int8, 0.05)] {
                let output =
                    Tuned::new(layout.clone(), &weights, precision).predict(&weights, input, &mut Workspace::default());
                assert_close(&all(&output), &all(&expected), tolerance);
            }
        });
    }
}
