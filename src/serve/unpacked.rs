//! How large a body is once unpacked, found out in bounded time and memory before any reader sees it.

use std::io::{BufReader, Cursor, Read};

use bytes::Bytes;

use crate::read::compression;

/// More than the readers open, of compression and archives together.
const MAX_LAYERS: usize = 20;

/// The size of the largest layer of `body`, where an archive's members count together. Past `limit` it stops counting.
pub(super) fn size(body: &[u8], limit: usize) -> usize {
    layer_size(Bytes::copy_from_slice(body), limit, MAX_LAYERS)
}

fn layer_size(layer: Bytes, limit: usize, layers_left: usize) -> usize {
    if layer.len() > limit || layers_left == 0 {
        return layer.len();
    }
    let mut inner = parquet_size(&layer).unwrap_or(0);
    let mut count = |content: &mut dyn Read| {
        let (mut bytes, left) = (Vec::new(), limit.saturating_sub(inner));
        // What comes before any damage still counts; the reader will name the damage.
        let _ = content.take(left as u64 + 1).read_to_end(&mut bytes);
        inner = inner.saturating_add(layer_size(bytes.into(), left, layers_left - 1));
        inner > limit
    };
    let stream = Cursor::new(layer.clone());
    if let Some((_, decoder)) = compression(&layer) {
        decoder(BufReader::new(Box::new(stream))).into_iter().any(|mut content| count(&mut content));
    } else if layer.get(257..262) == Some(b"ustar") {
        let mut tar = tar::Archive::new(stream);
        tar.set_ignore_zeros(true);
        tar.entries().into_iter().flatten().map_while(Result::ok).any(|mut member| count(&mut member));
    }
    if layer.starts_with(b"PK")
        && let Ok(mut zip) = zip::ZipArchive::new(Cursor::new(layer.clone()))
    {
        (0..zip.len()).any(|index| zip.by_index(index).is_ok_and(|mut member| count(&mut member)));
    }
    inner.max(layer.len())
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
