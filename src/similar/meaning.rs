//! The network's vector of a question, as the built-in index keeps it: standardised, in four bits a value.

use super::Word;

/// The distance between two of the 16 levels that loses least of a standard normal value.
const STEP: f32 = 0.335;

/// A packed vector of the built-in model.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Meaning(pub(super) Box<[u8]>);

/// For each dimension, its mean and standard deviation over the indexed questions. Without their common part, the
/// vectors of unrelated questions stand at right angles.
#[derive(Clone, Copy)]
pub(super) struct Spread<'a>(pub(super) &'a [[Word; 2]]);

pub(super) fn spread(vectors: &[Vec<f32>]) -> Vec<[Word; 2]> {
    let of = |dimension: usize| {
        let values = || vectors.iter().map(move |vector| f64::from(vector[dimension]));
        let mean = values().sum::<f64>() / vectors.len() as f64;
        let variance = values().map(|value| (value - mean).powi(2)).sum::<f64>() / vectors.len() as f64;
        [mean, variance.sqrt().max(1e-6)].map(|figure| (figure as f32).to_le_bytes())
    };
    (0..vectors.first().map_or(0, Vec::len)).map(of).collect()
}

impl Spread<'_> {
    /// Two values a byte.
    pub(super) fn pack(self, vector: &[f32]) -> Vec<u8> {
        let standard = |(value, &[mean, deviation]): (&f32, &[Word; 2])| {
            (value - f32::from_le_bytes(mean)) / f32::from_le_bytes(deviation)
        };
        let values = Vec::from_iter(vector.iter().zip(self.0).map(standard));
        let step = STEP * (values.iter().map(|value| value * value).sum::<f32>() / values.len() as f32).sqrt();
        let level = |value: f32| ((value / step + 8.0) as u8).min(15);
        values.as_chunks().0.iter().map(|&[low, high]| level(low) | level(high) << 4).collect()
    }
}

/// Of two packed vectors.
pub(super) fn cosine(a: &[u8], b: &[u8]) -> f32 {
    let values = |byte: u8| [byte & 15, byte >> 4].map(|level| 2 * i16::from(level) - 15);
    let product = |(&a, &b): (&u8, &u8)| {
        let (a, b) = (values(a), values(b));
        i32::from(a[0] * b[0] + a[1] * b[1])
    };
    let dot = |a: &[u8], b: &[u8]| a.iter().zip(b).map(product).sum::<i32>() as f32;
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packing_keeps_the_cosine_and_drops_what_all_vectors_share() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut noise = || Vec::from_iter((0..384).map(|_| rng.f32() + rng.f32() - 1.0));
        let shifted = |own: Vec<f32>| Vec::from_iter(own.iter().zip(1u16..).map(|(x, i)| (x + 5.0) * f32::from(i)));
        let table = spread(&Vec::from_iter((0..400).map(|_| shifted(noise()))));
        for share in [-1.0f32, 0.0, 0.3, 0.8, 1.0] {
            let (a, other) = (noise(), noise());
            let b = Vec::from_iter(a.iter().zip(other).map(|(a, x)| share * a + (1.0 - share * share).sqrt() * x));
            let dot = crate::nn::math::dot;
            let expected = dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt();
            let [a, b] = [a, b].map(|vector| Spread(&table).pack(&shifted(vector)));
            assert!((cosine(&a, &b) - expected).abs() < 0.04, "{} for {expected}", cosine(&a, &b));
        }
    }
}
