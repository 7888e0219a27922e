//! What trackers, chats, scrapers and labelling tools export.

use serde_json::{Value, json};

use crate::formats::{convert, convert_with, ids, texts};
use crate::run::{Ran, run};
use crate::site_facts::facts;
use crate::typed_labels::{causes, column};

pub const EXPORTS: &str = "tests/fixtures/exports";

fn convert_export(names: &str) -> Ran {
    let paths = Vec::from_iter(names.split(' ').map(|name| format!("{EXPORTS}/{name}")));
    run(&Vec::from_iter(["convert"].into_iter().chain(paths.iter().map(String::as_str))))
}

/// The posts' texts with spaces between them, and a bar between threads.
pub fn outline(ran: &Ran) -> String {
    Vec::from_iter(ran.json_lines().iter().map(|thread| texts(thread).join(" "))).join(" | ")
}

/// The outline of an input that must be read without a word.
#[track_caller]
pub fn read(input: impl ToString) -> String {
    let ran = convert(input.to_string()).ok();
    assert_eq!(ran.stderr, "", "{}", input.to_string());
    assert_eq!(convert(&ran.stdout).ok().stdout, ran.stdout);
    outline(&ran)
}

#[test]
fn every_tools_export_gives_the_same_conversations() {
    let expected = convert_export("data-explorer.json").ok().json_lines();
    assert_eq!(texts(&expected[0])[2], "Batch 32 works, thanks.");
    for (files, threads, posts) in [
        ("scraper-replies.jsonl", 2, 3),
        ("graphql-response.json", 2, 3),
        ("jira-comments.csv", 2, 3),
        ("gitlab", 2, 3),
        ("gitlab/notes.json gitlab/issues.json", 2, 3),
        ("slack", 2, 3),
        ("stack-csv", 2, 2),
        ("stack-csv/Questions.csv stack-csv/Answers.csv", 2, 2),
        ("sede-posts.csv", 2, 2),
        ("reply-tree.csv", 1, 3),
        ("jira-search.json", 1, 3),
        ("discord-thread.json", 1, 3),
    ] {
        let ran = convert_export(files).ok();
        assert_eq!(ran.json_lines().len(), threads, "{files}");
        assert!(ran.stderr.lines().all(|line| line.contains("ticket's state")), "{}", ran.stderr);
        for (thread, expected) in ran.json_lines().iter().zip(&expected) {
            assert_eq!(texts(thread), texts(expected)[..posts], "{files}");
            assert!(thread["title"] == expected["title"] || files == "slack" || files == "reply-tree.csv", "{files}");
            assert_eq!(thread["accepted_post"], json!((files == "sede-posts.csv").then_some(2)), "{files}");
            let author = |post: usize| &thread["posts"][post]["author"];
            assert!(author(0) != author(1) && (author(0) == author(2) || posts == 2 || author(0).is_null()), "{files}");
        }
        assert_eq!(convert(&ran.stdout).ok().stdout, ran.stdout, "{files}");
    }
    assert_eq!(outline(&convert_export("webhook.json").ok()), "CUDA out of memory on import");
    assert_eq!(ids(&convert_export("jira-comments.csv")), ["ML-1", "ML-2"]);
    assert_eq!(
        column(&convert_export("jira-comments.csv"), "/posts/1/created_at"),
        ["2024-03-04T10:02:00"; 2].join(" ")
    );
}

#[test]
fn records_are_found_in_any_envelope() {
    let (a, b) = (json!({"text": "a", "label": "x"}), json!({"text": "b", "label": "y"}));
    for input in [
        json!({"ok": true, "payload": {"page": 1, "cases": [a, b]}}),
        json!({"data": {"search": {"edges": [{"cursor": "1", "node": a}, {"node": b}, {"node": {}}, null]}}}),
        json!({"hits": {"hits": [{"_id": "1", "_source": a}, {"_id": "2", "_source": b}]}}),
        json!({"title": "Export", "description": "All of last year's cases", "items": [a, b]}),
        json!({"train": [a], "test": [b]}),
        json!({"messages": [a, b]}),
        json!({"posts": [a, b]}),
        json!([{"status": "ok", "data": a}, {"status": "ok", "data": b}]),
        json!({"range": "A1:B3", "values": [["text", "label"], ["a", "x"], ["b", "y"]]}),
        json!([["label", "text"], ["x", "a"], ["y", "b"]]),
        json!({"rows": [["a", "x"], ["b", "y"]], "cols": [{"name": "text"}, {"name": "label"}]}),
        // pandas: split, table, index, columns; and an object of lists.
        json!({"columns": ["text", "label"], "index": [0, 1], "data": [["a", "x"], ["b", "y"]]}),
        json!({"schema": {"fields": [{"name": "text", "type": "string"}]}, "data": [a, b]}),
        json!({"0": a, "1": b}),
        json!({"text": {"0": "a", "1": "b"}, "label": {"0": "x", "1": "y"}}),
        json!({"label": {"p": "x", "q": "y"}, "text": {"p": "a", "q": "b"}}),
        json!({"text": ["a", "b"], "label": ["x", "y"]}),
        json!({"features": [{"name": "label", "type": {"names": ["x", "y"]}}],
            "rows": [{"row_idx": 0, "row": {"text": "a", "label": 0}}, {"row_idx": 1, "row": {"text": "b", "label": 1}}]}),
        // Label Studio's JSON-MIN.
        json!([{"text": "a", "id": 1, "kind": "x", "annotator": 1, "annotation_id": 5, "lead_time": 2.5},
            {"text": "b", "id": 2, "kind": {"choices": ["y"]}, "annotator": 1, "annotation_id": 6}]),
    ] {
        assert_eq!(read(&input), "a | b", "{input}");
        let ran = convert(input.to_string());
        assert_eq!((causes(&ran), column(&ran, "/labels/status")), ("x y".into(), "· ·".into()), "{input}");
    }
    assert_eq!(causes(&convert_export("label-studio.json").ok()), ["memory_capacity shape_mismatch"; 3].join(" "));
    let answer = |question: &str, choice: &str| json!({"from_name": question, "value": {"choices": [choice]}});
    let annotations = json!([{"was_cancelled": true, "result": [answer("cause", "y")]}, {"result": [answer("status", "resolved"), answer("cause", "x")]}]);
    let tasks = json!([{"annotations": annotations, "data": {}}, {"annotations": annotations, "data": {"text": "a"}}]);
    assert_eq!(
        convert(tasks.to_string()).fails(1, &["not a thread"]).json()["labels"],
        json!({"cause": "x", "status": "resolved", "fix": null})
    );
    convert(json!({"text": ["a", "b"], "label": ["x"]}).to_string())
        .fails(1, &["text and label do not have the same rows"]);
}

#[test]
fn replies_are_found_under_any_usual_name() {
    let post = |text: &str, day: u8| json!({"body": text, "created_at": format!("2024-03-0{day}")});
    let adf = |text: &str| json!({"type": "doc", "content": [{"type": "paragraph", "content": [{"type": "text", "text": text}]}]});
    let discord = |kind: u8, text: &str, day: u8| json!({"id": day, "type": kind, "channel_id": "5", "content": text, "author": {}, "timestamp": format!("2024-03-0{day}")});
    let reddit = |text: &str, replies: Value| json!({"kind": "t1", "data": {"link_id": "t3_k", "body": text, "replies": replies}});
    let jira_comment = |text: &str| json!({"self": "https://jira.example/rest/api/2/issue/9/comment/1", "body": text, "author": {}, "created": null});
    let listing = |child: Value| json!({"kind": "Listing", "data": {"children": [child]}});
    for input in [
        json!({"text": "q", "replies": ["a", "b"]}),
        json!({"title": "T", "body": "q", "comments": [{"content": "a"}, {"content": "b"}]}),
        json!({"number": 1, "state": "open", "title": "T", "body": "q", "replies": [post("b", 3), post("a", 2)]}),
        json!({"question": {"title": "T", "text": "q"}, "answers": [{"answer": "a", "comments": [{"message": "b"}]}]}),
        json!({"question_id": 1, "question": "q", "answers": {"text": ["a", "b"], "score": [1, 2]}}),
        json!({"title": "T", "description": "q", "discussions": {"nodes": [{"notes": {"nodes": [
            {"body": "a", "system": false}, {"body": "closed", "system": true}, {"body": "b", "system": false}]}}]}}),
        json!({"key": "ML-1", "fields": {"summary": "T", "description": adf("q"),
            "comment": {"total": 2, "comments": [{"body": adf("a")}, {"body": adf("b")}]}}}),
        json!({"id": 1, "subject": "T", "description": "q", "comments": [post("q", 1), post("a", 2), post("b", 3)]}),
        json!({"tickets": [{"id": 1, "subject": "T", "description": "q"}], "users": [{"id": 1, "name": "Ann"}],
            "comments": [{"ticket_id": 1, "body": "q"}, {"ticket_id": 1, "body": "a"}, {"ticket_id": 1, "body": "b"}]}),
        json!({"messages": [{"role": "system", "content": "Be kind"}, {"role": "user", "content": [{"type": "text", "text": "q"}]},
            {"role": "assistant", "content": "a"}, {"role": "user", "content": "b"}]}),
        json!({"conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "a"}, {"from": "human", "value": "b"}]}),
        json!({"id": 7, "messages": [post("b", 3), post("a", 2), post("q", 1)]}),
        json!([discord(19, "b", 4), discord(6, "pinned", 3), discord(0, "a", 2), discord(0, "q", 1)]),
        json!([
            listing(json!({"kind": "t3", "data": {"id": "k", "subreddit": "gpu", "title": "T", "selftext": "q"}})),
            listing(reddit("a", listing(reddit("b", json!("")))))
        ]),
        json!([{"id": "9", "key": "ML-1", "fields": {"summary": "T", "description": "q", "comment": {"total": 2, "comments": []}}},
            {"comments": [jira_comment("a"), jira_comment("b")]}]),
        json!([{"id": 9, "iid": 1, "title": "T", "description": "q", "user_notes_count": 2},
            {"id": "d1", "notes": [{"noteable_id": 9, "body": "a"}, {"noteable_id": 9, "body": "b"}]}]),
        json!({"thread": {"id": 1, "title": "T"}, "messages": [post("q", 1), post("a", 2), post("b", 3)]}),
        json!({"title": "T", "op": post("q", 1), "all_replies": [post("a", 2), post("b", 3)]}),
        json!({"subject": "T", "comments": [post("q", 1), post("a", 2), post("b", 3)]}),
        json!({"source": post("q", 1), "conversation_parts": {"conversation_parts": [post("a", 2), post("b", 3)]}}),
        json!({"title": "T", "body": "q", "accepted_answer": post("a", 2), "answers": [post("a", 2), post("b", 3)]}),
        json!([{"id": 1, "text": "q"}, {"id": 2, "parent_id": 1, "text": "a"}, {"id": 3, "parent_id": 2, "text": "b"}]),
        json!({"id": {"0": 1}, "posts": {"0": ["q", "a", "b"]}}),
        json!({"title": "T", "posts": {"nodes": [post("q", 1), post("a", 2), post("b", 3)]}}),
        json!({"posts": [{"text": "q"}, {"text": "a", "replies": [{"text": "b"}]}]}),
    ] {
        assert_eq!(read(&input), "q a b", "{input}");
    }
    let chats = json!({"conversations": [{"messages": [post("q", 1), post("a", 2)]}, {"messages": [post("r", 1)]}]});
    assert_eq!(read(chats), "q a | r");
    convert(json!({"comments": [post("a", 2)]}).to_string()).fails(0, &["replies and no question"]);
    let channel = json!({"guild": {}, "channel": {"type": "GuildTextChat"}, "messages": [post("q", 1)]});
    convert(channel.to_string()).fails(0, &["a whole channel is read as one thread"]);
    let partial = json!({"text": "q", "replies": {"totalCount": 3, "nodes": [post("a", 2)]}});
    assert_eq!(convert(partial.to_string()).fails(0, &["only 2 of 4"]).json()["complete"], false);
}

#[test]
fn jiras_documents_and_markup_keep_their_code() {
    let text = |text: &str| json!([{"type": "text", "text": text}]);
    let document = json!({"type": "doc", "version": 1, "content": [
        {"type": "paragraph", "content": [{"type": "mention", "attrs": {"text": "@bo"}}, {"type": "text", "text": " see"}]},
        {"type": "codeBlock", "content": text("x = 1")}, {"type": "paragraph", "content": text("Thanks")}]});
    for description in [document, json!("@bo see\n\n{code:python}\nx = 1\n{code}\n\nThanks")] {
        let issue = json!({"key": "ML-1", "fields": {"summary": "T", "description": description}});
        assert_eq!(read(issue).replace("\n\n", "\n"), "@bo see\n```\nx = 1\n```\nThanks");
    }
}

#[test]
fn webhooks_about_one_issue_are_one_thread() {
    let event = |comments: u8, comment: Value| {
        let issue = json!({"number": 3, "title": "T", "body": "q", "comments": comments, "html_url": "https://git.example/o/r/issues/3"});
        json!({"action": "created", "issue": issue, "comment": comment, "repository": {"description": "It trains very small models"}})
    };
    let events =
        [event(0, Value::Null), event(1, json!({"id": 1, "body": "a"})), event(2, json!({"id": 2, "body": "b"}))];
    assert_eq!(read(json!(events)), "q a b");
    assert_eq!(outline(&convert(events[2].to_string()).fails(0, &["only 2 of 3"])), "q b");
    let post = |number: u8, text: &str| json!({"post": {"topic_id": 7, "post_number": number, "post_type": 1, "cooked": text}});
    assert_eq!(read(json!([post(2, "<p>a</p>"), post(1, "<p>q</p>")])), "q a");
}

#[test]
fn replies_stand_in_columns() {
    for table in [
        "title,description,Comment,Comment,Comment\nT,q,a,b,\n",
        "title,description,Comment,Comment.1\nT,q,a,b\n",
        "question,reply_1,reply_2,reply_count\nq,a,b,2\n",
        "id,title,body,comments\n1,T,q,\"[{'user': 'bo', 'body': 'a', 'top': True}, {'user': None, 'body': \"\"b\"\"}]\"\n",
        "id,title,body,comment\n1,T,q,a\n1,T,q,b\n",
        "id,title,body,comment\n1,T,q,a\n,,,b\n",
        "issue_number,title,body,label,comment_body,comment_created_at\n1,T,q,x,b,2024-03-03\n1,T,q,x,,\n1,T,q,x,a,2024-03-02\n",
        "{\"id\":1,\"title\":\"T\",\"body\":\"q\",\"comment\":\"a\"}{\"id\":1,\"title\":\"T\",\"body\":\"q\",\"comment\":\"b\"}",
    ] {
        assert_eq!(read(table), "q a b", "{table}");
    }
    let apart = "id,title,body,author,comment,commenter\n1,T,q,ann,a,bo\n2,U,r,cy,,\n1,T,q,ann,b,ann\n";
    assert_eq!((read(apart), column(&convert(apart), "/posts/2/author")), ("q a b | r".into(), "ann ·".into()));
    assert_eq!(read("id,question,answer\n1,q,a\n1,r,b\n"), "q a | r b");
    assert_eq!(read("id,fields.summary,fields.description,fields.comment.comments\n1,T,q,[{'body': 'a'}]\n"), "q a");
    assert_eq!(read(json!({"title": null, "description": "it hangs at the start"})), "it hangs at the start");
    assert_eq!(read("title,body,comments\nT,q,12\nU,r,\n"), "q | r");
}

#[test]
fn a_trackers_facts_are_kept_and_its_labels_learnt_only_when_asked() {
    let day = "2024-03-15T09:30:00Z";
    let jira = json!({"key": "ML-1", "fields": {"summary": "T", "description": "q", "labels": ["gpu"],
        "status": {"name": "Done"}, "resolutiondate": "2024-03-15T10:30:00.000+0100"}});
    let gitlab = json!({"id": 9, "iid": 1, "title": "T", "description": "q", "labels": ["gpu"], "state": "closed", "closed_at": day});
    let linear = json!({"identifier": "ML-1", "title": "T", "description": "q", "labels": {"nodes": [{"name": "gpu"}]},
        "state": {"name": "Done"}, "completedAt": day, "parent": {"id": "p"}});
    let github = json!({"number": 1, "title": "T", "body": "q", "labels": [{"name": "gpu"}], "state": "CLOSED", "closedAt": day});
    for (issue, state) in [(jira, "Done"), (gitlab, "closed"), (linear, "Done"), (github, "closed")] {
        assert_eq!(facts(&issue), json!([state, day, ["gpu"], null, []]), "{issue}");
        let record = convert(issue.to_string());
        assert_eq!(causes(&record), "·");
        for input in [issue.to_string(), record.stdout] {
            assert_eq!(causes(&convert_with(&["--label-column", "labels"], &input).ok()), "gpu", "{input}");
        }
    }
    let table = format!("Title,Body,Tags,ClosedDate,Category\nT,q,<gpu><c++>,{day},Help\n");
    assert_eq!(facts(table), json!(["closed", day, ["gpu", "c++"], "Help", []]));
}

#[test]
fn options_take_dotted_paths() {
    let case = json!({"case": {"no": 4}, "words": {"en": "q"}, "head": ["T"], "by": {"nick": "ann"}, "meta": {"kind": "x"},
        "log": {"lines": [{"said": "a"}]}});
    let table = "case,words,head,by,meta,log\n{'no': 4},{'en': 'q'},['T'],{'nick': 'ann'},{'kind': 'x'},{'lines': [{'said': 'a'}]}\n";
    let flags = "--text-column words.en --title-column head.0 --thread-column case.no --author-column by.nick \
                 --label-column meta.kind --replies-column log.lines.said";
    for input in [case.to_string(), json!({"result": {"cases": [case]}}).to_string(), table.to_owned()] {
        let thread = convert_with(&Vec::from_iter(flags.split_whitespace()), &input).ok().json();
        let found = json!([
            thread["id"],
            thread["title"],
            texts(&thread),
            thread["posts"][0]["author"],
            thread["labels"]["cause"]
        ]);
        assert_eq!(found, json!(["4", "T", ["q", "a"], "ann", "x"]), "{input}");
    }
    let jira = std::fs::read(format!("{}/{EXPORTS}/jira-search.json", env!("CARGO_MANIFEST_DIR"))).unwrap();
    for path in ["fields.description", "issues.fields.description"] {
        assert_eq!(convert_with(&["--text-column", path], &jira).ok().stdout, convert(&jira).stdout);
    }
    let record = json!({"posts": ["q"], "meta": {"kind": "x"}}).to_string();
    assert_eq!(causes(&convert_with(&["--label-column", "meta.kind"], record).ok()), "x");
}

#[test]
fn unread_text_is_named_once_with_an_option_that_works() {
    let (q, a) = ("it hangs at the start", "set a longer time limit");
    let thrice = |record: Value| json!([record, record, record]).to_string();
    for (input, code, expected) in [
        (thrice(json!({"text": q, "history": [{"author": "bo", "text": a}]})), 1, vec![q, a]),
        (thrice(json!({"text": q, "activity": {"all": [{"who": "bo", "said": a}]}})), 1, vec![q, a]),
        (thrice(json!({"title": "T", "body": q, "answers": [{"by": "bo", "said": a}]})), 1, vec![q, a]),
        (thrice(json!({"text": q, "comments": {"nodes": [{"said": a}]}})), 1, vec![q, a]),
        (thrice(json!({"text": q, "replies": [{"by": "bo", "said": "Thanks!"}]})), 1, vec![q, "Thanks!"]),
        (
            thrice(
                json!({"number": 1, "state": "open", "title": "T", "body": q, "trail": [{"user": "bo", "text": a}]}),
            ),
            1,
            vec![q, a],
        ),
        (json!({"0": {"words": q}, "1": {"words": q}, "2": {"words": q}}).to_string(), 1, vec![q]),
        (thrice(json!({"title": "T", "body": q, "outcome": {"author": "bo", "text": a}})), 0, vec![q, a]),
        (thrice(json!({"text": q, "label": "x", "votes": [{"user": "bo", "why": a}]})), 0, vec![q, a]),
        (thrice(json!({"title": "T", "text": q, "notes": [{"why": a}]})), 0, vec![q, a]),
        (thrice(json!({"id": 1, "complaint": q, "answers": [a]})), 1, vec![q, a]),
        (thrice(json!({"id": 1, "annotations": [], "data": {"my words": q}})), 1, vec![q]),
        (json!({"count": 3, "cases": [{"words": q}, {"words": q}, {"words": q}]}).to_string(), 1, vec![q]),
        (thrice(json!({"title": "T", "text": q, "tips": [a]})), 0, vec![q, a]),
        (format!("text,label,comment\n{}", format!("{q},x,{a}\n").repeat(3)), 0, vec![q, a]),
        (format!("title,text,Final Reply\nT,{q},{a}\nU,{q},{a}\nV,{q},{a}\n"), 0, vec![q, a]),
        (format!("title,details\n{}", format!("T,{q}\n").repeat(3)), 0, vec![q]),
    ] {
        let message = convert(&input).fails(code, &[]).stderr;
        assert_eq!(message.matches("-column ").count(), 1 + message.matches("-column none").count(), "{message}");
        let advice = Vec::from_iter(message.split_whitespace().skip_while(|word| !word.starts_with("--")).take(2));
        let ran = convert_with(&advice, &input).ok();
        assert_eq!(Vec::from_iter(ran.json_lines().iter().map(texts)), vec![expected; 3], "{input}: {message}");
        assert!(!ran.stderr.contains("not read"), "{}", ran.stderr);
        if message.contains("-column none") {
            assert_eq!(outline(&convert_with(&["--replies-column", "none"], &input).ok()), [q; 3].join(" | "));
        }
    }
    let titled = json!({"subject": "T", "_embedded": {"entries": [{"by": "ann", "body": q}, {"by": "bo", "body": a}]}})
        .to_string();
    convert(&titled).fails(1, &["--replies-column _embedded.entries.body "]);
    assert_eq!(texts(&convert_with(&["--replies-column", "_embedded.entries.body"], titled).ok().json()), [q, a]);
    convert(format!("label,details,num_comments\nx,{q},2\ny,{a},0\n")).fails(1, &["--text-column: label, details"]);
    let lists = json!([[1, q, "x"], [2, a, "y"]]).to_string();
    assert_eq!(causes(&convert(&lists).fails(0, &["column 2 as the text and column 3 as the label"])), "x y");
    assert_eq!(causes(&convert_with(&["--text-column", "2", "--label-column", "3"], lists).ok()), "x y");
    // A thread record's other fields are its own affair.
    let record = json!({"posts": [q], "history": [{"author": "bo", "text": a}]});
    assert_eq!((read(&record), &convert(record.to_string()).json()["history"]), (q.to_owned(), &record["history"]));
}

#[test]
fn a_file_that_breaks_off_after_the_last_post_keeps_the_thread() {
    let ran = convert_export("cut-after-posts.json").fails(1, &["cut off", "the thread was read"]);
    assert_eq!(
        (outline(&ran), column(&ran, "/title")),
        ("CUDA out of memory Lower the batch size.".into(), "OOM".into())
    );
    for (input, expected) in [
        (r#"{"post_stream":{"posts":[{"cooked":"q"},{"cooked":"a"}],"stream":[1,"#, "q a"),
        (
            r#"{"issues":[{"key":"A","fields":{"summary":"T","description":"q","comment":{"comments":[{"body":"a"}],"to"#,
            "q a",
        ),
        (r#"{"data":{"repository":{"issues":{"nodes":[{"body":"q"},{"body":"r"},{"body":"s"#, "q | r"),
        (r#"{"columns":["text"],"data":[["q"],["r"],["s"#, "q | r"),
        (r#"{"body":"q","comments":[{"body":"a"}],"answers":[{"body":"b"},"#, ""),
        (r#"{"posts":[{"text":"q"},{"text":"a"}"#, ""),
    ] {
        assert_eq!(outline(&convert(input).fails(1, &["cut off"])), expected, "{input}");
    }
}

#[test]
fn an_envelope_too_large_to_hold_is_read_like_a_small_one() {
    const COUNT: usize = 700;
    let filler = "word ".repeat(2000);
    let text = |row: usize| format!("{row} {filler}");
    let each = |value: &dyn Fn(usize) -> Value| Value::from_iter((0..COUNT).map(value));
    let by_row = |value: &dyn Fn(usize) -> Value| Value::from_iter((0..COUNT).map(|row| (row.to_string(), value(row))));
    let record = |row| json!({"id": row, "body": text(row), "reply": "a"});
    for input in [
        json!({"data": {"repository": {"issues": {"nodes": each(&record), "pageInfo": {"hasNextPage": false}}}}}),
        json!({"log": each(&|_| json!({"hash": "0".repeat(10_000)})), "cases": each(&record)}),
        json!({"columns": ["id", "text", "reply"], "rows": each(&|row| json!([row, text(row), "a"]))}),
        json!({"tickets": each(&|row| json!({"id": row, "subject": "T", "description": text(row)})),
            "comments": each(&|row| json!({"ticket_id": row, "body": "a"}))}),
        by_row(&record),
        json!({"id": by_row(&|row| row.into()), "text": by_row(&|row| text(row).into()), "reply": by_row(&|_| "a".into())}),
        json!({"text": each(&|row| text(row).into()), "id": each(&|row| row.into()), "reply": each(&|_| "a".into())}),
    ] {
        let (input, last) = (input.to_string(), json!({"posts": ["last"]}));
        let threads = convert(format!("{input}\n{last}")).ok().json_lines();
        let mut read = Vec::from_iter(threads.iter().filter(|thread| texts(thread) != ["last"]));
        assert_eq!((threads.len(), read.len()), (COUNT + 1, COUNT), "{}", &input[..60]);
        for (row, thread) in read.drain(..).enumerate() {
            assert!(
                thread["id"] == row.to_string().as_str() && texts(thread) == [text(row).trim(), "a"],
                "{}",
                &input[..60]
            );
        }
    }
}

#[test]
fn a_thread_is_found_in_whatever_wraps_it() {
    let mut random = fastrand::Rng::with_seed(15);
    let (mut input, mut expected) = (String::new(), Vec::new());
    for case in 0..400 {
        let posts = Vec::from_iter((0..random.usize(2..6)).map(|post| format!("{case}-{post}")));
        let mut pick = |names: &str| random.choice(Vec::from_iter(names.split(' '))).unwrap().to_owned();
        let (text, list) = (pick("text body content message"), pick("replies comments answers Responses notes"));
        let wrap = |items: Vec<Value>, how: &str| match how {
            "nodes" => json!({"totalCount": items.len(), "nodes": items}),
            "edges" => json!({"edges": Vec::from_iter(items.iter().map(|item| json!({"node": item})))}),
            _ => json!(items),
        };
        let mut replies = Vec::new();
        for post in posts[1..].iter().rev() {
            let mut reply = json!({&text: post, "author": {"name": "bo"}});
            if pick("nested flat") == "nested" {
                reply["replies"] = wrap(std::mem::take(&mut replies), &pick("nodes edges list"));
            }
            replies.insert(0, reply);
        }
        let mut value = json!({"title": "T", pick("body description question"): posts[0], list: wrap(replies, &pick("nodes edges list"))});
        while pick("deeper deeper stop") == "deeper" {
            let inner = if pick("one list") == "one" { value } else { wrap(vec![value], &pick("nodes edges list")) };
            value = json!({"took": 3, pick("data result issues repository export"): inner, "meta": {"page": 1}});
        }
        input += &format!("{value}\n");
        expected.push(posts.join(" "));
    }
    assert_eq!(read(input), expected.join(" | "));
}

#[test]
fn a_bare_list_of_messages_is_one_conversation() {
    let turns = [("system", "s"), ("user", "q"), ("assistant", "a"), ("user", "t")];
    let chat = Value::from_iter(turns.map(|(role, content)| json!({"role": role, "content": content}))).to_string();
    let discord = "AuthorID,Author,Date,Content,Attachments,Reactions\n1,ann,2024-03-01,q,,\n2,max,2024-03-02,a,,\n\
                   1,ann,2024-03-03,t,,\n";
    for input in [chat.as_str(), discord] {
        assert_eq!(outline(&convert(input).fails(0, &["one conversation", "--rows threads"])), "q a t");
        assert_eq!(outline(&convert_with(&["--rows", "threads"], input).ok()), "q | a | t");
    }
    assert_eq!(outline(&convert("id,role,content\n1,user,q\n2,user,r\n").ok()), "q | r");
}
