//! `fetch` against servers that limit, fail, stall or are something else.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::fetch_mock::*;

#[test]
fn nothing_is_asked_until_retry_after_has_passed() {
    let first = OnceLock::new();
    let mock = Mock::new(move |request| match first.get_or_init(Instant::now).elapsed() < Duration::from_secs(1) {
        true => reply(429, "Slow down.").header("Retry-After", 1),
        false => forum(request),
    });
    let ran = mock.fetch_with(&[("THREADCAUSE_WAIT_SCALE", "1")], &[&mock.at("/t/1")]).ok();
    assert_eq!((ids(&ran.json_lines()), mock.requests().len()), (vec![1], 2));
}

#[test]
fn a_wait_may_come_as_a_date_or_in_the_body() {
    let mock = Mock::new(|request| match request.index {
        0 => {
            let then = jiff::Timestamp::now() + Duration::from_secs(900);
            reply(503, "").header("Retry-After", then.strftime("%a, %d %b %Y %H:%M:%S GMT"))
        }
        1 => reply(429, json!({"errors": ["Too many"], "extras": {"wait_seconds": 12}})),
        _ => forum(request),
    });
    mock.fetch(&[&mock.at("/t/1")]).fails(0, &["waiting 15 minutes", "waiting 12 seconds"]);
}

#[test]
fn passing_faults_are_retried_with_growing_waits() {
    let mock = Mock::new(|request| match request.index {
        0 => Reply::Raw(""),
        1 => reply(502, "<html>Bad gateway</html>"),
        2 => Reply::Raw("HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n{\"id\":"),
        3 => reply(200, "{\"id\": 1, \"post_stream\": {"),
        _ => forum(request),
    });
    let words = ["waiting 1 second", "waiting 2 seconds", "waiting 4 seconds", "cut off; waiting 8 seconds"];
    assert_eq!(ids(&mock.fetch(&[&mock.at("/t/1")]).fails(0, &words).json_lines()), [1]);
}

#[test]
fn a_silent_server_times_out() {
    let mock = Mock::new(|_| Reply::Silence);
    mock.fetch(&[&mock.at("/t/1"), "--timeout", "0.2", "--retries", "1"]).fails(1, &["timed out", "2 tries"]);
}

#[test]
fn one_broken_topic_does_not_stop_a_list_but_a_broken_site_does() {
    let mock = Mock::new(|request| if request.url.path() == "/t/2.json" { reply(500, "") } else { forum(request) });
    let ran = mock.fetch(&[&mock.url, "--retries", "2"]).fails(1, &["/t/2: HTTP 500", "3 tries"]);
    assert_eq!(ids(&ran.json_lines()), [1, 3, 4, 5]);

    let mock = Mock::new(|request| if request.index > 0 { reply(500, "") } else { forum(request) });
    mock.fetch(&[&mock.url, "--retries", "0"]).fails(1, &["Nothing more is asked"]);
    assert_eq!(mock.requests().len(), 4);
}

#[test]
fn a_topic_whose_later_posts_fail_is_not_written_in_part() {
    let mock = Mock::new(|request| if request.index == 0 { reply(200, topic(1, 1..=30)) } else { reply(500, "") });
    assert_eq!(mock.fetch(&[&mock.at("/t/1")]).fails(1, &["HTTP 500"]).stdout, "");
}

#[test]
fn a_reply_of_another_kind_is_named_and_never_read_as_a_thread() {
    let mock = Mock::new(|request| match request.url.path() {
        "/t/1.json" => reply(200, "<html>Please log in</html>"),
        "/t/2.json" => reply(200, json!({"hello": "world"})),
        "/t/3.json" => redirect("/t/3.json"),
        "/t/4.json" => redirect(request.url.as_str().replace("http:", "ftp:")),
        _ => reply(200, json!([1])),
    });
    let urls = ["/t/1", "/t/2", "/t/3", "/t/4", "/latest"].map(|path| mock.at(path));
    let words = ["not JSON", "not a Discourse topic", "in a circle", "no HTTPS address", "not a Discourse list"];
    assert_eq!(mock.fetch(&urls.each_ref().map(String::as_str)).fails(1, &words).stdout, "");
}

#[test]
fn a_reply_that_unpacks_without_end_is_refused() {
    let mock = Mock::new(|_| {
        let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        std::io::Write::write_all(&mut member, &[b' '; 1 << 20]).unwrap();
        Reply::Whole { status: 200, headers: String::new(), body: member.finish().unwrap().repeat(70) }
    });
    mock.fetch(&[&mock.at("/t/1")]).fails(1, &["limit of 64 MB"]);
}

#[test]
fn a_host_that_cannot_be_reached_is_given_up_at_once() {
    let mock = Mock::new(forum);
    let ran = mock.fetch(&[&mock.at("/t/1").replace("http:", "https:")]).fails(1, &["cannot connect", "HTTPS_PROXY"]);
    assert_eq!(ran.stderr.matches("waiting").count(), 1);
}

#[test]
fn wrong_calls_and_addresses_say_what_is_expected() {
    let mock = Mock::new(forum);
    mock.fetch(&[]).fails(2, &["URL"]);
    mock.fetch(&[&mock.url, "--limit", "0"]).fails(2, &["--limit"]);
    mock.fetch(&[&mock.url, "--timeout", "nan"]).fails(2, &["--timeout"]);
    let urls = ["two words", "github.com/o", "github.com/o/r/pull/1", "stackoverflow.com/users/1", &mock.at("/search")];
    mock.fetch(&urls).fails(1, &["not a web address", "OWNER/REPOSITORY", "pull requests", "tagged/NAME", "?q="]);
    assert!(mock.requests().is_empty());
}
