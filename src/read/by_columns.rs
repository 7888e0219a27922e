//! A table that is written column by column, as pandas does by default. Its cells wait until all columns have come.

use serde_json::Value;

use super::columns::Columns;
use super::gather::{Piece, Store};
use super::sink::{Flow, Sink, Stop, broken};
use super::table::Table;

/// How many cells of a column are stored together.
const BATCH: usize = 64;

/// Cells, each with its row's name.
type Batch = Vec<(String, Value)>;

pub(super) struct ByColumns {
    store: Store,
    columns: Vec<(String, Vec<Piece>)>,
    batch: Batch,
}

impl ByColumns {
    pub fn new(sink: &Sink) -> Self {
        Self { store: Store::new(sink.scratch), columns: Vec::new(), batch: Vec::new() }
    }

    pub fn add(&mut self, column: &str, row: String, cell: Value) -> Flow {
        let is_new = self.columns.last().is_none_or(|(last, _)| last != column);
        if is_new || self.batch.len() == BATCH {
            self.store_batch()?;
        }
        if is_new {
            self.columns.push((column.to_owned(), Vec::new()));
        }
        self.batch.push((row, cell));
        Ok(())
    }

    fn store_batch(&mut self) -> Flow {
        if let Some((_, pieces)) = self.columns.last_mut() {
            pieces.push(self.store.put("", &std::mem::take(&mut self.batch))?);
        }
        Ok(())
    }

    /// Passes the rows on, if there are any.
    pub fn finish(&mut self, table: &mut Table, place: &str, sink: &mut Sink) -> Flow {
        if self.columns.is_empty() {
            return Ok(());
        }
        self.store_batch()?;
        let Self { mut store, columns, .. } = std::mem::replace(self, Self::new(sink));
        let (names, pieces): (Vec<String>, Vec<Vec<Piece>>) = columns.into_iter().unzip();
        let header = Columns::of_header(names, sink).map_err(|problem| Stop::Broken(format!("{place}: {problem}")))?;
        for at in 0..pieces.iter().map(Vec::len).max().unwrap_or_default() {
            let batch = |pieces: &Vec<Piece>| pieces.get(at).map_or(Ok(Batch::new()), |piece| store.get(piece));
            let batches: Vec<Batch> = pieces.iter().map(batch).collect::<Result<_, _>>()?;
            let rows = |batch: &Batch| Vec::from_iter(batch.iter().map(|(row, _)| row.clone()));
            let own_rows = rows(&batches[0]);
            if let Some(odd) = batches.iter().position(|batch| rows(batch) != own_rows) {
                let (first, odd) = (header.name_at(0), header.name_at(odd));
                return broken(format!(
                    "{place}: the columns {first} and {odd} do not have the same rows; save the table row by row"
                ));
            }
            let mut batches = Vec::from_iter(batches.into_iter().map(Vec::into_iter));
            for row in 0..own_rows.len() {
                let cells = batches.iter_mut().filter_map(|batch| Some(batch.next()?.1)).collect();
                table.row(&header, cells, &format!("row {}", at * BATCH + row + 1), sink)?;
            }
        }
        Ok(())
    }
}
