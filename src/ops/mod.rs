//! The network's operations. Each file holds one operation twice: tuned for the CPU, on packed rows with its own
//! backward pass, and `portable`, in plain candle. The portable form runs on CUDA and is the tuned form's reference.

pub(crate) mod adam;
pub(crate) mod attention;
pub(crate) mod buffer;
#[cfg(target_arch = "x86_64")]
mod bytes;
#[cfg(test)]
pub(crate) mod checks;
pub(crate) mod cpu;
pub(crate) mod cross_entropy;
pub(crate) mod cuda_limits;
pub(crate) mod dropout;
mod floats;
pub(crate) mod gelu;
pub(crate) mod linear;
pub(crate) mod math;
mod node;
pub(crate) mod norm;
#[cfg(target_arch = "x86_64")]
mod panels;
pub(crate) mod precision;
#[cfg(target_arch = "x86_64")]
mod shorts;
#[cfg(test)]
mod speed;
mod strips;
#[cfg(target_arch = "x86_64")]
mod tiles;
