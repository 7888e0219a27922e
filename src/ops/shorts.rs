//! int16 matrix products on AVX2, for training.
//!
//! Each vector along the summed dimension is scaled to the same length, so that by Cauchy–Schwarz no sum of products
//! can overflow, and about ten bits of each value survive. Two values share a 32-bit word. The right operand is packed
//! into panels of 16 columns, `[panel][word][16]`, and a tile of 6 rows by one panel stays in registers.

use std::arch::x86_64::*;

use super::buffer::Buffer;
use super::panels::Finish;

pub(super) const PANEL: usize = 16;
const TILE: usize = 6;
/// A block of left rows that stays in the second-level cache while the panels pass by.
const BLOCK_WORDS: usize = 40 * 1024;
/// Below `i16::MAX`, with room for rounding.
const LENGTH: f32 = 32_000.0;

/// Rounded vectors, each with the step that its integers count in.
#[derive(Default)]
pub(super) struct Shorts {
    words: Buffer,
    steps: Buffer,
}

/// NaN and infinity pass through the step into the product, where training looks for them.
#[inline(always)]
fn step(squares: f32) -> f32 {
    (squares + 1e-30).sqrt() / LENGTH
}

#[target_feature(enable = "avx2")]
#[inline]
pub(super) fn load(values: &[f32]) -> __m256 {
    // SAFETY: the slice has 8 values.
    unsafe { _mm256_loadu_ps(values[..8].as_ptr()) }
}

#[target_feature(enable = "avx2")]
#[inline]
pub(super) fn store<T: bytemuck::Pod>(target: &mut [T], value: __m256i) {
    // SAFETY: the slice has 32 bytes, and any bytes make a `T`.
    unsafe { _mm256_storeu_si256(target[..32 / size_of::<T>()].as_mut_ptr().cast(), value) }
}

impl Shorts {
    fn count(&self) -> usize {
        self.steps.values::<f32>().len()
    }

    /// Rounds each row, as a left operand.
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn round_rows(&mut self, values: &[f32], width: usize) {
        let (words, steps) = (self.words.sized::<u32>(values.len() / 2), self.steps.sized(values.len() / width));
        for ((row, words), kept) in values.chunks_exact(width).zip(words.chunks_exact_mut(width / 2)).zip(steps) {
            *kept = step(super::math::dot(row, row));
            let scale = _mm256_set1_ps(1.0 / *kept);
            for (values, words) in row.chunks_exact(16).zip(words.chunks_exact_mut(8)) {
                let part = |start: usize| _mm256_cvtps_epi32(_mm256_mul_ps(load(&values[start..]), scale));
                store(words, _mm256_permute4x64_epi64::<0b11_01_10_00>(_mm256_packs_epi32(part(0), part(8))));
            }
        }
    }

    /// Rounds each column, into panels. An odd last row is paired with zeros.
    #[target_feature(enable = "avx2,fma")]
    pub(super) fn round_columns(&mut self, values: &[f32], width: usize) {
        let depth = (values.len() / width).div_ceil(2);
        let (words, steps) = (self.words.sized::<u32>(depth * width), self.steps.zeroed(width));
        for row in values.chunks_exact(width) {
            steps.iter_mut().zip(row).for_each(|(squares, value)| *squares = value.mul_add(*value, *squares));
        }
        steps.iter_mut().for_each(|squares| *squares = 1.0 / step(*squares));
        // Sixteen rows at a time, so that a panel is written in runs.
        for (run, rows) in values.chunks(16 * width).enumerate() {
            for column in (0..width).step_by(8) {
                let scale = load(&steps[column..]);
                let round = |row: &[f32]| _mm256_cvtps_epi32(_mm256_mul_ps(load(&row[column..]), scale));
                let target = &mut words[(column / PANEL * depth + 8 * run) * PANEL + column % PANEL..];
                for (word, pair) in rows.chunks(2 * width).enumerate() {
                    let second = if pair.len() > width { round(&pair[width..]) } else { _mm256_setzero_si256() };
                    let both = _mm256_blend_epi16::<0b1010_1010>(round(pair), _mm256_slli_epi32::<16>(second));
                    store(&mut target[word * PANEL..], both);
                }
            }
        }
        steps.iter_mut().for_each(|scale| *scale = 1.0 / *scale);
    }

    /// Packs the result of `round_rows` into panels, with its rows as columns.
    pub(super) fn turn(&mut self, rows: &Self) {
        self.steps.sized(rows.count()).copy_from_slice(rows.steps.values::<f32>());
        let words = rows.words.values();
        fill_panels(words, words.len() / rows.count(), self.words.sized(words.len() / PANEL));
    }
}

/// Packs a matrix that has one row of `depth` words for each column of the product.
pub(super) fn fill_panels(rows: &[u32], depth: usize, panels: &mut [[u32; PANEL]]) {
    for (panel, rows) in panels.chunks_exact_mut(depth).zip(rows.chunks_exact(PANEL * depth)) {
        for (column, row) in rows.chunks_exact(depth).enumerate().take(PANEL) {
            panel.iter_mut().zip(row).for_each(|(words, &word)| words[column] = word);
        }
    }
}

/// `left · right`, where `left` comes from `round_rows`.
#[target_feature(enable = "avx2,fma")]
pub(super) fn multiply(result: &mut [f32], left: &Shorts, right: &Shorts, finish: Finish) {
    let (words, steps, columns) = (left.words.values::<u32>(), left.steps.values::<f32>(), right.count());
    let depth = right.words.values::<u32>().len() / columns;
    let block = steps.len().div_ceil(words.len().div_ceil(BLOCK_WORDS).max(1)).next_multiple_of(TILE).max(TILE);
    for ((words, steps), result) in
        words.chunks(block * depth).zip(steps.chunks(block)).zip(result.chunks_mut(block * columns))
    {
        multiply_block(result, (words, depth, 1), steps, right, finish);
    }
}

/// `result += leftᵀ · right`, where both come from `round_columns`: a weight's gradient.
#[target_feature(enable = "avx2,fma")]
pub(super) fn add_transposed(result: &mut [f32], left: &Shorts, right: &Shorts) {
    let (words, steps) = (left.words.values::<u32>(), left.steps.values::<f32>());
    let panels = words.chunks_exact(words.len() / steps.len() * PANEL).zip(steps.chunks_exact(PANEL));
    for ((words, steps), result) in panels.zip(result.chunks_exact_mut(PANEL * right.count())) {
        multiply_block(result, (words, 1, PANEL), steps, right, Finish::Add);
    }
}

/// Multiplies the rows of `left`, one for each of `steps`, by every panel.
#[target_feature(enable = "avx2,fma")]
#[inline]
fn multiply_block(
    result: &mut [f32],
    (left, row_stride, depth_stride): (&[u32], usize, usize),
    steps: &[f32],
    right: &Shorts,
    finish: Finish,
) {
    let (rows, columns, panels) = (steps.len(), right.count(), right.words.values::<[__m256i; 2]>());
    let depth = panels.len() * PANEL / columns;
    assert!((rows - 1) * row_stride + (depth - 1) * depth_stride < left.len());
    for (index, panel) in panels.chunks_exact(depth).enumerate() {
        let column_steps = [0, 8].map(|part| load(&right.steps.values()[index * PANEL + part..]));
        macro_rules! tile {
            ($rows:expr, $first:expr) => {{
                let result = &mut result[$first * columns + index * PANEL..];
                for row in 0..$rows {
                    _mm_prefetch::<_MM_HINT_T0>(result[row * columns..].as_ptr().cast());
                    _mm_prefetch::<_MM_HINT_T0>(result[row * columns + PANEL - 1..].as_ptr().cast());
                }
                let mut sums = [[_mm256_setzero_si256(); 2]; $rows];
                let start = left[$first * row_stride..].as_ptr();
                for (k, words) in panel.iter().enumerate() {
                    for row in 0..$rows {
                        // SAFETY: the assertion bounds every read of `left`.
                        let word = _mm256_set1_epi32(unsafe { *start.add(row * row_stride + k * depth_stride) } as i32);
                        sums[row] =
                            [add_products(sums[row][0], word, words[0]), add_products(sums[row][1], word, words[1])];
                    }
                }
                for (row, sums) in sums.into_iter().enumerate() {
                    for (part, sum) in sums.into_iter().enumerate() {
                        let target = &mut result[row * columns + 8 * part..];
                        let before = match finish {
                            Finish::Store => _mm256_setzero_ps(),
                            Finish::Add => load(target),
                            Finish::StoreWithBias(bias) => load(&bias[index * PANEL + 8 * part..]),
                        };
                        let sum = _mm256_mul_ps(_mm256_cvtepi32_ps(sum), column_steps[part]);
                        store(
                            target,
                            _mm256_castps_si256(_mm256_fmadd_ps(sum, _mm256_set1_ps(steps[$first + row]), before)),
                        );
                    }
                }
                $rows
            }};
        }
        let mut first = 0;
        while first < rows {
            first += match rows - first {
                TILE.. => tile!(TILE, first),
                4.. => tile!(4, first),
                2.. => tile!(2, first),
                _ => tile!(1, first),
            };
        }
    }
}

/// In assembly, because the compiler would otherwise hold several products at once, and run out of registers.
#[target_feature(enable = "avx2")]
#[inline]
fn add_products(mut sum: __m256i, a: __m256i, b: __m256i) -> __m256i {
    // SAFETY: only the named registers change.
    unsafe {
        std::arch::asm!(
            "vpmaddwd {products}, {a}, {b}",
            "vpaddd {sum}, {sum}, {products}",
            sum = inout(ymm_reg) sum,
            products = out(ymm_reg) _,
            a = in(ymm_reg) a,
            b = in(ymm_reg) b,
            options(nomem, nostack, preserves_flags),
        );
    }
    sum
}
