//! Makes several candle operations one node of the graph, with a backward pass that is also plain candle.
//!
//! candle's own backward pass clears and adds to a new tensor for every operation, even a reshape, and keeps
//! gradients for constants. On a GPU those launches would take longer than the products.

use std::sync::{Mutex, PoisonError};

use candle_core::backend::BackendStorage;
use candle_core::{CpuStorage, CudaStorage, CustomOp3, Layout, Result, Shape, Storage, Tensor, bail};

/// `forward` gets up to three `inputs`, cut off from the graph. It returns its result, and the function from that
/// result's gradient to those of the inputs.
pub(super) fn node<const N: usize, B>(
    inputs: [&Tensor; N],
    forward: impl FnOnce([Tensor; N]) -> Result<(Tensor, B)>,
) -> Result<Tensor>
where
    B: Fn(&Tensor) -> Result<[Tensor; N]> + Send + Sync + 'static,
{
    const { assert!(1 <= N && N <= 3) };
    let (result, backward) = forward(inputs.map(Tensor::detach))?;
    if !inputs.iter().any(|input| input.track_op()) {
        return Ok(result);
    }
    let [a, b, c] = [0, 1, 2].map(|index| inputs[index.min(N - 1)]);
    a.apply_op3(b, c, Node { result: Mutex::new(Some(result)), backward })
}

struct Node<B> {
    /// Taken by the forward pass, so that the graph does not hold it twice.
    result: Mutex<Option<Tensor>>,
    backward: B,
}

impl<B> Node<B> {
    /// candle wants storage of the node's own, which costs one copy on the device.
    fn storage<S: BackendStorage>(&self, find: impl Fn(&Storage) -> Option<&S>) -> Result<(S, Shape)> {
        let result = self.result.lock().unwrap_or_else(PoisonError::into_inner).take();
        let Some(result) = result else { bail!("a node ran twice") };
        let (storage, layout) = result.storage_and_layout();
        match (find(&storage), layout.contiguous_offsets()) {
            (Some(storage), Some((0, _))) => Ok((storage.try_clone(layout)?, layout.shape().clone())),
            _ => bail!("a node's result must be a fresh tensor on its inputs' device, and has {layout:?}"),
        }
    }
}

impl<const N: usize, B: Fn(&Tensor) -> Result<[Tensor; N]>> CustomOp3 for Node<B> {
    fn name(&self) -> &'static str {
        "node"
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        self.storage(|storage| if let Storage::Cpu(storage) = storage { Some(storage) } else { None })
    }

    fn cuda_fwd(
        &self,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        self.storage(|storage| if let Storage::Cuda(storage) = storage { Some(storage) } else { None })
    }

    fn bwd(
        &self,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        let mut gradients = (self.backward)(gradient)?.into_iter();
        Ok((gradients.next(), gradients.next(), gradients.next()))
    }
}
