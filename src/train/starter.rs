//! The model-written threads that are built into the program, so that `train` needs no files.

use crate::Thread;

macro_rules! files {
    ($($cause:literal),*) => { [$(include_str!(concat!("../../train/starter/", $cause, ".jsonl"))),*] };
}

/// In the order in which the folder is read.
static FILES: [&str; 19] = files!(
    "api_misuse",
    "autograd",
    "data_pipeline",
    "dependency",
    "device_placement",
    "dtype_mismatch",
    "gpu_stack",
    "index_out_of_range",
    "library_bug",
    "memory_capacity",
    "memory_retention",
    "no_fault",
    "numerics",
    "parallelism",
    "performance",
    "serialization",
    "shape_mismatch",
    "system",
    "training_logic"
);

pub(crate) fn starter_corpus() -> Vec<Thread> {
    FILES.iter().flat_map(|file| file.lines()).map(|line| serde_json::from_str(line).expect("a valid record")).collect()
}
