//! What a site says about a thread: its state, tags, category, dates and maintainers.

use serde_json::{Value, json};

use crate::formats::{convert, texts};

/// State, closing date, tags, category, and which posts are a maintainer's. They must survive a second reading.
pub fn facts(input: impl ToString) -> Value {
    let ran = convert(input.to_string()).ok();
    assert_eq!(convert(&ran.stdout).ok().stdout, ran.stdout);
    let thread = ran.json();
    let by_maintainers = thread["posts"].as_array().unwrap().iter().filter(|post| post["maintainer"] == true);
    let numbers = Vec::from_iter(by_maintainers.map(|post| &post["number"]));
    json!([thread["state"], thread["closed_at"], thread["tags"], thread["category"], numbers])
}

const DAY: &str = "2024-03-15T09:30:00Z";

#[test]
fn github_gives_state_labels_and_maintainers() {
    let rest = json!({"number": 1, "title": "Hang", "body": "a", "state": "closed", "closed_at": DAY,
        "labels": [{"name": "bug"}, "gpu, old"], "author_association": "CONTRIBUTOR",
        "comments": [{"body": "b", "author_association": "OWNER"}, {"body": "c", "author_association": "NONE"}]});
    assert_eq!(facts(rest), json!(["closed", DAY, ["bug", "gpu, old"], null, [2]]));
    let gh = json!({"number": 1, "title": "Hang", "body": "a", "state": "OPEN", "closedAt": null, "labels": [],
        "comments": [{"body": "b", "authorAssociation": "MEMBER"}, {"body": "c", "authorAssociation": "COLLABORATOR"}]});
    assert_eq!(facts(gh), json!(["open", null, null, null, [2, 3]]));
}

#[test]
fn a_discussion_has_nested_replies_and_an_answer() {
    let post = |id: &str, day: u8| json!({"id": id, "body": id, "createdAt": format!("2024-03-0{day}T00:00:00Z")});
    let mut first = post("first", 2);
    first["replies"] = json!({"totalCount": 1, "nodes": [post("thanks", 4)]});
    let mut discussion = json!({"number": 7, "title": "Hang", "body": "question", "closed": false,
        "url": "https://git.example/o/r/discussions/7", "category": {"name": "Q&A"},
        "labels": {"edges": [{"node": {"name": "gpu"}}]},
        "comments": {"totalCount": 2, "nodes": [first, post("second", 3)]}});
    assert_eq!(facts(&discussion), json!(["open", null, ["gpu"], "Q&A", []]));
    for answer in [json!({"id": "second"}), json!({"body": "second"}), Value::Null] {
        discussion["comments"]["nodes"][1]["isAnswer"] = answer.is_null().into();
        discussion["answer"] = answer;
        let thread = convert(discussion.to_string()).ok().json();
        assert_eq!(texts(&thread), ["question", "first", "second", "thanks"]);
        assert_eq!(
            json!([thread["accepted_post"], thread["complete"], thread["url"]]),
            json!([3, true, discussion["url"]])
        );
    }
    discussion["comments"]["nodes"][0]["replies"]["totalCount"] = 3.into();
    convert(discussion.to_string()).fails(0, &["only 4 of 6"]);
}

#[test]
fn a_forums_topic_has_a_state_only_when_closed() {
    let posts = json!([{"cooked": "a"}, {"cooked": "b", "staff": true},
        {"post_type": 3, "action_code": "autoclosed.enabled", "cooked": "", "created_at": DAY}]);
    let topic = |closed: bool, tags: Value| json!({"id": 1, "post_stream": {"posts": posts}, "closed": closed, "tags": tags, "category_id": 5});
    assert_eq!(facts(topic(false, json!(["cuda"]))), json!([null, null, ["cuda"], "5", [2]]));
    assert_eq!(facts(topic(true, json!([{"id": 3, "name": "cuda"}]))), json!(["closed", DAY, ["cuda"], "5", [2]]));
}

#[test]
fn stack_exchange_gives_tags_closing_and_comments() {
    let comment =
        |id: u8, body: &str| json!({"comment_id": id, "body": body, "creation_date": 1_710_000_000 + id as u32});
    let question = json!({"question_id": 1, "title": "Hang", "body": "question", "tags": ["cuda"], "answer_count": 1,
        "closed_date": 1_710_495_000, "comments": [comment(1, "which card?"), comment(5, "solved")],
        "answers": [{"answer_id": 3, "body": "answer", "creation_date": 1_710_000_002, "is_accepted": true,
            "owner": {"user_type": "moderator"}, "comments": [comment(3, "it works")]}]});
    assert_eq!(facts(&question), json!(["closed", DAY, ["cuda"], null, [3]]));
    let thread = convert(question.to_string()).ok().json();
    assert_eq!(texts(&thread), ["question", "which card?", "answer", "it works", "solved"]);
    assert_eq!(json!([thread["accepted_post"], thread["complete"]]), json!([3, true]));
    for tags in ["&lt;cuda&gt;&lt;c++&gt;", "|cuda|c++|"] {
        let dump = format!(r#"<posts><row Id="1" PostTypeId="1" Body="a" Tags="{tags}"/></posts>"#);
        assert_eq!(facts(dump), json!([null, null, ["cuda", "c++"], null, []]));
    }
}

#[test]
fn a_tables_column_names_the_maintainers() {
    for (column, asker, helper) in
        [("Role", "member", "Agent"), ("is_staff", "0", "1"), ("author_association", "NONE", "MEMBER")]
    {
        assert_eq!(facts(format!("thread,text,{column}\n1,a,{asker}\n1,b,{helper}\n"))[4], json!([2]), "{column}");
    }
}
