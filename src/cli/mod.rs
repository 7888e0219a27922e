//! The command line: one file per command. Not part of the public API.

mod archives;
mod check_device;
mod convert;
mod cues;
mod destination;
mod device;
mod eval;
mod fetch;
mod index;
mod input;
mod labels;
mod model;
mod predict;
mod report;
mod run;
mod serve;
mod signals;
mod terminal;
mod tokens;
mod train;
mod train_progress;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// Says what the root cause of a GPU or deep-learning support thread was, whether it was resolved, and which post
/// holds the fix.
#[derive(Parser)]
#[command(name = "threadcause", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Name the root cause, the status and the fix post of each thread
    Predict(predict::Args),
    /// Run a command, pass its output on, and explain a failure
    Run(run::Args),
    /// Learn a model from labelled threads
    Train(train::Args),
    /// Score a model on labelled threads
    Eval(eval::Args),
    /// Write one page on a whole forum: causes, resolution rates, frequent errors and a table
    Report(report::Args),
    /// Print the label set, with its definitions
    Labels(labels::Args),
    /// Print any input as thread records, one per line
    Convert(convert::Args),
    /// Get threads from a Discourse forum, GitHub or Stack Exchange, as thread records
    Fetch(fetch::Args),
    /// Write the look-alike index that is built into the program
    #[command(hide = true)]
    Index(index::Args),
    /// Write the small models that are built into the program beside the network
    #[command(hide = true)]
    Cues(cues::Args),
    /// Print what the network is given for each thread, as JSON lines
    #[command(hide = true)]
    Tokens(tokens::Args),
    /// Compare the logits and gradients on a device with the CPU's, as JSON
    #[command(hide = true)]
    CheckDevice(check_device::Args),
    /// Answer over HTTP, with a page to try threads and one to review their labels
    Serve(serve::Args),
    /// Print a completion script for a shell
    #[command(
        after_help = "Example:\n  threadcause completions bash > ~/.local/share/bash-completion/completions/threadcause"
    )]
    Completions { shell: clap_complete::Shell },
}

/// How a command that ran to its end went.
#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Done,
    /// Some input failed and was reported; the rest was processed.
    SomeInputFailed,
    /// With the status of a command that it ran.
    Exit(u8),
}

/// A wrong call that the argument parser cannot see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

pub fn main() -> ExitCode {
    crate::read::hush_parquet_panics();
    crate::option_names::spell_with(|name| format!("--{}", name.replace('_', "-")));
    match run(Cli::parse().command) {
        Ok(Outcome::Done) => ExitCode::SUCCESS,
        Ok(Outcome::SomeInputFailed) => ExitCode::FAILURE,
        Ok(Outcome::Exit(code)) => ExitCode::from(code),
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::error(format_args!("{error:#}"));
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
    }
}

fn run(command: Command) -> anyhow::Result<Outcome> {
    match command {
        Command::Predict(args) => predict::run(args),
        Command::Run(args) => run::run(args),
        Command::Train(args) => train::run(args),
        Command::Eval(args) => eval::run(args),
        Command::Report(args) => report::run(args),
        Command::Labels(args) => labels::run(args),
        Command::Convert(args) => convert::run(args),
        Command::Fetch(args) => fetch::run(args),
        Command::Cues(args) => cues::run(args),
        Command::Index(args) => index::run(args),
        Command::Tokens(args) => tokens::run(args),
        Command::CheckDevice(args) => check_device::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "threadcause", &mut script);
            std::io::Write::write_all(&mut std::io::stdout(), &script)?;
            Ok(Outcome::Done)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
