//! Runs work over an endless stream of threads: reading, the model and the output overlap, in bounded memory.

use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, mpsc};

use super::Classifier;
use crate::{Result, Thread};

/// Batches that may be under way for each core.
const AHEAD: usize = 4;

/// The results of [`Classifier::stream`], a batch at a time, in input order.
pub(crate) struct Stream<T, I> {
    batches: Receiver<Receiver<Result<T>>>,
    reader: std::thread::JoinHandle<I>,
}

impl Classifier {
    /// Calls `work` on batches of `threads`, on all cores.
    pub(crate) fn stream<I, T>(
        self: &Arc<Self>,
        mut threads: I,
        work: impl Fn(&Self, Vec<Thread>) -> Result<T> + Send + Sync + 'static,
    ) -> Stream<T, I>
    where
        I: Iterator<Item = Thread> + Send + 'static,
        T: Send + 'static,
    {
        let (size, shared) = (self.batch_size(), Arc::new((Arc::clone(self), work)));
        // A GPU needs only its next batch ready.
        let (queue, batches) = sync_channel(if size == 1 { AHEAD * rayon::current_num_threads() } else { 1 });
        // Not scoped, so that a caller who stops early does not wait for a read that may never return.
        let reader = std::thread::spawn(move || {
            loop {
                let batch: Vec<Thread> = threads.by_ref().take(size).collect();
                let (done, result) = mpsc::channel();
                if batch.is_empty() || queue.send(result).is_err() {
                    return threads;
                }
                let shared = Arc::clone(&shared);
                rayon::spawn_fifo(move || drop(done.send(shared.1(&shared.0, batch))));
            }
        });
        Stream { batches, reader }
    }
}

impl<T, I> Stream<T, I> {
    /// Gives back the input, once all results have been taken.
    pub(crate) fn finish(self) -> I {
        drop(self.batches);
        self.reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl<T, I> Iterator for Stream<T, I> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.batches.recv().ok()?.recv().ok()
    }
}
