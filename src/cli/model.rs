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

    /// The model's name, without the folders that lead to it.
    pub(super) fn name(&self) -> String {
        let Some(folder) = &self.model else { return "threadcause/builtin".to_owned() };
        folder.canonicalize().unwrap_or_default().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }
}
