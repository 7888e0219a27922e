//! A running `threadcause serve`, and an HTTP client plain enough to send any header or stop half way.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::run::command;

pub const QUESTION: &str = "Training stops with RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB";

pub struct Server {
    pub child: Child,
    /// As in `127.0.0.1:8080`.
    pub address: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

pub fn serve(args: &[&str]) -> Command {
    let mut command = command(&[&["serve", "--port", "0"], args].concat());
    command.env_remove("THREADCAUSE_API_KEY");
    command
}

impl Server {
    pub fn start(args: &[&str]) -> Self {
        Self::spawn(&mut serve(args))
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        match line.trim().strip_prefix("Listening on http://") {
            Some(address) => Self { child, address: address.to_owned() },
            None => panic!("{:?}", child.wait_with_output()),
        }
    }

    pub fn connect(&self) -> TcpStream {
        let stream = TcpStream::connect(&self.address).unwrap();
        // Only so that a fault fails the test rather than hangs it.
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream
    }

    /// Sends a request's head. `line` is as in `GET /health`.
    pub fn begin(&self, line: &str, headers: &[&str]) -> TcpStream {
        let host = format!("Host: {}", self.address);
        let host = (!headers.iter().any(|header| header.starts_with("Host:"))).then_some(host.as_str());
        let headers = Vec::from_iter(host.into_iter().chain(headers.iter().copied())).join("\r\n");
        let mut stream = self.connect();
        stream.write_all(format!("{line} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
        stream
    }

    /// A request that the server has let in, and that waits for [`QUESTION`] as its body.
    pub fn hold(&self) -> TcpStream {
        let length = format!("Content-Length: {}", QUESTION.len());
        let mut stream = self.begin("POST /v1/threads", &[&length, "Expect: 100-continue"]);
        let mut go_on = [0; 25];
        stream.read_exact(&mut go_on).unwrap();
        assert_eq!(&go_on, b"HTTP/1.1 100 Continue\r\n\r\n");
        stream
    }

    pub fn send(&self, line: &str, headers: &[&str], body: impl AsRef<[u8]>) -> Reply {
        let length = format!("Content-Length: {}", body.as_ref().len());
        Reply::after(self.begin(line, &[headers, &[&length]].concat()), body)
    }

    pub fn send_json(&self, line: &str, body: Value) -> Reply {
        self.send(line, &["Content-Type: application/json"], body.to_string())
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), &[], "")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Reply {
    /// Sends the rest of a request, and reads the reply.
    pub fn after(mut stream: TcpStream, rest: impl AsRef<[u8]>) -> Self {
        stream.write_all(rest.as_ref()).unwrap();
        let text = std::io::read_to_string(stream).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.to_lowercase(), body: body.to_owned() }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    /// Asserts the status, and that the error object has all of `words`.
    #[track_caller]
    pub fn refused(self, status: u16, words: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}", self.body);
        let error: Value = serde_json::from_str(&self.body).unwrap();
        assert!(error["error"].is_string() && error["error_type"].is_string(), "{error}");
        assert!(words.iter().all(|word| self.body.contains(word)), "no {words:?} in {error}");
        self
    }
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// JSON Lines of `count` different threads, each with a reply.
pub fn records(count: usize) -> String {
    let questions =
        [QUESTION, "My loss turns into NaN", "No module named torch", "It is odd", "How do I save a model?"];
    let record = |id: usize| {
        let posts = [format!("{} in run {id}", questions[id % questions.len()]), "Try a smaller batch.".to_owned()];
        format!("{}\n", serde_json::json!({"id": id.to_string(), "posts": posts, "team": "vision"}))
    };
    (0..count).map(record).collect()
}
