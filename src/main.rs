use std::process::ExitCode;

// Keeps its pages between steps; with the system allocator, page faults take half of the portable path's time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    threadcause::cli::main()
}
