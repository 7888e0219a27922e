//! Compressed files, zip and tar.

use std::io::{Cursor, Read, Write};

use crate::formats::{convert, fixture, ids};
use crate::mess::gzip;
use crate::run::run;

pub fn zip(members: &[(impl AsRef<str>, Vec<u8>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        zip.start_file(name.as_ref(), zip::write::SimpleFileOptions::default().compression_level(Some(1))).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn unzip(bytes: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let member = |index| {
        let (mut member, mut content) = (zip.by_index(index).ok()?, Vec::new());
        member.read_to_end(&mut content).unwrap();
        Some((member.name().unwrap().into_owned(), content))
    };
    (0..).map_while(member).collect()
}

fn tar(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_gnu();
        // Unlike `set_path`, this takes a name that leads outside.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, &content[..]).unwrap();
    }
    tar.into_inner().unwrap()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 1).unwrap()
}

type Compress = fn(&[u8]) -> Vec<u8>;
const COMPRESSIONS: [(&str, Compress); 3] = [
    ("zstd", zstd),
    ("xz", |bytes| liblzma::encode_all(bytes, 0).unwrap()),
    ("bzip2", |bytes| {
        let mut packed = Vec::new();
        bzip2::read::BzEncoder::new(bytes, bzip2::Compression::fast()).read_to_end(&mut packed).unwrap();
        packed
    }),
];

#[test]
fn each_compression_gives_the_plain_result_also_in_pieces_and_layers() {
    let table = fixture("posts.csv");
    let (clean, (start, end)) = (convert(&table).ok().stdout, table.split_at(100));
    for (name, compress) in COMPRESSIONS {
        let packed = compress(&table);
        for input in
            [[compress(start), compress(end)].concat(), gzip(&packed), compress(&tar(&[("a", packed.clone())]))]
        {
            assert_eq!(convert(input).ok().stdout, clean, "{name}");
        }
        convert(&packed[..packed.len() - 9]).fails(1, &[&format!("{name} data is cut off")]);
        convert((0..4).fold(table.clone(), |bytes, _| compress(&bytes))).fails(1, &["more than 3 times over"]);
    }
    let named = run(&["convert", "tests/fixtures/read/labels.csv.zst"]).ok();
    assert_eq!(ids(&named)[5], "labels.csv#6");
}

#[test]
fn an_archive_is_read_as_its_folder() {
    let members = [
        ("export/comments.json", fixture("github-comments.json")),
        ("export/issues.json", fixture("github-issues.json")),
        ("export/label=crash/part-00000.csv", b"text\nIt stops\n".to_vec()),
        ("export/label=crash/part-00001.csv", Vec::new()),
        ("export/posts.parquet", fixture("posts.parquet")),
        ("export/_SUCCESS", Vec::new()),
        ("export/.git/HEAD", b"ref: main".to_vec()),
        ("export/logo.png", b"\x89PNG".to_vec()),
        ("__MACOSX/export/._issues.json", vec![0; 30]),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in &members {
        let path = folder.path().join("plain").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    let convert_path = |name: &str| run(&["convert", folder.path().join(name).to_str().unwrap()]);
    let clean = convert_path("plain").ok();
    assert_eq!(clean.json_lines()[0]["posts"].as_array().unwrap().len(), 3);
    assert_eq!(clean.json_lines()[1]["labels"]["cause"], "crash");
    for archive in [zip(&members), tar(&members), zstd(&tar(&members)), gzip(&zip(&members))] {
        std::fs::write(folder.path().join("packed"), &archive).unwrap();
        assert_eq!(convert_path("packed").ok().stdout, clean.stdout);
        assert_eq!(convert(archive).fails(0, &["skipped 1 images"]).stdout, clean.stdout);
    }
}

#[test]
fn a_members_name_is_only_a_name() {
    let folder = tempfile::tempdir().unwrap();
    let outside = folder.path().join("out.txt");
    let members = [("../up\x1b.txt", b"It stops".to_vec()), (outside.to_str().unwrap(), b"It hangs".to_vec())];
    for archive in [zip(&members), tar(&members)] {
        assert!(ids(&convert(archive).ok()).contains(&"up.txt".to_owned()));
        assert!(!outside.exists());
    }
}

#[test]
fn a_bad_member_costs_only_itself() {
    let members = [("a.json", b"{\"posts\": ".to_vec()), ("b.txt", b"It stops".to_vec()), ("c.txt", vec![b'c'; 2000])];
    assert_eq!(ids(&convert(zip(&members)).fails(1, &["standard input/a.json: line 1"])), ["b.txt", "c.txt"]);
    assert_eq!(ids(&convert(&tar(&members)[..3000]).fails(1, &["c.txt: the tar data is cut off"])), ["b.txt"]);
    let mut locked = zip(&members[1..]);
    let listing = locked.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    locked[listing + 8] |= 1;
    assert_eq!(ids(&convert(locked).fails(1, &["b.txt: is encrypted"])), ["c.txt"]);
    convert(zip(&[("[Content_Types].xml", Vec::new())])).fails(1, &["Office document"]);
    convert(zip(&[("logo.png", Vec::new())])).fails(1, &["holds no threads"]);
}

#[test]
fn bombs_and_endless_nesting_are_refused() {
    let nested = |depth| (0..depth).fold(b"It stops".to_vec(), |inner, _| zip(&[("a", inner)]));
    assert_eq!(ids(&convert(nested(3)).ok()), ["a/a/a"]);
    convert(nested(4)).fails(1, &["more than 3 deep"]);
    let filler = zstd(&vec![b'a'; 1 << 20]);
    convert(filler.repeat(10_000)).fails(1, &["limit of 64 MiB"]);
    convert(zip(&[("a.log", filler.repeat(70))])).fails(1, &["a.log", "limit of 64 MiB"]);
    let mut header = tar::Header::new_gnu();
    header.set_path("a.png").unwrap();
    header.set_size(10_000 << 20);
    header.set_cksum();
    for opening in [&header.as_bytes()[..], b"PK\x03\x04"] {
        convert([zstd(opening), filler.repeat(10_000)].concat()).fails(1, &["200 times its size"]);
    }
    let many = zip(&Vec::from_iter((0..500).map(|name| (name.to_string(), filler.repeat(70)))));
    assert!(convert(zstd(&many)).fails(1, &["200 times its size"]).stderr.lines().count() < 20);
    convert([zstd(b"text,label\nIt stops,a\n"), zstd(&vec![b'\n'; 1 << 20]).repeat(10_000)].concat())
        .fails(1, &["empty rows"]);
}
