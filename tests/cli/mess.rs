//! Encodings, broken files, limits and fuzzing.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::archives::{unzip, zip};
use crate::exports::EXPORTS;
use crate::formats::{FIXTURES, convert, fixture, ids, texts};
use crate::run::run;

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn fixtures() -> Vec<(String, Vec<u8>)> {
    let folder = std::fs::read_dir(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(FIXTURES)).unwrap();
    let mut names: Vec<String> = folder.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names.into_iter().map(|name| (name.clone(), fixture(&name))).collect()
}

fn record(id: usize) -> Value {
    json!({"id": id.to_string(), "posts": [{"id": 0, "text": "a {\"b\": [1]} \\"}, {"id": 1, "text": "é"}]})
}

/// Records as JSON Lines, as an array on one line, and as an indented array.
fn layouts(records: &[Value]) -> [String; 3] {
    let lines = records.iter().map(|record| format!("{record}\n")).collect();
    [lines, json!(records).to_string(), serde_json::to_string_pretty(records).unwrap()]
}

#[test]
fn encodings_and_gzip_give_the_clean_result() {
    for (name, bytes) in fixtures() {
        let clean = convert(&bytes).stdout;
        let mut variants = vec![gzip(&bytes)];
        if let Ok(text) = String::from_utf8(bytes) {
            variants.extend([
                format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
                text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
                encoding_rs::WINDOWS_1252.encode(&text).0.into_owned(),
            ]);
        }
        for (index, variant) in variants.iter().enumerate() {
            assert_eq!(convert(variant).stdout, clean, "{name}, variant {index}");
        }
    }
}

#[test]
fn wherever_json_is_cut_the_whole_threads_are_kept() {
    let mut random = fastrand::Rng::with_seed(1);
    let records: Vec<Value> = (0..5).map(record).collect();
    for text in layouts(&records).into_iter().chain([json!({"items": records}).to_string()]) {
        // Where each record's list of posts ends, and where the record does.
        let posts_ends = text.match_indices('é').map(|(at, _)| at + text[at..].find(']').unwrap() + 1);
        let (posts_ends, ends): (Vec<usize>, Vec<usize>) =
            posts_ends.map(|end| (end, end + text[end..].find('}').unwrap() + 1)).unzip();
        for _ in 0..12 {
            let cut = random.usize(20..text.len() - 2);
            let ran = convert(&text.as_bytes()[..cut]);
            assert_eq!(ran.json_lines().len(), posts_ends.iter().filter(|&&end| end <= cut).count(), "{cut} of {text}");
            if !text.ends_with('\n') || !ends.iter().any(|&end| (end..=end + 1).contains(&cut)) {
                ran.fails(1, &["cut off", "line "]);
            }
        }
    }
}

#[test]
fn a_broken_record_costs_only_itself() {
    let records: Vec<Value> = (0..5)
        .map(|id| {
            if id == 2 {
                json!({"id": "2", "posts": [{"id": 0, "text": "HERE"}, {"id": 1, "text": "b"}]})
            } else {
                record(id)
            }
        })
        .collect();
    for text in layouts(&records) {
        for damage in ["\"a", "a\"", "\"a\" \"b\"", "[\"a\"", "{", "oops", "7"] {
            let ran = convert(text.replace("\"HERE\"", damage)).fails(1, &["line "]);
            assert_eq!(ids(&ran), ["0", "1", "3", "4"], "{damage} in {text}");
            assert_eq!(ran.stderr.lines().count(), 1, "{}", ran.stderr);
        }
    }
    let ran = convert(format!("{}\n{{\"posts\": [\n{}\n{}\n", record(0), record(1), record(2))).fails(1, &["line 2"]);
    assert_eq!(ids(&ran), ["0", "1", "2"]);
}

#[test]
fn cut_off_gzip_and_xml_keep_their_whole_threads() {
    let [lines, ..] = layouts(&(0..5000).map(record).collect::<Vec<_>>());
    let packed = gzip(lines.as_bytes());
    assert!(ids(&convert(&packed[..packed.len() / 2]).fails(1, &["gzip data is cut off"])).len() > 1000);
    let xml = fixture("stack-Posts.xml");
    assert_eq!(texts(&convert(&xml[..xml.len() - 30]).fails(1, &["line 6", "cut off"]).json()).len(), 2);
}

#[test]
fn what_python_and_viewers_do_to_json_is_undone() {
    let from_python = convert(r#"[{"title": NaN, "posts": [{"text": "NaN \ud83d",},]},]"#).ok().json();
    assert_eq!(texts(&from_python), ["NaN \u{fffd}"]);
    let issue = String::from_utf8(fixture("gh-issue.json")).unwrap();
    for framed in [format!("```json\n{issue}```\n"), format!("// exported\n{issue}")] {
        assert_eq!(convert(framed).ok().stdout, convert(&issue).stdout);
    }
    let plain = String::from_utf8(fixture("discourse-topic.json")).unwrap();
    let numbered: String = plain.lines().zip(1..).map(|(line, number)| format!("{number}{line}")).collect();
    assert_eq!(convert(format!("a/viewer\n07\n{numbered}")).fails(0, &["line numbers"]).stdout, convert(plain).stdout);
}

#[test]
fn what_is_no_thread_is_refused() {
    let cases: &[(&[u8], &str)] = &[
        (b" \n", "is empty"),
        (b"[]", "holds no threads"),
        (b"[1, 2, 3]", "not a thread"),
        (b"[\"a\", \"b\"]", "not a thread"),
        (b"null", "not a thread"),
        (br#"{"name": "tool", "description": "It does things"}"#, "name, description"),
        (br#"{"posts": "a"}"#, "`posts` must be a list"),
        (br#"{"posts": [{"number": 1}]}"#, "post 1 needs a `text`"),
        (b"{'posts': [{'text': 'a'}]}", "double quotes"),
        (br#"{"topic_list": {"topics": []}}"#, "threadcause fetch"),
        (br#"{"message": "Not Found", "documentation_url": ""}"#, "error reply (Not Found)"),
        (b"<?xml version=\"1.0\"?><users/>", "not the Posts.xml"),
        (b"<!DOCTYPE html><html><body>Log in</body></html>", "web page"),
        (b"PK\x03\x04 a sheet", "zip data is cut off"),
        (b"\xd0\xcf\x11\xe0 a sheet", "save it as .xlsx"),
        (b"\x7fELF\x02\x01\x01\0\0\0", "is not text"),
        (b"PAR1\x15\x04 and no more", "Parquet file is cut off"),
    ];
    for (input, message) in cases {
        assert_eq!(convert(input).fails(1, &["standard input", message]).stdout, "");
    }
}

#[test]
fn past_a_limit_comes_a_refusal_even_from_gzip() {
    // Gzip members join, so 70 MiB takes little to build.
    let filler = gzip(&vec![b'a'; 1 << 20]).repeat(70);
    for opening in ["{\"posts\": [{\"text\": \"", "text,label\n\"", "<posts><row Body=\"", "A log\n"] {
        convert([gzip(opening.as_bytes()), filler.clone()].concat()).fails(1, &["limit of 64 MiB"]);
    }
    convert([gzip(br#"{"text": "a"}"#), gzip(&vec![b' '; 1 << 20]).repeat(70)].concat()).fails(1, &["space between"]);
    for nested in ["[".repeat(100_000), "{\"a\":".repeat(100_000)] {
        convert(gzip(nested.as_bytes())).fails(1, &["limit of 100 levels"]);
    }
    convert(format!("{{\"posts\": [{}0]}}", "0,".repeat(2_000_001))).fails(1, &["2000000 values"]);
}

#[test]
fn a_list_too_long_to_hold_streams_from_its_wrapper() {
    let records: Vec<Value> = (0..30_000).map(record).collect();
    let ran = convert(format!("{}{}", json!({"threads": records, "more": [false]}), record(30_000))).ok();
    assert_eq!(ran.stdout.lines().count(), 30_001);
}

fn mutate(bytes: &mut Vec<u8>, other: &[u8], random: &mut fastrand::Rng) {
    const PIECES: &[&str] = &[
        "\"",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "\\",
        "\n",
        "\n\n",
        "\r",
        "|",
        "<",
        ">",
        "&",
        "`",
        "é",
        "0",
        "-1",
        "\x1b[",
        "4294967295",
        "null",
        "```",
        "[quote]",
        "</div>",
        "<pre>",
        "\n1\n\n",
        "|---|---|\n",
    ];
    let at = random.usize(..=bytes.len());
    let span = at..bytes.len().min(at + random.usize(..40));
    match random.u8(..12) {
        0 => bytes.truncate(at),
        1 | 2 => drop(bytes.drain(span)),
        3..=5 => drop(bytes.splice(at..bytes.len().min(at + 1), [random.u8(..)])),
        6 => drop(bytes.splice(at..at, bytes[span].repeat(random.usize(1..50)))),
        7 => drop(bytes.splice(at..at, other.iter().skip(random.usize(..other.len())).take(200).copied())),
        _ => drop(bytes.splice(at..at, PIECES[random.usize(..PIECES.len())].bytes())),
    }
}

/// `THREADCAUSE_FUZZ_CASES` sets how many damaged files are read.
#[test]
fn damaged_files_never_crash_a_reader() {
    const BATCH: u64 = 1000;
    let cases = std::env::var("THREADCAUSE_FUZZ_CASES").map_or(2 * BATCH, |cases| cases.parse().unwrap());
    let mut seeds = fixtures();
    let exports = std::fs::read_dir(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(EXPORTS)).unwrap().flatten();
    seeds.extend(
        exports.filter_map(|file| Some((file.file_name().into_string().ok()?, std::fs::read(file.path()).ok()?))),
    );
    seeds.sort();
    for batch in 0..cases.div_ceil(BATCH) {
        let (mut random, folder) = (fastrand::Rng::with_seed(batch), tempfile::tempdir().unwrap());
        for case in 0..BATCH {
            let (name, mut bytes) = seeds[random.usize(..seeds.len())].clone();
            for _ in 0..random.usize(1..6) {
                if name.ends_with(".xlsx") || name.ends_with(".ods") {
                    // Within the zip, as its checksums would stop the damage.
                    let mut parts = unzip(&bytes);
                    let part = random.usize(..parts.len());
                    mutate(&mut parts[part].1, b"<row r=\"9\"><c r=\"XFD9\" t=\"s\"><v>99</v></c>", &mut random);
                    bytes = zip(&parts);
                } else if [".parquet", ".zip", ".tar"].iter().any(|end| name.ends_with(end)) {
                    // Its offsets must hold for the damage to be reached.
                    let at = random.usize(..bytes.len());
                    bytes[at] = random.u8(..);
                } else {
                    mutate(&mut bytes, &seeds[random.usize(..seeds.len())].1, &mut random);
                }
            }
            std::fs::write(folder.path().join(format!("{batch}-{case}-{name}")), bytes).unwrap();
        }
        let ran = run(&["convert", folder.path().to_str().unwrap()]).fails(1, &[]);
        assert_eq!(ran.stderr.lines().find(|line| line.contains("crashed")), None);
        let threads = ran.json_lines();
        assert!(threads.len() > 100, "batch {batch}");
        for thread in threads {
            let mut numbers: Vec<u64> =
                thread["posts"].as_array().unwrap().iter().map(|post| post["number"].as_u64().unwrap()).collect();
            numbers.sort_unstable();
            assert!(thread["id"] != "" && numbers[0] > 0 && numbers.is_sorted_by(|a, b| a < b), "{thread}");
        }
    }
}
