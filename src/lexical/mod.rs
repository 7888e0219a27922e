//! Linear models over the words and word pairs of a whole thread. They see what the token budget cut.

pub(crate) mod features;
pub(crate) mod fit;
mod standing;
pub(crate) mod words;

use self::features::Features;
use crate::nn::matrix::Matrix;

/// Weights for the n-grams of one task, found by their hashes.
#[derive(Clone)]
pub(crate) struct Ngrams {
    /// Ascending.
    pub(crate) keys: Vec<u32>,
    /// `[1, keys]`: inverse document frequencies.
    pub(crate) rarity: Matrix,
    /// `[keys, outputs]`.
    pub(crate) weights: Matrix,
}

impl Ngrams {
    pub(crate) fn scores(&self, features: &Features) -> Vec<f32> {
        let mut scores = vec![0.0; self.weights.columns];
        for (row, value) in self.weigh(features, 0.0) {
            self.weights.add_row(row as usize, value, &mut scores);
        }
        scores
    }

    /// The rows of the known n-grams with their TF-IDF values, each field scaled to its own length. The others add
    /// to that length with `unknown_rarity`, so that a few known words among many do not speak for the whole text.
    pub(crate) fn weigh(&self, features: &Features, unknown_rarity: f32) -> Vec<(u32, f32)> {
        let mut values = Vec::new();
        for field in &features.fields {
            let start = values.len();
            values.extend(field.counts.iter().filter_map(|&(key, count)| {
                let row = self.find(key)?;
                Some((row as u32, (1.0 + (count as f32).ln()) * self.rarity.at(0, row)))
            }));
            let unknown = (field.counts.len() - (values.len() - start)) as f32 * unknown_rarity * unknown_rarity;
            let length = (values[start..].iter().map(|(_, value)| value * value).sum::<f32>() + unknown).sqrt();
            values[start..].iter_mut().for_each(|(_, value)| *value *= field.weight / length.max(1e-6));
        }
        values
    }

    pub(crate) fn rarity_of(&self, key: u32) -> Option<f32> {
        self.find(key).map(|row| self.rarity.at(0, row))
    }

    /// Hashes are spread evenly, so a key stands close to where its value says.
    fn find(&self, key: u32) -> Option<usize> {
        let count = self.keys.len();
        let guess = ((u64::from(key) * count as u64) >> 32) as usize;
        let near = guess.saturating_sub(256)..count.min(guess + 256);
        let is_near = self.keys.get(near.start)? <= &key && key <= self.keys[near.end - 1];
        let range = if is_near { near } else { 0..count };
        Some(range.start + self.keys[range].binary_search(&key).ok()?)
    }
}
