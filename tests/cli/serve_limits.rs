//! `serve` under load, with slow clients, and on a signal.

use std::io::{BufRead, BufReader, Write};

use crate::server::{QUESTION, Reply, Server, gzip, records};

#[test]
fn a_large_body_gets_413_however_it_comes() {
    let server = Server::start(&["--max-body", "10000", "--max-queue", "5"]);
    let large = "word ".repeat(1_000_000);
    let squeezed = zstd::encode_all(large.as_bytes(), 1).unwrap();
    let halves = crate::archives::zip(&[("a", large[..6000].into()), ("b", large[..6000].into())]);
    let nested = crate::archives::zip(&[("a", squeezed.clone())]);
    let small_when_packed =
        [gzip(&large[..20_000]), gzip(gzip(&large)), gzip(&large)[..2000].to_vec(), squeezed, halves, nested];
    assert!(small_when_packed.iter().all(|body| body.len() < 10_000));
    for body in small_when_packed.into_iter().chain([large.clone().into()]) {
        server.send("POST /v1/threads", &[], body).refused(413, &["10000"]);
    }
    let chunked = server.begin("POST /v1/threads", &["Transfer-Encoding: chunked"]);
    Reply::after(chunked, format!("{:x}\r\n{large}\r\n0\r\n\r\n", large.len())).refused(413, &[]);
    let announced = server.begin("POST /v1/threads", &["Content-Length: 10001", "Expect: 100-continue"]);
    Reply::after(announced, "").refused(413, &[]);
    server.send("POST /v1/threads", &[], records(6)).refused(413, &["5 threads"]);
    server.send("POST /v1/threads", &[], records(5)).ok();
    server.send("POST /v1/threads", &[], &large[..10_000]).ok();
}

#[test]
fn a_request_too_many_gets_429_and_the_server_stays_healthy() {
    let server = Server::start(&["--max-requests", "2"]);
    let held = [server.hold(), server.hold()];
    let refusal = server.send("POST /v1/threads", &[], QUESTION).refused(429, &["Overloaded"]);
    assert!(refusal.head.contains("retry-after: 1"));
    assert_eq!(server.get("/health").status, 200);
    for request in held {
        Reply::after(request, QUESTION).ok();
    }
    server.send("POST /v1/threads", &[], QUESTION).ok();
}

#[test]
fn a_client_that_stalls_is_let_go() {
    let server = Server::start(&["--timeout", "1", "--max-requests", "1"]);
    let [silent, mut half_a_head, mut idle] = [(); 3].map(|()| server.connect());
    half_a_head.write_all(b"POST /v1/threads HTTP/1.1\r\nHo").unwrap();
    idle.write_all(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    Reply::after(server.hold(), "Training").refused(408, &["--timeout"]);
    for stream in [silent, half_a_head] {
        assert_eq!(std::io::read_to_string(stream).unwrap(), "");
    }
    assert_eq!(Reply::after(idle, "").status, 200);
    server.send("POST /v1/threads", &[], QUESTION).ok();
}

#[cfg(unix)]
fn signal(server: &Server, name: &str) {
    let line = format!("kill -s {name} {}", server.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &line]).status().unwrap().success());
}

#[cfg(unix)]
#[test]
fn a_signal_lets_requests_finish_and_a_second_one_does_not() {
    for (name, twice) in [("TERM", false), ("INT", false), ("INT", true)] {
        let mut server = Server::start(&["--timeout", "600"]);
        let (request, _idle) = (server.hold(), server.connect());
        signal(&server, name);
        let mut said = BufReader::new(server.child.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().starts_with("Stopping")));
        if twice {
            signal(&server, name);
        } else {
            Reply::after(request.try_clone().unwrap(), QUESTION).ok();
        }
        assert_eq!(server.child.wait().unwrap().code(), Some(if twice { 130 } else { 0 }));
    }
}
