//! From a file's bytes to UTF-8: compression, byte-order marks, UTF-16 and Windows-1252.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

use bzip2::bufread::MultiBzDecoder;
use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::{CONCATENATED, Stream};
use utf8_zero::{BufReadDecoder, BufReadDecoderError};

use super::sink::{Flow, broken};
use super::source::{CHUNK, Source};

/// Browsers and `curl` sometimes compress a `.gz` again.
const MAX_LAYERS: usize = 3;
/// The memory that xz may ask for. It is zstd's own limit too.
const MAX_WINDOW_BYTES: u64 = 128 << 20;

/// What the names of compressed files end in.
pub(super) const EXTENSIONS: [&str; 5] = [".gz", ".zst", ".zstd", ".xz", ".bz2"];

/// The first bytes of files that users bring by mistake, and what to say.
const FOREIGN: &[(&[u8], &str)] = &[
    (b"\xd0\xcf\x11\xe0", "is an old or encrypted Office file; save it as .xlsx without a password, or as CSV or .eml"),
    (b"7z\xbc\xaf", "is a 7z archive; unpack it first"),
    (b"Rar!\x1a", "is a RAR archive; unpack it first"),
    (b"\x04\x22\x4d\x18", "is compressed with LZ4; unpack it first"),
    (b"%PDF-", "is a PDF; copy its text into a text file"),
    (b"{\\rtf", "is rich text; save it as plain text"),
    (b"\x89PNG", "is an image; give the text itself"),
    (b"\xff\xd8\xff", "is an image; give the text itself"),
    (b"\xff\xfe\0\0", "is UTF-32; save it as UTF-8"),
    (b"\0\0\xfe\xff", "is UTF-32; save it as UTF-8"),
];

/// The plain bytes, and whether they were packed.
pub(super) fn unpack(input: Box<dyn Read>) -> Flow<(Source, bool)> {
    let mut source = Source::new(input);
    for layer in 0..=MAX_LAYERS {
        let Some((format, decoder)) = compression(source.peek(8)) else { return Ok((source, layer > 0)) };
        source = Source::new(Box::new(Unpacked { format, decoder: decoder(BufReader::new(Box::new(source)))? }));
    }
    broken(format!("is compressed more than {MAX_LAYERS} times over; unpack it first"))
}

type Decoder = fn(BufReader<Box<dyn Read>>) -> io::Result<Box<dyn Read>>;

/// The name of the compression that `head` starts with, and what undoes it.
pub(crate) fn compression(head: &[u8]) -> Option<(&'static str, Decoder)> {
    Some(match head {
        [0x1f, 0x8b, ..] => ("gzip", |packed| Ok(Box::new(MultiGzDecoder::new(packed)))),
        // `pzstd` starts with a frame that holds no data.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            ("zstd", |packed| Ok(Box::new(zstd::Decoder::with_buffer(packed)?)))
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => ("xz", |packed| {
            Ok(Box::new(XzDecoder::new_stream(packed, Stream::new_stream_decoder(MAX_WINDOW_BYTES, CONCATENATED)?)))
        }),
        [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', ..] | [b'B', b'Z', b'h', _, 0x17, ..] => {
            ("bzip2", |packed| Ok(Box::new(MultiBzDecoder::new(packed))))
        }
        _ => return None,
    })
}

struct Unpacked {
    format: &'static str,
    decoder: Box<dyn Read>,
}

impl Read for Unpacked {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(out).map_err(|error| damaged(self.format, error))
    }
}

/// What to say of an error in unpacking. A limit, or damage that an outer layer has named, is no fault of this one.
pub(super) fn damaged(format: &str, error: io::Error) -> io::Error {
    io::Error::other(match crate::secrets::quoted(&error.to_string(), 300) {
        said if error.kind() == io::ErrorKind::FileTooLarge || said.contains("cut off or damaged") => return error,
        said if said.contains("memory") => {
            let most = MAX_WINDOW_BYTES >> 20;
            format!("the {format} data needs more than {most} MiB of memory; unpack it with {format}, and pipe it in")
        }
        said => format!("the {format} data is cut off or damaged ({})", said.escape_debug()),
    })
}

/// Undoes UTF-16 and byte-order marks. Other bytes stay as they are.
pub(super) fn unmark(mut source: Source) -> Flow<Source> {
    let head = source.peek(8);
    if let Some((_, problem)) = FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
        return broken(problem);
    }
    // The library knows UTF-16 only by its mark, which Java and `iconv -t UTF-16LE` leave out.
    let unmarked = match head {
        [1..=0x7f, 0, 1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0, 1..=0x7f, 0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    };
    let decoded = DecodeReaderBytesBuilder::new().encoding(unmarked).utf8_passthru(true).build(source);
    let mut text = Source::new(Box::new(decoded));
    while text.peek(BOM.len()).starts_with(BOM) {
        text.consume(BOM.len());
    }
    Ok(text)
}

/// The text as UTF-8, and a flag that is raised once some of it has been taken for Windows-1252.
pub(super) fn to_utf8(source: Source) -> (Source, Rc<Cell<bool>>) {
    let (pieces, guessed) = (BufReadDecoder::new(BufReader::with_capacity(CHUNK, source)), Rc::default());
    (Source::new(Box::new(MendedUtf8 { pieces, ready: VecDeque::new(), guessed: Rc::clone(&guessed) })), guessed)
}

pub(super) const BOM: &[u8] = b"\xef\xbb\xbf";

/// Passes UTF-8 through and reads any other byte as Windows-1252, so that it need not see the whole input first.
struct MendedUtf8<R: BufRead> {
    pieces: BufReadDecoder<R>,
    ready: VecDeque<u8>,
    guessed: Rc<Cell<bool>>,
}

impl<R: BufRead> Read for MendedUtf8<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() {
            match self.pieces.next_strict().unwrap_or(Ok("")) {
                Ok(text) => self.ready.extend(text.as_bytes()),
                Err(BufReadDecoderError::InvalidByteSequence(bytes)) => {
                    self.guessed.set(true);
                    self.ready.extend(WINDOWS_1252.decode_without_bom_handling(bytes).0.as_bytes());
                }
                Err(BufReadDecoderError::Io(error)) => return Err(error),
            }
        }
        self.ready.read(out)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives a few bytes at a time, as a slow pipe does.
    struct Trickle(io::Cursor<Vec<u8>>, fastrand::Rng);

    impl Read for Trickle {
        fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
            let length = self.1.usize(1..6).min(out.len());
            self.0.read(&mut out[..length])
        }
    }

    #[test]
    fn every_encoding_gives_the_text_wherever_the_reads_end() {
        let text = "ok: café “x” 語 😀 é";
        let marked = format!("\u{feff}{text}");
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
        let mixed = [b"ok: caf\xe9 \x93x\x94 ", "語 😀 ".as_bytes(), b"\xe9"].concat();
        let files = [
            (text.into(), false),
            (format!("\u{feff}{marked}").into(), false),
            (utf16(text, u16::to_le_bytes), false),
            (utf16(text, u16::to_be_bytes), false),
            (utf16(&marked, u16::to_le_bytes), false),
            (utf16(&marked, u16::to_be_bytes), false),
            ([BOM, &mixed].concat(), true),
            (mixed, true),
        ];
        for (seed, (bytes, is_guess)) in (0..400).zip(files.iter().cycle()) {
            let pipe = Trickle(io::Cursor::new(bytes.clone()), fastrand::Rng::with_seed(seed));
            let (source, guessed) = to_utf8(unmark(Source::new(Box::new(pipe))).unwrap());
            assert_eq!((io::read_to_string(source).unwrap().as_str(), guessed.get()), (text, *is_guess), "{bytes:x?}");
        }
    }
}
