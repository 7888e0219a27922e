//! 8-bit by 7-bit matrix products on AVX2, for prediction.
//!
//! AVX2 sums byte products in 16 bits. Each row of weights is shrunk, to about 7 bits, until every sum of four products
//! fits. Words and panels are laid out as in `shorts`, with four values to a word.

use std::arch::x86_64::*;

use super::panels::Int8Weights;
use super::shorts::{PANEL, fill_panels, load, store};

const TILE: usize = 3;
/// A block of left rows that stays in the second-level cache while the panels pass by.
const BLOCK_WORDS: usize = 48 * 1024;
/// With 2 more from rounding, and times 255, this still fits 16 bits.
const MOST_IN_A_SUM: i16 = 126;

/// The largest total of the positive weights, or of the negative ones, among four that share a 16-bit sum.
#[target_feature(enable = "avx2")]
fn heaviest_sum(row: &[i8]) -> i16 {
    let (zero, mut heaviest) = (_mm256_setzero_si256(), _mm256_setzero_si256());
    for &bytes in row.as_chunks::<32>().0 {
        let bytes: __m256i = bytemuck::cast(bytes);
        for one_sign in [_mm256_max_epi8(bytes, zero), _mm256_abs_epi8(_mm256_min_epi8(bytes, zero))] {
            let pairs = _mm256_maddubs_epi16(one_sign, _mm256_set1_epi8(1));
            heaviest =
                _mm256_max_epi16(heaviest, _mm256_add_epi16(pairs, _mm256_shuffle_epi32::<0b10_11_00_01>(pairs)));
        }
    }
    bytemuck::cast::<_, [i16; 16]>(heaviest).into_iter().fold(0, i16::max)
}

/// Packs int8 rows. `companion` receives the rows' new scales, then their sums.
#[target_feature(enable = "avx2")]
pub(super) fn pack(rows: &[i8], scales: &[f32], panels: &mut [[u32; PANEL]], companion: &mut [f32]) {
    let width = rows.len() / scales.len();
    let (new_scales, sums) = companion.split_at_mut(scales.len());
    let mut words = vec![0u32; PANEL * width / 4];
    for (index, panel) in panels.chunks_exact_mut(width / 4).enumerate() {
        let shrunk = bytemuck::cast_slice_mut::<u32, i8>(&mut words).chunks_exact_mut(width);
        for (row, shrunk) in (index * PANEL..).zip(shrunk) {
            let bytes = &rows[row * width..][..width];
            // In 128ths.
            let factor = 128 * MOST_IN_A_SUM / heaviest_sum(bytes).max(MOST_IN_A_SUM);
            for (shrunk, &byte) in shrunk.iter_mut().zip(bytes) {
                *shrunk = ((i16::from(byte) * factor + 64) >> 7) as i8;
            }
            new_scales[row] = scales[row] * 128.0 / f32::from(factor);
            sums[row] = shrunk.iter().map(|&byte| i32::from(byte)).sum::<i32>() as f32 * new_scales[row];
        }
        fill_panels(&words, width / 4, panel);
    }
}

/// Rounds each row to unsigned bytes, so that a value is `lowest + step * byte`, with `[lowest, step]` in `ranges`.
#[target_feature(enable = "avx2,fma")]
pub(super) fn quantise_rows(values: &[f32], words: &mut [u32], ranges: &mut [[f32; 2]]) {
    let width = values.len() / ranges.len();
    let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    for ((row, words), range) in values.chunks_exact(width).zip(words.chunks_exact_mut(width / 4)).zip(ranges) {
        let (mut low, mut high) = (load(row), load(row));
        for values in row.chunks_exact(16) {
            let (a, b) = (load(values), load(&values[8..]));
            (low, high) = (_mm256_min_ps(low, _mm256_min_ps(a, b)), _mm256_max_ps(high, _mm256_max_ps(a, b)));
        }
        let [low, high]: [[f32; 8]; 2] = bytemuck::cast([low, high]);
        let lowest = low.into_iter().fold(f32::MAX, f32::min);
        let step = ((high.into_iter().fold(f32::MIN, f32::max) - lowest) / 255.0).max(1e-20);
        *range = [lowest, step];
        let (scale, shift) = (_mm256_set1_ps(1.0 / step), _mm256_set1_ps(-lowest / step));
        for (values, words) in row.chunks_exact(32).zip(words.chunks_exact_mut(8)) {
            let part = |start: usize| _mm256_cvtps_epi32(_mm256_fmadd_ps(load(&values[start..]), scale, shift));
            let bytes =
                _mm256_packus_epi16(_mm256_packs_epi32(part(0), part(8)), _mm256_packs_epi32(part(16), part(24)));
            store(words, _mm256_permutevar8x32_epi32(bytes, order));
        }
    }
}

/// `result = left · weights + bias`, where `left` and `ranges` come from `quantise_rows`.
#[target_feature(enable = "avx2,fma")]
pub(super) fn multiply(result: &mut [f32], left: &[u32], ranges: &[[f32; 2]], weights: Int8Weights, bias: &[f32]) {
    // A step takes two words of each row and column.
    let (left, panels) = (left.as_chunks::<2>().0, bytemuck::cast_slice::<u32, [__m256i; 4]>(weights.panels));
    let (rows, columns, depth) = (ranges.len(), bias.len(), left.len() / ranges.len());
    let block = rows.div_ceil((2 * left.len()).div_ceil(BLOCK_WORDS)).next_multiple_of(TILE);
    for start in (0..rows).step_by(block) {
        for (index, panel) in panels.chunks_exact(depth).enumerate() {
            let next = panels[(index + 1) * depth..].as_ptr();
            for first in (start..rows.min(start + block)).step_by(TILE) {
                // A short last tile repeats its last row.
                let tile: [usize; TILE] = std::array::from_fn(|row| (first + row).min(rows - 1));
                let [a, b, c] = tile.map(|row| &left[row * depth..][..depth]);
                // Each tile draws a little of the next panel into the cache.
                for line in (first - start) * 4..((first - start + TILE) * 4).min(2 * depth) {
                    _mm_prefetch::<_MM_HINT_T1>(next.cast::<i8>().wrapping_add(64 * line));
                }
                let mut sums = [[_mm256_setzero_si256(); 2]; TILE];
                for (((words, a), b), c) in panel.iter().zip(a).zip(b).zip(c) {
                    for (sums, pair) in sums.iter_mut().zip([a, b, c]) {
                        let pair = [_mm256_set1_epi32(pair[0] as i32), _mm256_set1_epi32(pair[1] as i32)];
                        for part in 0..2 {
                            sums[part] = add_products(sums[part], pair, [words[part], words[2 + part]]);
                        }
                    }
                }
                for part in 0..2 {
                    let column = index * PANEL + 8 * part;
                    let (scales, totals) = (load(&weights.scales[column..]), load(&weights.sums[column..]));
                    for (row, sums) in tile.into_iter().zip(sums) {
                        let [lowest, step] = ranges[row];
                        let offset = _mm256_fmadd_ps(totals, _mm256_set1_ps(lowest), load(&bias[column..]));
                        let scale = _mm256_mul_ps(scales, _mm256_set1_ps(step));
                        let value = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums[part]), scale, offset);
                        store(&mut result[row * columns + column..], _mm256_castps_si256(value));
                    }
                }
            }
        }
    }
}

/// In assembly, because the compiler would otherwise hold several products at once, and run out of registers.
#[target_feature(enable = "avx2")]
#[inline]
fn add_products(mut sum: __m256i, left: [__m256i; 2], right: [__m256i; 2]) -> __m256i {
    // SAFETY: only the named registers change.
    unsafe {
        std::arch::asm!(
            "vpmaddubsw {first}, {left_0}, {right_0}",
            "vpmaddubsw {second}, {left_1}, {right_1}",
            "vpaddw {first}, {first}, {second}",
            "vpmaddwd {first}, {first}, {ones}",
            "vpaddd {sum}, {sum}, {first}",
            sum = inout(ymm_reg) sum,
            first = out(ymm_reg) _,
            second = out(ymm_reg) _,
            left_0 = in(ymm_reg) left[0],
            left_1 = in(ymm_reg) left[1],
            right_0 = in(ymm_reg) right[0],
            right_1 = in(ymm_reg) right[1],
            ones = in(ymm_reg) _mm256_set1_epi16(1),
            options(nomem, nostack, preserves_flags),
        );
    }
    sum
}
