//! bf16 and int8 matrix products on AVX-512.
//!
//! Both work on 32-bit words that hold two bf16 or four int8 values along the summed dimension. The right operand is
//! packed into panels of 64 columns, `[panel][word][64]`, and a tile of 6 rows by one panel stays in registers.
//! With AMX, `tiles` does the multiplying.

use std::arch::x86_64::*;

use super::buffer::Buffer;
use super::cpu::{Level, level};
use super::tiles;

pub(super) const PANEL: usize = 64;
const TILE: usize = 6;
/// A block of left rows that stays in the second-level cache while the panels pass by.
const BLOCK_WORDS: usize = 64 * 1024;

pub(super) fn has_bf16() -> bool {
    is_x86_feature_detected!("avx512bf16")
}

pub(super) fn has_int8() -> bool {
    is_x86_feature_detected!("avx512vnni")
}

/// The rows that a left operand must have room for. What the extra ones hold does not matter.
pub(super) fn padded_rows(rows: usize) -> usize {
    if level() == Level::Amx { rows.next_multiple_of(tiles::SQUARE) } else { rows }
}

/// Packs a matrix that has one row of `depth` words for each column of the product.
#[target_feature(enable = "avx512f")]
pub(super) fn pack_transposed(rows: &[u8], depth: usize, panels: &mut [u32]) {
    assert!(rows.len() == 4 * panels.len() && panels.len().is_multiple_of(PANEL * depth) && depth.is_multiple_of(16));
    for first in (0..panels.len() / depth).step_by(16) {
        for word in (0..depth).step_by(16) {
            // SAFETY: the assertion makes every 16 by 16 square lie within both slices.
            unsafe {
                let source = rows.as_ptr().add(4 * (first * depth + word));
                let target = panels.as_mut_ptr().add(first / PANEL * PANEL * depth + word * PANEL + first % PANEL);
                transpose_square(source.cast(), depth, target, PANEL);
            }
        }
    }
}

/// Both pointers must cover 16 rows of 16 words at their strides.
#[target_feature(enable = "avx512f")]
#[inline]
pub(super) unsafe fn transpose_square(
    source: *const u32,
    source_stride: usize,
    target: *mut u32,
    target_stride: usize,
) {
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    let mut rows = [_mm512_setzero_si512(); 16];
    for (index, row) in rows.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *row = unsafe { _mm512_loadu_si512(source.add(index * source_stride).cast()) };
    }
    // Four perfect shuffles of 256 words swap the row and column bits of each word's index.
    for _ in 0..4 {
        let before = rows;
        for i in 0..8 {
            rows[2 * i] = _mm512_permutex2var_epi32(before[i], low, before[i + 8]);
            rows[2 * i + 1] = _mm512_permutex2var_epi32(before[i], high, before[i + 8]);
        }
    }
    for (index, row) in rows.into_iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { _mm512_storeu_si512(target.add(index * target_stride).cast(), row) };
    }
}

#[target_feature(enable = "avx512f")]
#[inline]
fn load(values: &[f32]) -> __m512 {
    // SAFETY: the slice has 16 values.
    unsafe { _mm512_loadu_ps(values[..16].as_ptr()) }
}

#[target_feature(enable = "avx512f")]
#[inline]
fn store<T: bytemuck::Pod>(target: &mut [T], value: __m512i) {
    // SAFETY: the slice has 64 bytes, and any bytes make a `T`.
    unsafe { _mm512_storeu_si512(target[..64 / size_of::<T>()].as_mut_ptr().cast(), value) }
}

#[target_feature(enable = "avx512f,avx512bf16")]
#[inline]
fn to_bf16(first: __m512, second: __m512) -> __m512i {
    // SAFETY: both types are 64 plain bytes.
    unsafe { std::mem::transmute(_mm512_cvtne2ps_pbh(second, first)) }
}

/// Rounds to bf16, with neighbours in a row sharing a word.
#[target_feature(enable = "avx512f,avx512bf16")]
pub(super) fn round_rows(values: &[f32], words: &mut [u32]) {
    for (values, words) in values.chunks_exact(32).zip(words.chunks_exact_mut(16)) {
        store(words, to_bf16(load(values), load(&values[16..])));
    }
}

/// Rounds to bf16 panels, with neighbours in a column sharing a word. Rows that `values` lacks are zeros.
#[target_feature(enable = "avx512f,avx512bw,avx512bf16")]
pub(super) fn round_columns(values: &[f32], width: usize, panels: &mut [u32]) {
    let depth = panels.len() / width;
    let order: [u16; 32] = std::array::from_fn(|i| (i / 2 + i % 2 * 16) as u16);
    // SAFETY: both types are 64 plain bytes.
    let order: __m512i = unsafe { std::mem::transmute(order) };
    for word in 0..depth {
        for column in (0..width).step_by(16) {
            let row = |row: usize| values.get(row * width + column..).filter(|rest| !rest.is_empty());
            let [first, second] = [row(2 * word), row(2 * word + 1)];
            let or_zeros = |row: Option<&[f32]>| if let Some(row) = row { load(row) } else { _mm512_setzero_ps() };
            let words = _mm512_permutexvar_epi16(order, to_bf16(or_zeros(first), or_zeros(second)));
            store(&mut panels[(column / PANEL * depth + word) * PANEL + column % PANEL..], words);
        }
    }
}

/// Rounds each row to unsigned bytes, so that a value is `lowest + step * byte`, with `[lowest, step]` in `ranges`.
#[target_feature(enable = "avx512f,avx512bw")]
pub(super) fn quantise_rows(values: &[f32], words: &mut [u32], ranges: &mut [[f32; 2]]) {
    let width = values.len() / ranges.len();
    let order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    for ((row, words), range) in values.chunks_exact(width).zip(words.chunks_exact_mut(width / 4)).zip(ranges) {
        let (mut low, mut high) = (load(row), load(row));
        for values in row.chunks_exact(32) {
            let (a, b) = (load(values), load(&values[16..]));
            (low, high) = (_mm512_min_ps(low, _mm512_min_ps(a, b)), _mm512_max_ps(high, _mm512_max_ps(a, b)));
        }
        let lowest = _mm512_reduce_min_ps(low);
        let step = ((_mm512_reduce_max_ps(high) - lowest) / 255.0).max(1e-20);
        *range = [lowest, step];
        let (scale, shift) = (_mm512_set1_ps(1.0 / step), _mm512_set1_ps(-lowest / step));
        for (values, words) in row.chunks_exact(64).zip(words.chunks_exact_mut(16)) {
            let part = |start: usize| _mm512_cvtps_epi32(_mm512_fmadd_ps(load(&values[start..]), scale, shift));
            let bytes =
                _mm512_packus_epi16(_mm512_packs_epi32(part(0), part(16)), _mm512_packs_epi32(part(32), part(48)));
            store(words, _mm512_permutexvar_epi32(order, bytes));
        }
    }
}

/// What a training product does with its result.
#[derive(Clone, Copy)]
pub(super) enum Finish<'a> {
    Store,
    Add,
    StoreWithBias(&'a [f32]),
}

impl Finish<'_> {
    pub(super) fn adding(add: bool) -> Self {
        if add { Self::Add } else { Self::Store }
    }
}

/// `result[rows, columns] = left[rows, depth] · panels`.
#[target_feature(enable = "avx512f,avx512bf16")]
pub(super) fn multiply_bf16(result: &mut [f32], left: &[u32], panels: &[u32], depth: usize, finish: Finish) {
    let (columns, place) = (panels.len() / depth, &raw const *result);
    let dot = |sum, a, b| dot_bf16(sum, a, b);
    let finish = |row: usize, column: usize, sum: __m512i| {
        let target = &mut result[row * columns + column..];
        let added = match finish {
            Finish::Store => _mm512_setzero_ps(),
            Finish::Add => load(target),
            Finish::StoreWithBias(bias) => load(&bias[column..]),
        };
        store(target, _mm512_castps_si512(_mm512_add_ps(_mm512_castsi512_ps(sum), added)));
    };
    // SAFETY: this function has the features, and `level` saw AMX.
    unsafe {
        match level() {
            Level::Amx => tiles::multiply::<false>(place, left, panels, depth, finish),
            _ => multiply_rows(left, panels, depth, dot, finish),
        }
    }
}

/// `result += leftᵀ · right`, where both come from `round_columns`: a weight's gradient.
#[target_feature(enable = "avx512f,avx512bf16")]
pub(super) fn add_transposed_bf16(result: &mut [f32], left: &mut [u32], right: &[u32], depth: usize) {
    let columns = right.len() / depth;
    if level() == Level::Amx {
        turn_panels(left, depth);
        return multiply_bf16(result, left, right, depth, Finish::Add);
    }
    let dot = |sum, a, b| dot_bf16(sum, a, b);
    for (left_index, left) in left.chunks_exact(PANEL * depth).enumerate() {
        for (right_index, right) in right.chunks_exact(PANEL * depth).enumerate() {
            let result = &mut result[left_index * PANEL * columns + right_index * PANEL..];
            // Gradients are too large to stay in the cache, so fetch them while the products run.
            for line in 0..4 * PANEL {
                _mm_prefetch::<_MM_HINT_T1>(result[line / 4 * columns + line % 4 * 16..].as_ptr().cast());
            }
            let finish = |row: usize, column: usize, sum: __m512i| {
                let target = &mut result[row * columns + column..];
                store(target, _mm512_castps_si512(_mm512_add_ps(_mm512_castsi512_ps(sum), load(target))));
            };
            // SAFETY: this function has the features.
            unsafe { multiply_panel(left, (PANEL, 1, PANEL), right, &[], dot, finish) }
        }
    }
}

/// Turns each panel into its 64 columns, as rows of `depth` words: AMX reads a left operand only by rows.
#[target_feature(enable = "avx512f")]
fn turn_panels(panels: &mut [u32], depth: usize) {
    assert!(depth.is_multiple_of(16));
    let mut copy = Buffer::default();
    for panel in panels.chunks_exact_mut(PANEL * depth) {
        let source = copy.sized(panel.len());
        source.copy_from_slice(panel);
        for word in (0..depth).step_by(16) {
            for column in (0..PANEL).step_by(16) {
                let (source, target) = (&source[word * PANEL + column..], &mut panel[column * depth + word..]);
                // SAFETY: the assertion makes every square lie within both slices.
                unsafe { transpose_square(source.as_ptr(), PANEL, target.as_mut_ptr(), depth) };
            }
        }
    }
}

#[target_feature(enable = "avx512f,avx512bf16")]
#[inline]
fn dot_bf16(sum: __m512i, a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: both types are 64 plain bytes.
    let [a, b] = unsafe { std::mem::transmute::<[__m512i; 2], [__m512bh; 2]>([a, b]) };
    _mm512_castps_si512(_mm512_dpbf16_ps(_mm512_castsi512_ps(sum), a, b))
}

/// Weights as signed bytes in panels, with a scale for each column and the column's sum.
pub(super) struct Int8Weights<'a> {
    pub(super) panels: &'a [u32],
    pub(super) scales: &'a [f32],
    pub(super) sums: &'a [f32],
}

/// `result = left · weights + bias`, where `left` and `ranges` come from `quantise_rows`.
#[target_feature(enable = "avx512f,avx512vnni")]
pub(super) fn multiply_int8(result: &mut [f32], left: &[u32], ranges: &[[f32; 2]], weights: Int8Weights, bias: &[f32]) {
    let (columns, depth, place) = (bias.len(), weights.panels.len() / bias.len(), &raw const *result);
    let dot = |sum, a, b| _mm512_dpbusd_epi32(sum, a, b);
    let finish = |row: usize, column: usize, sum: __m512i| {
        let [lowest, step] = ranges[row];
        let scale = _mm512_mul_ps(load(&weights.scales[column..]), _mm512_set1_ps(step));
        let offset = _mm512_fmadd_ps(load(&weights.sums[column..]), _mm512_set1_ps(lowest), load(&bias[column..]));
        let value = _mm512_fmadd_ps(_mm512_cvtepi32_ps(sum), scale, offset);
        store(&mut result[row * columns + column..], _mm512_castps_si512(value));
    };
    // SAFETY: this function has the features, and `level` saw AMX.
    unsafe {
        match level() {
            Level::Amx => tiles::multiply::<true>(place, left, weights.panels, depth, finish),
            _ => multiply_rows(left, weights.panels, depth, dot, finish),
        }
    }
}

/// The caller must have AVX-512.
#[inline(always)]
unsafe fn multiply_rows(
    left: &[u32],
    panels: &[u32],
    depth: usize,
    dot: impl Fn(__m512i, __m512i, __m512i) -> __m512i + Copy,
    mut finish: impl FnMut(usize, usize, __m512i),
) {
    let blocks = left.len().div_ceil(BLOCK_WORDS).max(1);
    let block_rows = (left.len() / depth).div_ceil(blocks).next_multiple_of(TILE).max(TILE);
    for (block, left) in left.chunks(block_rows * depth).enumerate() {
        for (index, panel) in panels.chunks_exact(PANEL * depth).enumerate() {
            let next = panels.chunks_exact(PANEL * depth).nth(index + 1).unwrap_or_default();
            // SAFETY: the caller's promise.
            unsafe {
                multiply_panel(
                    left,
                    (left.len() / depth, depth, 1),
                    panel,
                    next,
                    dot,
                    #[inline(always)]
                    |row, column, sum| finish(block * block_rows + row, index * PANEL + column, sum),
                );
            }
        }
    }
}

/// Multiplies all rows by one panel, and meanwhile draws `next` into the cache. The caller must have AVX-512.
#[inline(always)]
unsafe fn multiply_panel(
    left: &[u32],
    (rows, row_stride, depth_stride): (usize, usize, usize),
    panel: &[u32],
    next: &[u32],
    dot: impl Fn(__m512i, __m512i, __m512i) -> __m512i + Copy,
    mut finish: impl FnMut(usize, usize, __m512i),
) {
    let depth = panel.len() / PANEL;
    assert!((rows - 1) * row_stride + (depth - 1) * depth_stride < left.len());
    macro_rules! tile {
        ($rows:expr, $first:expr) => {{
            // A line a step: four tiles fetch the next panel. Later ones ask for what is there already.
            let ahead =
                next.get($first / TILE * 16 * depth..).filter(|rest| !rest.is_empty()).unwrap_or(panel).as_ptr();
            // SAFETY: the assertion bounds every read of `left`, and the caller has the features.
            unsafe {
                let mut sums = [[_mm512_setzero_si512(); 4]; $rows];
                let start = left.as_ptr().add($first * row_stride);
                for (k, words) in panel.chunks_exact(PANEL).enumerate() {
                    _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(16 * k).cast());
                    let right = words.as_ptr().cast::<[__m512i; 4]>().read_unaligned();
                    for row in 0..$rows {
                        let word = _mm512_set1_epi32(*start.add(row * row_stride + k * depth_stride) as i32);
                        for part in 0..4 {
                            sums[row][part] = dot(sums[row][part], word, right[part]);
                        }
                    }
                }
                for (row, sums) in sums.into_iter().enumerate() {
                    for (part, sum) in sums.into_iter().enumerate() {
                        finish($first + row, 16 * part, sum);
                    }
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
