//! `fetch --out`: going on where a run ended, and never harming a file.

use std::fs;
use std::process::Stdio;
use std::sync::mpsc;

use crate::fetch_mock::*;
use crate::run::run;

fn stored_ids(path: &str) -> Vec<u64> {
    ids(&run(&["convert", path]).ok().json_lines())
}

#[test]
fn a_later_run_asks_only_for_what_is_missing() {
    for name in ["new/threads.jsonl", "threads.jsonl.gz"] {
        let (mock, folder) = (Mock::new(forum), tempfile::tempdir().unwrap());
        let out = &folder.path().join(name).display().to_string();
        mock.fetch(&[&mock.at("/t/old-slug/4/2"), "--out", out]).fails(0, &["1 added"]);
        mock.fetch(&[&mock.url, "--limit", "2", "--out", out]).fails(0, &["2 added"]);
        mock.fetch(&[&mock.url, "--limit", "2", "--out", out]).fails(0, &["0 added, 2 already there"]);
        assert_eq!(mock.fetch(&[&mock.url, &mock.at("/t/5"), "--out", out]).ok().stdout, "");
        assert_eq!(stored_ids(out), [4, 1, 2, 3, 5]);
        assert_eq!(mock.paths().iter().filter(|path| path.starts_with("/t/")).count(), 5);
        assert_eq!(fs::read(out).unwrap()[0] == 0x1f, name.ends_with(".gz"));
    }
}

#[test]
fn a_thread_whose_reply_has_no_link_is_known_again() {
    let mock = Mock::new(|_| reply(200, r#"{"number": 1, "title": "It hangs", "comments": 0}"#));
    let file = tempfile::NamedTempFile::new().unwrap();
    let args = ["github.com/o/r/issues/1", "--out", file.path().to_str().unwrap()];
    mock.fetch(&args).fails(0, &["1 added"]);
    mock.fetch(&args).fails(0, &["0 added"]);
}

#[test]
fn the_same_id_on_another_forum_is_another_thread() {
    let (one, other) = (Mock::new(forum), Mock::new(forum));
    let urls = [&one.at("/t/1"), &other.at("/t/1"), &one.at("/sub/t/1"), &one.at("/t/slug/1")];
    assert_eq!(ids(&one.fetch(&urls.map(String::as_str)).ok().json_lines()), [1, 1, 1]);
}

#[test]
fn a_file_cut_off_anywhere_is_made_whole() {
    let (mock, folder, mut random) = (Mock::new(forum), tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(3));
    for name in ["threads.jsonl", "threads.jsonl.gz"] {
        let out = &folder.path().join(name).display().to_string();
        mock.fetch(&[&mock.url, "--out", out]).ok();
        let whole = fs::read(out).unwrap();
        let anywhere = std::iter::repeat_with(|| random.usize(..whole.len())).take(12);
        for length in [0, 1, 3, whole.len() - 1].into_iter().chain(anywhere) {
            fs::write(out, &whole[..length]).unwrap();
            mock.fetch(&[&mock.url, "--out", out]).ok();
            assert!(fs::read(out).unwrap() == whole, "{name}, cut at {length}");
        }
    }
}

#[test]
fn a_running_fetch_keeps_others_out_and_a_killed_one_loses_nothing() {
    let (stalled, has_stalled) = mpsc::channel();
    let mock = Mock::new(move |request| match request.index {
        3 => stalled.send(()).map(|()| Reply::Silence).unwrap(),
        _ => forum(request),
    });
    let file = tempfile::NamedTempFile::new().unwrap();
    let out = file.path().to_str().unwrap();
    let mut child = mock.command(&["fetch", &mock.url, "--out", out]).stderr(Stdio::null()).spawn().unwrap();
    has_stalled.recv_timeout(std::time::Duration::from_secs(60)).unwrap();
    let second = mock.fetch(&[&mock.url, "--out", out]);
    child.kill().unwrap();
    child.wait().unwrap();
    second.fails(1, &["another fetch"]);
    assert_eq!(stored_ids(out), [1, 2]);
    mock.fetch(&[&mock.url, "--out", out]).ok();
    assert_eq!(stored_ids(out), [1, 2, 3, 4, 5]);
}

#[test]
fn a_file_of_another_kind_is_left_as_it_is() {
    let (mock, file) = (Mock::new(forum), tempfile::NamedTempFile::new().unwrap());
    let out = file.path().to_str().unwrap();
    for content in ["my notes", "[{\"posts\": []}]", "{\n \"id\": 1\n}\n", "{\"id\":\"1\",\"posts\":3}\n", "{\"a\": ["]
    {
        fs::write(out, content).unwrap();
        mock.fetch(&[&mock.url, "--out", out]).fails(1, &[out, "line 1 is no thread record", "--out"]);
        assert_eq!(fs::read_to_string(out).unwrap(), content);
    }
    assert!(mock.requests().is_empty());
}
