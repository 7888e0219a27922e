//! Scalar and row arithmetic, written so that the compiler vectorises it at every level.

const LANES: usize = 16;

/// `e^x` for `x <= 0`, to within 3e-7 relative.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    // Stopping at e^-60 keeps what is multiplied by the result clear of the slow subnormal range.
    let x = larger(-60.0, x);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * std::f32::consts::LN_2;
    let series = polynomial(rest, [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]);
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// An odd number of coefficients, highest power first. Even and odd powers run side by side, since one long chain of
/// dependent steps would leave the processor waiting.
#[inline(always)]
pub(crate) fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    const { assert!(N % 2 == 1 && N > 1) };
    let (square, mut even, mut odd) = (x * x, coefficients[0], coefficients[1]);
    for index in 1..N / 2 {
        even = even * square + coefficients[2 * index];
        odd = odd * square + coefficients[2 * index + 1];
    }
    even * square + (odd * x + coefficients[N - 1])
}

/// One instruction, which `f32::max` is not. A NaN in `b` comes through.
#[inline(always)]
pub(crate) fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub(crate) fn smaller(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// The sum of `term(a[i], b[i])`, in the same order at every level.
#[inline(always)]
pub(crate) fn sum_of(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((a_whole, a_rest), (b_whole, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut lanes = [0.0; LANES];
    for (a, b) in a_whole.iter().zip(b_whole) {
        for lane in 0..LANES {
            lanes[lane] += term(a[lane], b[lane]);
        }
    }
    // Hides the lanes' later use, which would make the compiler split the loop above into narrow vectors.
    let lanes = std::hint::black_box(lanes);
    let quarter: [f32; 4] = std::array::from_fn(|i| (lanes[i] + lanes[i + 8]) + (lanes[i + 4] + lanes[i + 12]));
    let rest: f32 = a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b)).sum();
    (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]) + rest
}

#[inline(always)]
pub(crate) fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_of(a, b, |a, b| a * b)
}

/// Each is a list of keys with their values, ascending by key.
pub(crate) fn sparse_dot(one: &[(u32, f32)], other: &[(u32, f32)]) -> f32 {
    let (mut own, mut others, mut sum) = (0, 0, 0.0);
    while let (Some(a), Some(b)) = (one.get(own), other.get(others)) {
        sum += if a.0 == b.0 { a.1 * b.1 } else { 0.0 };
        own += usize::from(a.0 <= b.0);
        others += usize::from(b.0 <= a.0);
    }
    sum
}

#[inline(always)]
pub(crate) fn add_scaled(sum: &mut [f32], row: &[f32], scale: f32) {
    for (sum, value) in sum.iter_mut().zip(row) {
        *sum += value * scale;
    }
}

pub(crate) fn softmax(logits: &[f32]) -> Vec<f32> {
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    let mut shares: Vec<f32> = logits.iter().map(|logit| (logit - top).exp()).collect();
    let total: f32 = shares.iter().sum();
    shares.iter_mut().for_each(|share| *share /= total);
    shares
}

/// The first of the largest.
pub(crate) fn argmax(values: &[f32]) -> usize {
    (0..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

/// Scales to length 1, unless it is all zero.
pub(crate) fn normalise(vector: &mut [f32]) {
    let length = dot(vector, vector).sqrt().max(1e-12);
    vector.iter_mut().for_each(|value| *value /= length);
}

/// Fills `bytes` with `row` as signed bytes, and returns what one step is worth.
pub(crate) fn quantise(row: &[f32], bytes: &mut [i8]) -> f32 {
    let scale = row.iter().fold(0.0, |top, value| larger(top, value.abs())) / 127.0;
    let inverse = if scale > 0.0 { 1.0 / scale } else { 0.0 };
    for (byte, value) in bytes.iter_mut().zip(row) {
        *byte = (value * inverse + 0.5f32.copysign(*value)) as i8;
    }
    scale
}

pub(crate) fn dequantise(bytes: &[i8], scales: &[f32]) -> Vec<f32> {
    let mut values = Vec::with_capacity(bytes.len());
    for (row, scale) in bytes.chunks_exact(bytes.len() / scales.len()).zip(scales) {
        values.extend(row.iter().map(|&byte| f32::from(byte) * scale));
    }
    values
}

#[cfg(test)]
mod tests {
    #[test]
    fn exp_matches_the_standard_library() {
        for step in 0..2000 {
            let x = step as f32 * -0.01;
            assert!((super::exp(x) / x.exp() - 1.0).abs() < 2e-6, "{x}");
        }
        assert!(super::exp(f32::MIN) < 1e-25);
        assert!(super::exp(f32::NAN).is_nan());
    }
}
