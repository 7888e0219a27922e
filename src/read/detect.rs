//! Tells an input's format from its content, and hands it to that format's reader.

use std::fs::File;
use std::io::Read;

use super::sink::{Flow, Sink};
use super::{decode, json};
use crate::Thread;

pub(super) fn read_file(file: File, sink: &mut Sink) -> Flow {
    read(Box::new(file), sink)
}

pub(super) fn read(input: Box<dyn Read>, sink: &mut Sink) -> Flow {
    let (mut source, _) = decode::to_utf8(decode::unpack(input)?)?;
    if json::opens(&mut source) {
        return json::read(source, sink);
    }
    let mut text = String::new();
    source.read_to_string(&mut text)?;
    sink.only_thread(Thread::from_text(text.trim()))
}
