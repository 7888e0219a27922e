//! The number formats of a matrix product, and which of them this processor has.

use super::cpu::{Level, level};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Precision {
    F32,
    /// For training.
    Bf16,
    /// For prediction: it has no backward pass.
    Int8,
    /// What AVX2 has in place of bf16.
    Int16,
    /// What AVX2 has in place of int8.
    Int7,
}

impl Precision {
    /// `self` where the processor has it, otherwise the nearest that it has.
    pub(crate) fn available(self) -> Self {
        #[cfg(target_arch = "x86_64")]
        if level() >= Level::Vnni
            && (self == Self::Bf16 && super::panels::has_bf16() || self == Self::Int8 && super::panels::has_int8())
        {
            return self;
        }
        match self {
            _ if level() != Level::Avx2 => Self::F32,
            Self::F32 => Self::F32,
            Self::Bf16 | Self::Int16 => Self::Int16,
            Self::Int8 | Self::Int7 => Self::Int7,
        }
    }
}
