//! The two candle operations that accept less on CUDA than on the CPU, with CUDA's limits enforced on every device.
//! The portable path uses no other product or lookup, so a test on the CPU fails where a GPU would.

use candle_core::{DType, Result, Tensor, bail};

/// cuBLAS takes each matrix dense, by rows or by columns, with one stride between the matrices of a batch.
pub(crate) fn matmul(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    for operand in [a, b] {
        if !matches!(operand.dtype(), DType::F32 | DType::BF16)
            || !(operand.is_contiguous() || operand.t()?.is_contiguous())
        {
            bail!("CUDA cannot multiply {:?} with layout {:?}", operand.dtype(), operand.layout());
        }
    }
    a.matmul(b)
}

/// The lookup kernel takes a contiguous table and u32 ids, and ends the process on an id that is out of range.
pub(crate) fn rows(table: &Tensor, ids: &[u32]) -> Result<Tensor> {
    let count = table.dim(0)?;
    if !table.is_contiguous() || ids.is_empty() || ids.iter().any(|&id| id as usize >= count) {
        bail!("CUDA cannot look up {} rows in a table with layout {:?}", ids.len(), table.layout());
    }
    table.index_select(&Tensor::from_slice(ids, ids.len(), table.device())?, 0)
}
