//! Working memory that is allocated once and reused.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// Starts on a cache line, so that no vector load straddles two, and never shrinks.
#[derive(Default)]
pub(crate) struct Buffer {
    lines: Vec<CacheLine>,
    bytes: usize,
}

impl Buffer {
    /// Room for `count` values, which hold whatever was there before.
    pub(crate) fn sized<T: Pod>(&mut self, count: usize) -> &mut [T] {
        self.bytes = count * size_of::<T>();
        let lines = self.bytes.div_ceil(size_of::<CacheLine>());
        if lines > self.lines.len() {
            self.lines.reserve_exact(lines - self.lines.len());
            self.lines.resize(lines, CacheLine::zeroed());
        }
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..count]
    }

    pub(crate) fn zeroed(&mut self, count: usize) -> &mut [f32] {
        let values = self.sized(count);
        values.fill(0.0);
        values
    }

    /// The values of the last `sized`.
    pub(crate) fn values<T: Pod>(&self) -> &[T] {
        &bytemuck::cast_slice(&self.lines)[..self.bytes / size_of::<T>()]
    }
}
