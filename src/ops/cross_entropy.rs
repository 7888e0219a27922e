//! Cross-entropy against weighted targets. A target row need not sum to 1: its sum is the example's weight, so
//! class weights, smoothing and missing labels (all zeros) need no code of their own on the device.

use candle_core::{D, Tensor};

/// Returns one row's loss, and turns its logits into their gradient.
pub(crate) fn forward_and_backward(logits: &mut [f32], targets: &[f32]) -> f32 {
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    let log_total = top + logits.iter().map(|logit| (logit - top).exp()).sum::<f32>().ln();
    let weight: f32 = targets.iter().sum();
    let mut loss = 0.0;
    for (logit, target) in logits.iter_mut().zip(targets) {
        loss -= target * (*logit - log_total);
        *logit = weight * (*logit - log_total).exp() - target;
    }
    loss
}

/// The sum over all rows.
pub(crate) fn portable(logits: &Tensor, targets: &Tensor) -> candle_core::Result<Tensor> {
    (candle_nn::ops::log_softmax(logits, D::Minus1)? * targets)?.sum_all()?.neg()
}

#[cfg(test)]
mod tests {
    use super::super::checks::{assert_close, flat, for_each_case};

    #[test]
    fn tuned_matches_portable() {
        for_each_case(|case| {
            let classes = case.rng.usize(1..30);
            let logits = case.input(&[1, classes], 9.0);
            let targets = case.input(&[1, classes], 1.0).var.relu().unwrap();
            let loss = super::portable(&logits.var, &targets).unwrap();
            let mut gradient = logits.values.clone();
            assert_close(&[super::forward_and_backward(&mut gradient, &flat(&targets))], &flat(&loss), 1e-4);
            assert_close(&gradient, &logits.gradient(&loss.backward().unwrap()), 1e-4);
        });
    }
}
