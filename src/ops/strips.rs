//! Small f32 products whose result is one strip of 32 columns. Attention is made of these: at a head's size, a
//! general matrix product spends longer packing than multiplying.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::*;

#[cfg(target_arch = "x86_64")]
use super::cpu::{Level, level};

pub(super) const WIDTH: usize = 32;
pub(super) type Strip = [f32; WIDTH];

/// A left operand: element `(row, k)` is `values[row * row_stride + k * depth_stride]`.
#[derive(Clone, Copy)]
pub(super) struct Left<'a> {
    values: &'a [f32],
    row_stride: usize,
    depth_stride: usize,
}

impl<'a> Left<'a> {
    pub(super) fn rows(strips: &'a [Strip]) -> Self {
        Self { values: strips.as_flattened(), row_stride: WIDTH, depth_stride: 1 }
    }

    pub(super) fn columns(strips: &'a [Strip]) -> Self {
        Self { values: strips.as_flattened(), row_stride: 1, depth_stride: WIDTH }
    }
}

/// `result = left · right`, or `+=` with `add`.
pub(super) fn multiply(result: &mut [Strip], left: Left, right: &[Strip], add: bool) {
    assert!((result.len() - 1) * left.row_stride + (right.len() - 1) * left.depth_stride < left.values.len());
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        unsafe fn avx512(result: &mut [Strip], left: Left, right: &[Strip], add: bool) {
            // SAFETY: the caller's promise, and this function's features.
            unsafe { tiles::<__m512, 2, 8>(result, left, right, add) }
        }
        #[target_feature(enable = "avx2,fma")]
        unsafe fn avx2(result: &mut [Strip], left: Left, right: &[Strip], add: bool) {
            // SAFETY: as above.
            unsafe { tiles::<__m256, 4, 3>(result, left, right, add) }
        }
        match level() {
            // SAFETY: `level` saw the features, and the assertion bounds every read of `left`.
            Level::Amx | Level::Vnni | Level::Avx512 => return unsafe { avx512(result, left, right, add) },
            // SAFETY: as above.
            Level::Avx2 => return unsafe { avx2(result, left, right, add) },
            Level::Baseline | Level::Portable => {}
        }
    }
    // SAFETY: the assertion bounds every read of `left`.
    unsafe { tiles::<[f32; 4], 8, 2>(result, left, right, add) }
}

/// A vector register. Its methods need the processor features of its type.
trait Lanes: Copy {
    unsafe fn splat(value: f32) -> Self;
    unsafe fn add_product(self, a: Self, b: Self) -> Self;
}

impl Lanes for [f32; 4] {
    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        [value; 4]
    }

    #[inline(always)]
    unsafe fn add_product(self, a: Self, b: Self) -> Self {
        // Arm always has a fused multiply-add; without one, `mul_add` is a slow library call.
        std::array::from_fn(|i| {
            if cfg!(target_arch = "aarch64") { a[i].mul_add(b[i], self[i]) } else { self[i] + a[i] * b[i] }
        })
    }
}

#[cfg(target_arch = "x86_64")]
macro_rules! x86_lanes {
    ($register:ty, $splat:ident, $multiply_add:ident) => {
        impl Lanes for $register {
            #[inline(always)]
            unsafe fn splat(value: f32) -> Self {
                // SAFETY: the trait's condition.
                unsafe { $splat(value) }
            }

            #[inline(always)]
            unsafe fn add_product(self, a: Self, b: Self) -> Self {
                // SAFETY: the trait's condition.
                unsafe { $multiply_add(a, b, self) }
            }
        }
    };
}
#[cfg(target_arch = "x86_64")]
x86_lanes!(__m512, _mm512_set1_ps, _mm512_fmadd_ps);
#[cfg(target_arch = "x86_64")]
x86_lanes!(__m256, _mm256_set1_ps, _mm256_fmadd_ps);

/// `N` registers make a strip, and `ROWS` strips stay in registers. `left` must cover `result` and `right`.
#[inline(always)]
unsafe fn tiles<L: Lanes, const N: usize, const ROWS: usize>(
    result: &mut [Strip],
    left: Left,
    right: &[Strip],
    add: bool,
) {
    const { assert!(size_of::<[L; N]>() == size_of::<Strip>()) };
    for (index, tile) in result.chunks_mut(ROWS).enumerate() {
        // A short last tile repeats its last row, which costs no more than waiting on fewer sums would.
        let rows: [usize; ROWS] = std::array::from_fn(|row| row.min(tile.len() - 1));
        // SAFETY: `[L; N]` and `Strip` are the same floats, and the caller bounds `left` and vouches for `L`.
        unsafe {
            let starts = rows.map(|row| left.values.as_ptr().add((index * ROWS + row) * left.row_stride));
            let mut sums = [[L::splat(0.0); N]; ROWS];
            if add {
                for row in 0..ROWS {
                    sums[row] = std::mem::transmute_copy(&tile[rows[row]]);
                }
            }
            for (k, strip) in right.iter().enumerate() {
                let strip: [L; N] = std::mem::transmute_copy(strip);
                for row in 0..ROWS {
                    let factor = L::splat(*starts[row].add(k * left.depth_stride));
                    for part in 0..N {
                        sums[row][part] = sums[row][part].add_product(factor, strip[part]);
                    }
                }
            }
            for row in 0..ROWS {
                tile[rows[row]] = std::mem::transmute_copy(&sums[row]);
            }
        }
    }
}

/// Writes up to 32 `rows` into the first columns of `turned`.
#[inline(always)]
pub(super) fn transpose(rows: &[Strip], turned: &mut [Strip; WIDTH]) {
    #[cfg(target_arch = "x86_64")]
    if level() >= Level::Avx512 && rows.len() == WIDTH {
        for (row, column) in [(0, 0), (0, 16), (16, 0), (16, 16)] {
            let (source, target) =
                (&rows.as_flattened()[row * WIDTH + column..], &mut turned.as_flattened_mut()[column * WIDTH + row..]);
            // SAFETY: `level` saw the features, and each square lies within 32 strips.
            unsafe {
                super::panels::transpose_square(source.as_ptr().cast(), WIDTH, target.as_mut_ptr().cast(), WIDTH)
            };
        }
        return;
    }
    for (column, row) in rows.iter().take(WIDTH).enumerate() {
        for i in 0..WIDTH {
            turned[i][column] = row[i];
        }
    }
}
