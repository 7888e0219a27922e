//! A Jupyter notebook: a thread for each cell that failed, with its code and what it printed.

use std::io::BufRead;

use memchr::memmem;
use serde::Deserialize;

use super::sink::{Flow, Sink, Stop, broken};
use super::source::{Source, too_large};
use super::{MAX_RECORD_BYTES, screen};
use crate::Thread;
use crate::log::{Rank, Role, role};

/// No word is this long, so what is longer is an image.
const MAX_WORD_BYTES: usize = 1000;

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    #[serde(default)]
    source: Text,
    #[serde(default)]
    outputs: Vec<Output>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Output {
    /// A stream's.
    name: String,
    text: Text,
    ename: String,
    evalue: String,
    traceback: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(untagged)]
enum Text {
    Whole(String),
    Lines(Vec<String>),
    #[default]
    None,
}

impl Text {
    fn joined(&self) -> String {
        match self {
            Self::Whole(text) => text.clone(),
            Self::Lines(lines) => lines.concat(),
            Self::None => String::new(),
        }
    }
}

/// Whether the JSON ahead is a notebook. Only one that starts as notebooks do is waited for.
pub(super) fn opens(source: &mut Source, sink: &Sink) -> bool {
    let start = source.peek_until(100, |byte| byte == b':').trim_ascii_start();
    let key = start.strip_prefix(b"{").unwrap_or_default().trim_ascii_start();
    let wanted = match key {
        _ if key.starts_with(b"\"cells\"") || key.starts_with(b"\"nbformat") => 1 << 20,
        _ if key.starts_with(b"\"metadata\"") => 0,
        _ => return false,
    };
    let head = source.peek(wanted);
    let has = |key: &str| memmem::find(head, key.as_bytes()).is_some();
    sink.has_extension("ipynb") || has("\"nbformat\"") || has("\"cells\"") && has("\"cell_type\"")
}

pub(super) fn read(source: Source, sink: &mut Sink) -> Flow {
    let Notebook { cells } = serde_json::from_slice(&without_images(source)?).map_err(|error| {
        Stop::Broken(format!("the notebook is cut off, damaged or very old ({error}); save it again from Jupyter"))
    })?;
    let printed: Vec<String> = cells.iter().map(Cell::printed).collect();
    let with = |test: &dyn Fn(usize) -> bool| Vec::from_iter((0..cells.len()).filter(|&index| test(index)));
    // A script run with `!` fails in what it prints.
    let is_failure =
        |line| matches!(role(line), Role::Header | Role::Exception(_) | Role::Failure(Rank::Own | Rank::Kill));
    let mut chosen = with(&|index| match cells[index].outputs.iter().find(|output| !output.ename.is_empty()) {
        Some(error) => error.ename != "KeyboardInterrupt",
        None => printed[index].lines().any(is_failure),
    });
    if chosen.is_empty() {
        let complains = |output: &Output| output.name == "stderr" && !screen::clean(&output.text.joined()).is_empty();
        chosen = with(&|index| cells[index].outputs.iter().any(complains));
        if chosen.is_empty() {
            return broken(
                "no cell of the notebook shows an error; save it with its outputs, after the cell has failed",
            );
        }
        sink.note("no cell shows an error, so those that wrote to standard error were read")?;
    }
    for index in chosen {
        let text = format!("```\n{}\n```\n\n{}", cells[index].source.joined().trim_end(), printed[index]);
        let id = format!("{}#cell{}", sink.short_name(), index + 1);
        sink.thread(format_args!("cell {}", index + 1), Thread { id, ..Thread::from_text(text) })?;
    }
    Ok(())
}

impl Cell {
    fn printed(&self) -> String {
        let mut printed = String::new();
        for Output { text, ename, evalue, traceback, .. } in &self.outputs {
            printed += &text.joined();
            if !ename.is_empty() {
                let traceback = screen::clean(&traceback.join("\n"));
                printed.extend(["\n", &traceback, "\n"]);
                if !traceback.contains(evalue.lines().next().unwrap_or(ename).trim()) {
                    printed.extend([ename, ": ", evalue, "\n"]);
                }
            }
        }
        screen::clean(&printed)
    }
}

/// The JSON with each run of Base64 cut short. Only the rest counts towards the limit.
fn without_images(mut source: Source) -> Flow<Vec<u8>> {
    let (mut json, mut run) = (Vec::new(), 0);
    loop {
        source.start_record();
        let ahead = source.fill_buf()?;
        for &byte in ahead {
            run = if byte.is_ascii_alphanumeric() || b"+/".contains(&byte) { run + 1 } else { 0 };
            json.extend((run <= MAX_WORD_BYTES).then_some(byte));
        }
        match ahead.len() {
            0 => return Ok(json),
            _ if json.len().max(run) > MAX_RECORD_BYTES => return broken(too_large()),
            length => source.consume(length),
        }
    }
}
