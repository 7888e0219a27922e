//! The options that choose the model, shared by every command that predicts.

use std::path::PathBuf;

use super::device::DeviceArgs;
use crate::Classifier;

#[derive(clap::Args)]
pub(super) struct ModelArgs {
    /// A folder that `train` wrote, in place of the built-in model
    #[arg(long, value_name = "DIR")]
    model: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
}

impl ModelArgs {
    pub(super) fn load(&self) -> anyhow::Result<Classifier> {
        Ok(Classifier::open(self.model.as_deref(), self.device.choose()?)?)
    }
}
