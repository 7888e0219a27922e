//! Replies that point to their parents, in one file or in several.

use serde_json::json;

use crate::exports::{outline, read};
use crate::formats::{convert, convert_with, ids};
use crate::run::{Ran, run};

fn convert_folder(files: &[(&str, &str)]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    run(&["convert", folder.path().to_str().unwrap()])
}

#[test]
fn a_root_is_marked_in_any_way() {
    for table in [
        "id,parent_id,text\n3,2,b\n2,1,a\n1,,q\n4,NULL,r\n",
        "id,parent_id,text\n1,0,q\n4,0,r\n2,1.0,a\n3,2,b\n",
        "id,parent_id,text\n1,1,q\n2,1,a\n3,1,b\n4,4,r\n",
        "id,parent_id,text\nx,,q\ny,t3_x,a\nz,t1_y,b\nw,,r\n",
        "message_id,in_reply_to,text\n1,,q\n2,1,a\n3,2,b\n4,,r\n",
        "thread_id,id,parent_id,text\n7,2,1,a\n7,3,2,b\n7,1,,q\n8,4,,r\n",
        "id,parent_id,text\n1,,q\n1,1,a\n1,1,b\n4,,r\n",
    ] {
        assert_eq!(read(table), "q a b | r", "{table}");
    }
    assert_eq!(outline(&convert("id,parent_id,text\n1,,q\n2,1,\n3,2,b\n").fails(0, &["without text"])), "q b");
    assert_eq!(read("id,reply_to,title,text\n1,ann@example.org,T,q\n2,ann@example.org,U,r\n"), "q | r");
    assert_eq!(read("Issue key,Summary,Description,Parent id\nA-1,T,q,\nA-2,U,r,A-1\n"), "q | r");
}

#[test]
fn orphans_and_circles_lose_no_post() {
    let table = "id,parent_id,text\n1,,q\n2,9,a\n3,9,b\n4,3,c\n5,8,d\n";
    let ran = convert(table).fails(0, &["2 threads lack their first post", "--thread-column"]);
    assert_eq!((outline(&ran), ids(&ran).join(" ")), ("q | a b c | d".into(), "1 9 8".into()));
    assert_eq!((&ran.json_lines()[1]["complete"], ran.stderr.lines().count()), (&json!(false), 1));
    let ran = convert_with(&["--thread-column", "parent_id"], "id,parent_id,text\n2,9,a\n3,9,b\n").ok();
    assert_eq!((outline(&ran).as_str(), ran.stderr.as_str()), ("a b", ""));
    assert_eq!(read("id,parent_id,text\n4,2,d\n1,3,a\n2,1,b\n3,2,c\n"), "a b d c");
}

#[test]
fn replies_find_their_questions_in_other_files() {
    let questions = "id,number,title,body\n1,71,T,q\n2,72,U,r\n";
    for replies in [
        ("answers.csv", "id,parent_id,body\n1,2,c\n2,1,a\n3,1,b\n"),
        ("comments.csv", "id,issue_id,body\n1,2,c\n2,1,a\n3,1,b\n"),
        ("z.csv", "issue_number,comment_body\n72,c\n71,a\n71,b\n"),
        ("replies.csv", "post_id,id,text\n1,5,a\n1,6,b\n2,7,c\n"),
        ("posts.csv", "topic_id,post_number,text\n1,2,b\n1,1,a\n2,1,c\n"),
    ] {
        let ran = convert_folder(&[("issues.csv", questions), replies]).ok();
        assert_eq!((outline(&ran).as_str(), ran.stderr.as_str()), ("q a b | r c", ""), "{replies:?}");
    }
    let comment = |text: &str| json!({"author_id": 5, "public": true, "body": text});
    let tickets = json!({"tickets": [{"id": 1, "subject": "T", "description": "q", "requester_id": 5}]}).to_string();
    let comments = json!({"comments": [comment("q"), comment("a")]}).to_string();
    let ran = convert_folder(&[("tickets.json", &tickets), ("comments/first.json", &comments)]).ok();
    assert_eq!((outline(&ran).as_str(), ran.stderr.as_str()), ("q a", ""));
    let topics = [("topics.csv", "id,title\n1,T\n"), ("posts.csv", "topic_id,post_number,raw\n1,1,q\n1,2,a\n")];
    assert_eq!(outline(&convert_folder(&topics).ok()), "q a");
}

#[test]
fn files_that_share_ids_stay_apart() {
    let (tree, chat) = ("id,parent_id,text\n1,,q\n2,1,a\n", "thread_id,text\n1,r\n1,b\n");
    let files =
        [("a.csv", tree), ("b.csv", tree), ("c.csv", chat), ("d.csv", chat), ("e.csv", "id,title,text\n1,T,s\n")];
    assert_eq!(outline(&convert_folder(&files).ok()), "q a | q a | r b | r b | s");
    let sites = [
        ("a/answers.csv", "id,parent_id,body\n2,1,a\n"),
        ("a/questions.csv", "id,title,body\n1,T,q\n"),
        ("b/answers.csv", "id,parent_id,body\n2,1,b\n"),
        ("b/questions.csv", "id,title,body\n1,U,r\n"),
    ];
    assert_eq!(outline(&convert_folder(&sites).ok()), "q a | r b");
}

#[test]
fn stack_exchanges_comments_join_their_posts() {
    let posts = r#"<posts><row Id="1" PostTypeId="1" AcceptedAnswerId="2" AnswerCount="1" Body="q" CreationDate="2024-03-01"/>
        <row Id="2" PostTypeId="2" ParentId="1" Body="a" CreationDate="2024-03-03"/></posts>"#;
    let comments = r#"<comments><row Id="1" PostId="2" Text="thanks" CreationDate="2024-03-04"/>
        <row Id="2" PostId="1" Text="which?" CreationDate="2024-03-02"/></comments>"#;
    let dump = [("Posts.xml", posts), ("Comments.xml", comments), ("Users.xml", "<?xml version=\"1.0\"?><users/>")];
    let tables = [
        (
            "Posts.csv",
            "Id,PostTypeId,AcceptedAnswerId,ParentId,CreationDate,Body\n1,1,2,,2024-03-01,q\n2,2,,1,2024-03-03,a\n3,5,,,,wiki\n",
        ),
        ("Comments.csv", "Id,PostId,Text,CreationDate\n1,2,thanks,2024-03-04\n2,1,which?,2024-03-02\n"),
        ("Tags.csv", "Id,Tag\n1,cuda\n"),
    ];
    for files in [dump, tables] {
        let ran = convert_folder(&files).fails(0, &["skipped, as it holds no posts"]);
        assert_eq!((outline(&ran).as_str(), &ran.json()["accepted_post"]), ("q which? a thanks", &json!(3)));
    }
}

#[test]
fn slacks_lists_of_users_and_channels_are_no_threads() {
    let day = json!([{"type": "message", "user": "U1", "text": "a &lt; b", "ts": "1709210000.000100"},
        {"type": "message", "user": "U1", "files": [], "ts": "1709210001.000100"}])
    .to_string();
    let channels = json!([{"id": "C1", "name": "help", "purpose": {"value": "Ask about your cards here"}}]).to_string();
    let files = [
        ("users.json", r#"[{"id": "U1", "name": "ann"}]"#),
        ("channels.json", &channels),
        ("help/2024-03-01.json", &day),
    ];
    assert_eq!(outline(&convert_folder(&files).fails(0, &["users.json: skipped", "channels.json: skipped"])), "a < b");
}

#[test]
fn any_forest_comes_back_from_its_shuffled_rows() {
    let mut random = fastrand::Rng::with_seed(5);
    for (count, reach, files) in [(3000, 3000, 1), (3000, 3, 3), (30_000, 1, 1)] {
        let mut parents: Vec<Option<usize>> = vec![None];
        for post in 1..count {
            let is_root = reach > 1 && random.u8(..8) == 0;
            parents.push((!is_root).then(|| post - random.usize(1..=reach.min(post))));
        }
        let row =
            |post: usize| format!("p{post},{},{post}\n", parents[post].map(|id| format!("p{id}")).unwrap_or_default());
        let mut rows = Vec::from_iter((0..count).map(row));
        random.shuffle(&mut rows);
        let tables =
            Vec::from_iter(rows.chunks(count / files).map(|rows| format!("id,parent_id,text\n{}", rows.concat())));
        let named = Vec::from_iter(["a.csv", "b.csv", "c.csv"].into_iter().zip(tables.iter().map(String::as_str)));
        // Each post comes once, in its parent's thread and after it.
        let mut thread_of = vec![None; count];
        for (thread, posts) in outline(&convert_folder(&named).ok()).split(" | ").enumerate() {
            for (place, post) in posts.split(' ').map(|post| post.parse::<usize>().unwrap()).enumerate() {
                assert_eq!(parents[post].map(|parent| thread_of[parent]), (place > 0).then_some(Some(thread)));
                assert_eq!(thread_of[post].replace(thread), None);
            }
        }
        assert!(thread_of.iter().all(Option::is_some));
    }
}
