//! Connections that are bounded in number, and that close when the client keeps the server waiting.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::extract::connect_info::Connected;
use axum::serve::{IncomingStream, Listener};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep};

pub(super) struct Connections {
    listener: TcpListener,
    room: Arc<Semaphore>,
    patience: Duration,
}

impl Connections {
    pub fn new(listener: std::net::TcpListener, most: usize, patience: Duration) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { listener: TcpListener::from_std(listener)?, room: Arc::new(Semaphore::new(most)), patience })
    }
}

impl Listener for Connections {
    type Io = Connection;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Connection, SocketAddr) {
        let place = Arc::clone(&self.room).acquire_owned().await.expect("the semaphore is never closed");
        let (stream, address) = Listener::accept(&mut self.listener).await;
        // Without it replies are only slower.
        let _ = stream.set_nodelay(true);
        let clock = Clock { deadline: Arc::default(), patience: self.patience };
        clock.restart();
        (Connection { stream, clock, alarm: Box::pin(tokio::time::sleep(self.patience)), _place: place }, address)
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

/// Runs from the end of one request to the next one's last header. Bytes that trickle in do not wind it back.
#[derive(Clone)]
pub(super) struct Clock {
    deadline: Arc<Mutex<Option<Instant>>>,
    patience: Duration,
}

impl Clock {
    pub fn stop(&self) {
        *self.deadline.lock().unwrap() = None;
    }

    pub fn restart(&self) {
        *self.deadline.lock().unwrap() = Some(Instant::now() + self.patience);
    }
}

impl Connected<IncomingStream<'_, Connections>> for Clock {
    fn connect_info(stream: IncomingStream<'_, Connections>) -> Self {
        stream.io().clock.clone()
    }
}

pub(super) struct Connection {
    stream: TcpStream,
    clock: Clock,
    alarm: Pin<Box<Sleep>>,
    _place: OwnedSemaphorePermit,
}

impl Connection {
    /// Turns a wait into an error once the clock has run out.
    fn timed<T>(&mut self, context: &mut Context, outcome: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        let Some(deadline) = self.clock.deadline.lock().unwrap().filter(|_| outcome.is_pending()) else {
            return outcome;
        };
        self.alarm.as_mut().reset(deadline);
        ready!(self.alarm.as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(context, buffer);
        self.timed(context, outcome)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.timed(context, outcome)
    }

    /// A socket has nothing to flush, but a reply ends here, and no read need follow to set the alarm.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        match self.timed(context, Poll::Pending) {
            Poll::Pending => Poll::Ready(Ok(())),
            late => late,
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
