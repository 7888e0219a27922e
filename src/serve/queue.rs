//! The threads that wait for the model. Requests take turns, so a dump does not hold up a single question.
//!
//! A worker takes whatever has gathered while it was busy, up to a batch: nothing waits for a batch to fill.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};

use axum::http::StatusCode;
use tokio::sync::{Semaphore, oneshot};

use super::refusal::Refusal;
use crate::{Result, Thread};

/// `K` is the kind of answer wanted, which a batch has in common, and `A` is one thread's answer.
pub(super) struct Queue<K, A> {
    shared: Arc<Shared<K, A>>,
    room: Semaphore,
}

struct Shared<K, A> {
    requests: Mutex<VecDeque<Waiting<K, A>>>,
    arrival: Condvar,
}

struct Waiting<K, A> {
    kind: K,
    threads: VecDeque<(Thread, Reply<A>)>,
}

type Reply<A> = oneshot::Sender<Result<(Thread, A), String>>;

impl<K: Copy + PartialEq + Send + 'static, A: Send + 'static> Queue<K, A> {
    /// Starts workers that last as long as the process.
    pub fn start(
        room: usize,
        workers: usize,
        batch_size: usize,
        work: impl Fn(K, &[Thread]) -> Result<Vec<A>> + Clone + Send + 'static,
    ) -> Self {
        let shared = Arc::new(Shared { requests: Mutex::default(), arrival: Condvar::new() });
        for _ in 0..workers {
            let (shared, work) = (Arc::clone(&shared), work.clone());
            std::thread::spawn(move || {
                loop {
                    let (kind, batch) = shared.take(batch_size);
                    answer(batch, |threads| work(kind, threads));
                }
            });
        }
        Self { shared, room: Semaphore::new(room) }
    }

    /// Each thread with its answer, in order. If the caller goes away, the threads not yet begun are skipped.
    pub async fn ask(&self, kind: K, threads: Vec<Thread>) -> Result<Vec<(Thread, A)>, Refusal> {
        let places = u32::try_from(threads.len()).ok().and_then(|count| self.room.try_acquire_many(count).ok());
        let mut places = places.ok_or_else(|| Refusal::overloaded("the queue is full"))?;
        let (replies, pending): (Vec<_>, Vec<_>) = threads.iter().map(|_| oneshot::channel()).unzip();
        let waiting = Waiting { kind, threads: threads.into_iter().zip(replies).collect() };
        self.shared.requests.lock().unwrap().push_back(waiting);
        self.shared.arrival.notify_one();
        let mut answers = Vec::with_capacity(pending.len());
        for reply in pending {
            let reply = reply.await.map_err(Refusal::failed)?;
            answers.push(reply.map_err(|error| Refusal::failed(error).with_status(StatusCode::FAILED_DEPENDENCY))?);
            drop(places.split(1));
        }
        Ok(answers)
    }
}

impl<K: Copy + PartialEq, A> Shared<K, A> {
    /// Waits for a batch: a thread from each request in turn, while they want the same kind of answer.
    fn take(&self, batch_size: usize) -> (K, Vec<(Thread, Reply<A>)>) {
        let mut requests = self.requests.lock().unwrap();
        loop {
            requests = self.arrival.wait_while(requests, |requests| requests.is_empty()).unwrap();
            let (kind, mut batch, mut others) = (requests[0].kind, Vec::new(), Vec::new());
            while batch.len() < batch_size
                && let Some(mut request) = requests.pop_front()
            {
                if request.kind != kind {
                    others.push(request);
                } else if let Some(next) = request.threads.pop_front().filter(|(_, reply)| !reply.is_closed()) {
                    batch.push(next);
                    requests.extend((!request.threads.is_empty()).then_some(request));
                }
            }
            others.into_iter().rev().for_each(|request| requests.push_front(request));
            if !requests.is_empty() {
                self.arrival.notify_one();
            }
            if !batch.is_empty() {
                return (kind, batch);
            }
        }
    }
}

fn answer<A>(batch: Vec<(Thread, Reply<A>)>, work: impl FnOnce(&[Thread]) -> Result<Vec<A>>) {
    let (threads, replies): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
    let outcome = catch_unwind(AssertUnwindSafe(|| work(&threads).map_err(|error| error.to_string())));
    match outcome.unwrap_or_else(|_| Err("the model crashed on this input; please report it".to_owned())) {
        Ok(answers) => {
            replies.into_iter().zip(threads.into_iter().zip(answers)).for_each(|(to, answer)| drop(to.send(Ok(answer))))
        }
        Err(error) => replies.into_iter().for_each(|to| drop(to.send(Err(error.clone())))),
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Context, Waker};

    use super::*;

    fn threads(ids: &str) -> Vec<Thread> {
        ids.chars().map(|id| Thread { id: id.into(), ..Thread::default() }).collect()
    }

    #[test]
    fn batches_are_gathered_in_turns_from_requests_of_one_kind_that_are_still_wanted() {
        let queue = Queue::<u8, ()>::start(11, 0, 0, |_, _| unreachable!("it has no workers"));
        let requests = [(0, "abcde"), (1, "xy"), (0, "zz"), (0, "m"), (0, "n")];
        let mut asked = Vec::from(requests.map(|(kind, ids)| Box::pin(queue.ask(kind, threads(ids)))));
        let mut context = Context::from_waker(Waker::noop());
        assert!(asked.iter_mut().all(|ask| ask.as_mut().poll(&mut context).is_pending()));
        let one_more = Box::pin(queue.ask(0, threads("!"))).as_mut().poll(&mut context);
        assert!(matches!(one_more, std::task::Poll::Ready(Err(refusal)) if refusal.status == 429));
        drop(asked.remove(2));
        let take = |_| queue.shared.take(4).1.into_iter().map(|(thread, _)| thread.id).collect::<String>();
        assert_eq!([1, 2, 3].map(take), ["amnb", "xy", "cde"]);
    }

    #[tokio::test]
    async fn a_worker_outlives_a_failure() {
        let queue = Queue::start(1, 1, 1, |_, threads: &[Thread]| match threads[0].id.as_str() {
            "e" => Err(crate::Error::Device("the device is lost".into())),
            "p" => panic!("a fault in the model"),
            id => Ok(vec![id.to_uppercase()]),
        });
        for id in ["e", "p"] {
            assert_eq!(queue.ask((), threads(id)).await.unwrap_err().status, 424);
        }
        assert_eq!(queue.ask((), threads("a")).await.unwrap()[0].1, "A");
    }
}
