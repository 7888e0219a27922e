//! Mail: mbox, single messages and maildirs.

use serde_json::Value;

use crate::archives::zip;
use crate::formats::{convert, fixture, ids, texts};
use crate::run::run;

const FIRST: [&str; 3] = [
    "Training my tile classifier stops at once with CUDA out of memory. The batch is 256 on an 8 GB card.",
    "That batch does not fit in 8 GB. Use 32 and accumulate gradients.",
    "Batch 32 works, thanks.",
];

/// The mail of this number, sent at that hour.
fn mail(number: u32, headers: &str, body: &str) -> String {
    let subject = if number == 1 { "" } else { "Re: " };
    format!(
        "From: person{number} <p{number}@example.org>\nDate: Fri, 1 Mar 2024 {number:02}:00:00 +0100\nSubject: \
         {subject}[list] It stops\nMessage-ID: <{number}@m>\n{headers}\n{body}\n"
    )
}

fn mbox(mails: &[String]) -> String {
    mails.iter().map(|mail| format!("From p@example.org Fri Mar  1 10:00:00 2024\n{mail}\n")).collect()
}

fn reply_text(headers: &str, body: &str) -> String {
    let thread =
        convert(mbox(&[mail(1, "", "Why?"), mail(2, &format!("In-Reply-To: <1@m>\n{headers}"), body)])).ok().json();
    texts(&thread)[1].to_owned()
}

#[test]
fn mail_joins_in_any_order_and_across_files() {
    let list = String::from_utf8(fixture("list.mbox")).unwrap();
    let clean = convert(&list).ok().json_lines();
    assert_eq!((clean.len(), texts(&clean[0]), texts(&clean[1]).len()), (2, FIRST.to_vec(), 3));
    assert_eq!(clean[0]["title"], "Out of memory on the first step");
    assert_eq!(clean[0]["posts"][2]["author"], "mira");
    let mut mails = Vec::from_iter(list.split("\nFrom ").map(|mail| mail.split_once('\n').unwrap().1));
    mails.push(mails[0]);
    for seed in 0..6 {
        fastrand::Rng::with_seed(seed).shuffle(&mut mails);
        let name = |index: usize| format!("box/{}/{index}.host", ["cur", "new", ".Sent/cur"][index % 3]);
        let mut files =
            Vec::from_iter(mails.iter().enumerate().map(|(index, mail)| (name(index), mail.as_bytes().to_vec())));
        files.push(("box/dovecot-uidlist".to_owned(), b"3 V1 N7".to_vec()));
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in &files {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        for ran in [run(&["convert", folder.path().to_str().unwrap()]), convert(zip(&files))] {
            let mut threads = ran.ok().json_lines();
            threads.sort_by_key(|thread: &Value| thread["id"].to_string());
            assert_eq!(threads, clean, "seed {seed}");
        }
    }
}

#[test]
fn a_missing_parent_costs_no_reply() {
    let by_references = mail(3, "In-Reply-To: <2@m>\nReferences: <1@m> <2@m>\n", "Three");
    let mails =
        [mail(1, "", "One"), by_references.clone(), mail(5, "In-Reply-To: <4@m>\n", "Five"), mail(6, "", "Six")];
    assert_eq!(texts(&convert(mbox(&mails)).ok().json()), ["One", "Three", "Five", "Six"]);
    let quoting = mail(2, "In-Reply-To: <1@m>\n", "Two\n\nOn Friday, person1 wrote:\n> One");
    let thread = convert(mbox(&[by_references, quoting])).fails(0, &["first mail is not in the input"]).json();
    assert_eq!((texts(&thread), &thread["complete"]), (vec!["One", "Two", "Three"], &Value::Bool(false)));
    let alone = mail(3, "", "Thanks\n\nB wrote:\n> Two\n>\n> A wrote:\n>> One");
    assert_eq!(texts(&convert(alone).ok().json()), ["One", "Two", "Thanks"]);
    let other_thread = mail(7, "References: <0@m>\n", "Seven");
    assert_eq!(ids(&convert(mbox(&[mail(1, "", "One"), other_thread])).ok()), ["1@m", "7@m"]);
}

#[test]
fn a_reply_is_only_its_own_words() {
    for body in [
        "Use 32.\n\nOn Fri, 1 Mar 2024 at 10:00, A very long name <\np1@example.org> wrote:\n\n> Why?\n>> Older",
        "Am 01.03.24 um 10:00 schrieb A:\n> Why?\n\nUse 32.\n\n-- \nB\nSome Institute",
        "Use 32.\n\nOn Friday at 10:00, A wrote:\n\nWhy?",
        "Use 32.\n\n-----Original Message-----\nFrom: A\nSent: Friday\n\nWhy?",
        "Use 32.\n\nSent from my phone\n________________________________\nFrom: A\nSent: Friday\nSubject: It stops\n\nWhy?",
        "Use 32.\n_______________________________________________\nGpu mailing list -- gpu@example.org\nTo unsubscribe send an email to gpu-leave@example.org",
        "Use 32.\n\n-- \nYou received this message because you are subscribed to the group.\nTo unsubscribe, write.",
        "Use 32.\n-------------- next part --------------\nAn HTML attachment was scrubbed...\nURL: <a.html>",
    ] {
        assert_eq!(reply_text("", body), "Use 32.", "{body}");
    }
    for body in [
        "Try this:\n>>> x.shape\ntorch.Size([3])",
        "From here on it works.\nFrom 9:30 it ran.",
        "grep shows\n--\nRuntimeError: CUDA error: out of memory",
        "Tell the mailing list\nwhat you get from a@b",
        "See this.\n\n---------- Forwarded message ---------\nFrom: C\nDate: Friday\n\nUse 32.",
    ] {
        assert_eq!(reply_text("", body), body);
    }
    assert_eq!(reply_text("", "As I wrote, use 32 here:\n> Why?"), "As I wrote, use 32 here:");
    let html = "<html><head><title>x</title></head><div>Use <b>32</b>.</div><div>On Friday A wrote:<br></div>\
                <blockquote type=cite>Why?<pre>x = 1</pre></blockquote>";
    assert_eq!(reply_text("Content-Type: text/html\n", html), "Use 32.");
    assert_eq!(texts(&convert(mail(1, "", "It says:\n> out of memory")).ok().json()), ["It says:\n> out of memory"]);
}

#[test]
fn attached_text_is_kept_and_other_attachments_are_named() {
    let ran = convert(fixture("attached.eml")).fails(0, &["not text were left out", "plot.png"]);
    assert_eq!(texts(&ran.json()), ["My café model stops.\n\n```\nRuntimeError: CUDA out of memory\n```"]);
    let latin = [mail(1, "Content-Type: text/plain; charset=iso-8859-2\n", "").as_bytes(), b"\xb3\n"].concat();
    assert_eq!(texts(&convert(latin).ok().json()), ["ł"]);
    assert_eq!(texts(&convert([mail(1, "", "").as_bytes(), b"caf\xe9\n"].concat()).ok().json()), ["café"]);
    let log = "Date: Friday\nFrom: the cluster\nSubject: job 7\nit ran out of memory";
    assert_eq!(texts(&convert(log).ok().json()), [log]);
}
