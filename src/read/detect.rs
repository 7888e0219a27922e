//! Tells an input's format from its content, and hands it to that format's reader.

use std::fs::File;
use std::io::{self, BufRead, Read, Seek};

use tempfile::{SpooledData, SpooledTempFile};

use super::allowance::Allowance;
use super::gather::Scratch;
use super::sink::{Flow, Sink, broken};
use super::source::Source;
use super::{
    MAX_RECORD_BYTES, archive, decode, delimited, discourse_page, discourse_raw, fasttext, gh_view, html, json,
    json_numbered, log, mail, markdown_table, notebook, parquet, pasted, screen, stack_dump, stack_page,
};
use crate::Thread;

/// How much of an input decides its format.
const HEAD_BYTES: usize = 64 << 10;
const DATA_EXTENSIONS: [&str; 6] = ["json", "jsonl", "ndjson", "csv", "tsv", "md"];

pub(super) fn read_file(mut file: File, sink: &mut Sink) -> Flow {
    // Parquet and zip are read from their end.
    let metadata = file.metadata()?;
    if metadata.is_file() {
        let mut magic = Vec::new();
        (&file).take(parquet::MAGIC_BYTES as u64).read_to_end(&mut magic)?;
        file.rewind()?;
        if parquet::opens(&magic) {
            return parquet::read(file, sink);
        } else if archive::opens_zip(&magic) {
            return archive::read_zip(file, &Allowance::new(metadata.len()), sink);
        }
    }
    read(Box::new(file), sink)
}

pub(super) fn read(input: Box<dyn Read>, sink: &mut Sink) -> Flow {
    let allowance = Allowance::new(0);
    read_member(Box::new(allowance.earning(input)), &allowance, sink)
}

/// Reads a stream, which is an input or lies within the one that `allowance` is for.
pub(super) fn read_member(input: Box<dyn Read>, allowance: &Allowance, sink: &mut Sink) -> Flow {
    let (mut source, is_packed) = decode::unpack(input)?;
    if is_packed && allowance.is_in_archive() {
        source = Source::new(Box::new(allowance.spending(source)));
    }
    let is_packed = is_packed || allowance.is_in_archive();
    if parquet::opens(source.peek(parquet::MAGIC_BYTES)) {
        return match spooled(source, allowance, sink)?.into_inner() {
            SpooledData::InMemory(bytes) => parquet::read_bytes(bytes.into_inner(), sink),
            SpooledData::OnDisk(file) => parquet::read(file, sink),
        };
    } else if archive::opens_zip(source.peek(0)) {
        return archive::read_zip(spooled(source, allowance, sink)?, allowance, sink);
    } else if archive::opens_tar(&mut source) {
        return archive::read_tar(source, allowance, sink);
    }
    let mut source = decode::unmark(source)?;
    // Each part of a mail names its own encoding.
    if mail::opens(&mut source) {
        return mail::read(source, sink);
    }
    let (source, guessed_encoding) = decode::to_utf8(source);
    read_text(source, is_packed, sink)?;
    if guessed_encoding.get() {
        sink.note("is not UTF-8, so it was read as Windows-1252; if its letters look wrong, save it as UTF-8")?;
    }
    Ok(())
}

/// The rest of a stream, where it can be read from its end.
fn spooled(mut source: Source, allowance: &Allowance, sink: &Sink) -> Flow<SpooledTempFile> {
    let mut spool = SpooledTempFile::new(if sink.scratch == Scratch::Disk { MAX_RECORD_BYTES / 8 } else { usize::MAX });
    if sink.scratch == Scratch::Memory {
        source = Source::from_bytes(source.read_rest()?);
    }
    io::copy(&mut allowance.spending(source), &mut spool)?;
    spool.rewind()?;
    Ok(spool)
}

/// Tries the formats that stream, then those that are read whole.
fn read_text(mut source: Source, is_packed: bool, sink: &mut Sink) -> Flow {
    // A program may print its settings, its metrics or a sample of its data, and is still no table.
    let may_be_log = sink.options.text_column.is_none() && !DATA_EXTENSIONS.iter().any(|name| sink.has_extension(name));
    if json::opens(&mut source) {
        return match may_be_log {
            _ if notebook::opens(&mut source, sink) => notebook::read(source, sink),
            true if log::opens_with_json(&mut source) => log::read(source, is_packed, sink),
            true => log::read_after_json(source, is_packed, sink),
            false => json::read(source, sink),
        };
    }
    let head = source.peek(HEAD_BYTES);
    let head = String::from_utf8_lossy(&head[..head.len().min(HEAD_BYTES)]).into_owned();
    if is_binary(&head) {
        return broken(
            "is not text; threads are read from JSON, tables, mail, XML, HTML and text, or archives of those",
        );
    }
    if stack_dump::opens(&head) {
        return stack_dump::read(source, sink);
    }
    if let Some(headings) = json_numbered::headings(&head) {
        return json_numbered::read(&whole(source)?, headings, sink);
    }
    if discourse_page::opens(&head) {
        return discourse_page::read(&whole(source)?, sink);
    }
    if head.trim_start().starts_with("<?xml") {
        return broken("is XML, but not the Posts.xml of a Stack Exchange dump");
    }
    if discourse_raw::opens(&head) {
        return sink.only_thread(discourse_raw::thread(&whole(source)?));
    }
    if fasttext::opens(&head) {
        return fasttext::read(source, sink);
    }
    if gh_view::opens(&head) {
        return gh_view::read(&whole(source)?, sink);
    }
    let layout = if markdown_table::has_rule(&head) { None } else { delimited::layout(&head, sink)? };
    if let Some(layout) = layout {
        let table = &head[layout.header_start..];
        let header = table.lines().next().unwrap_or_default();
        let delimiters = Vec::from_iter([',', ';', '\t', '|'].into_iter().filter(|&mark| header.contains(mark)));
        if may_be_log && (log::is_figures(table) || log::interrupts(source.peek(log::SIGN_BYTES), &delimiters)) {
            return log::read(source, is_packed, sink);
        }
        source.consume(layout.header_start);
        return delimited::read(source, &layout, sink);
    }
    if json::lies_within(&head) {
        return json::read(source, sink);
    }
    let is_table = markdown_table::has_rule(&head) && !may_be_log;
    let is_page = || html::opens(&head) || page(&screen::clean(&head)).is_some();
    if !is_table && log::is_too_long(&mut source, is_packed) && !is_page() {
        return log::read(source, is_packed, sink);
    }
    read_prose(whole(source)?, sink)
}

/// The conversation in a page that was copied in a browser.
fn page(text: &str) -> Option<Thread> {
    stack_page::thread(text).or_else(|| pasted::thread(text))
}

fn read_prose(whole: String, sink: &mut Sink) -> Flow {
    let text = whole.as_str();
    if text.trim().is_empty() {
        return broken("is empty");
    }
    if let Some(problem) = json::mistaken_for_prose(text, sink) {
        return broken(problem);
    }
    if json::is_framed(text) {
        return json::read(Source::from_bytes(text.into()), sink);
    }
    if text.starts_with("version https://git-lfs.") {
        return broken("is a Git LFS pointer, not the data; run `git lfs pull`");
    }
    if let Some(table) = markdown_table::find(text, &sink.options)
        && (table.is_from_viewer || !log::interrupts(text.as_bytes(), &['|']))
    {
        return table.read(sink);
    }
    if html::is_fragment(text) {
        return sink.only_thread(Thread::from_text(html::to_text(text)));
    }
    let text = screen::clean(text);
    drop(whole);
    sink.only_thread(page(&text).unwrap_or_else(|| Thread::from_text(text)))
}

/// The rest of the input, with `\n` between lines.
fn whole(mut source: Source) -> Flow<String> {
    let text = String::from_utf8_lossy(&source.read_rest()?).replace("\r\n", "\n");
    Ok(if text.trim_end().contains('\n') { text } else { text.replace('\r', "\n") })
}

/// Random bytes have about one control character in ten; a log has only those that a terminal obeys.
pub(super) fn is_binary(head: &str) -> bool {
    let is_odd = |byte: &u8| byte.is_ascii_control() && !b"\t\n\r\x07\x08\x0c\x1b".contains(byte);
    head.bytes().filter(is_odd).count() * 30 > head.chars().count()
}
