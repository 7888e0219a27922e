//! How large a body is once unpacked, found out in bounded time and memory before any reader sees it.

use std::borrow::Cow;
use std::io::Read;

use flate2::bufread::MultiGzDecoder;

/// One more than the readers open.
const GZIP_LAYERS: usize = 4;

/// The size of the largest layer of `body`. Past `limit` it stops counting.
pub(super) fn size(body: &[u8], limit: usize) -> usize {
    let (mut layer, mut size) = (Cow::Borrowed(body), body.len());
    for _ in 0..GZIP_LAYERS {
        if size > limit || !layer.starts_with(b"\x1f\x8b") {
            break;
        }
        let mut inner = Vec::new();
        // What comes before any damage still counts; the reader will name the damage.
        let _ = MultiGzDecoder::new(&*layer).take(limit as u64 + 1).read_to_end(&mut inner);
        size = size.max(inner.len());
        layer = Cow::Owned(inner);
    }
    size.max(parquet_size(&layer).unwrap_or(0))
}

/// What a Parquet file's footer says of its columns, with a byte for each row.
fn parquet_size(file: &[u8]) -> Option<usize> {
    let (rest, length) = file.strip_suffix(b"PAR1")?.split_last_chunk()?;
    let footer = &rest[rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?..];
    let decode = || parquet::file::metadata::ParquetMetaDataReader::decode_metadata(footer);
    let metadata = std::panic::catch_unwind(decode).ok()?.ok()?;
    let columns = metadata.row_groups().iter().flat_map(|group| group.columns());
    let sizes = columns.map(|column| {
        column.uncompressed_size().max(column.unencoded_byte_array_data_bytes().unwrap_or(0)).max(column.num_values())
    });
    usize::try_from(sizes.fold(0, i64::saturating_add)).ok()
}
