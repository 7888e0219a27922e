//! What `serve` answers on `/v1/threads` and on the routes of text-embeddings-inference.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::run::{command, finish};
use crate::server::{QUESTION, Server, gzip, records};

fn predicted(flags: &[&str], input: &[u8]) -> Value {
    finish(&mut command(&[&["predict", "--format", "json"], flags].concat()), input).json()
}

fn scores(list: &Value) -> Vec<f64> {
    list.as_array().unwrap().iter().map(|entry| entry["score"].as_f64().unwrap()).collect()
}

#[test]
fn every_input_gives_what_predict_gives() {
    let server = Server::start(&[]);
    let names = ["discourse-topic.json", "discourse-browser.html", "pasted-names.txt", "posts.csv", "posts.parquet"];
    let fixtures = names.map(|name| std::fs::read(format!("tests/fixtures/read/{name}")).unwrap());
    for body in fixtures.into_iter().chain([QUESTION.into(), gzip(records(3))]) {
        assert_eq!(server.send("POST /v1/threads?name=stdin", &[], &body).ok(), predicted(&[], &body));
    }
    let table = b"ticket,words\n7,The loss is NaN\n7,Lower the rate\n";
    let joined = server.send("POST /v1/threads?text_column=words&thread_column=ticket", &[], table).ok();
    assert_eq!(joined, predicted(&["--text-column", "words", "--thread-column", "ticket"], table));
}

#[test]
fn evidence_and_the_thread_come_when_asked_for() {
    let text = format!("Hello all.\n{QUESTION}\nThe batch size is 4096.");
    let shown = Server::start(&[]).send("POST /v1/threads?explain=true&thread=true", &[], &text).ok();
    assert_eq!(shown[0]["thread"]["posts"][0]["text"], text);
    assert!(text.contains(shown[0]["evidence"]["cause"][0]["text"].as_str().unwrap()));
}

#[test]
fn clients_at_once_each_get_their_own_answer() {
    let (server, input) = (&Server::start(&[]), records(64));
    let expected = predicted(&[], input.as_bytes());
    std::thread::scope(|scope| {
        for (line, expected) in input.lines().zip(expected.as_array().unwrap()) {
            scope.spawn(move || assert_eq!(server.send("POST /v1/threads", &[], line).ok(), json!([expected])));
        }
    });
}

#[test]
fn a_broken_record_is_named_and_the_rest_is_answered() {
    let (server, body) = (Server::start(&[]), records(2) + "{\"posts\": []}\n");
    let reply = server.send("POST /v1/threads", &[], &body);
    assert!(reply.head.contains("threadcause-error: request: ") && reply.head.contains("line 3"), "{reply:?}");
    assert_eq!(reply.ok().as_array().unwrap().len(), 2);
    server.send("POST /v1/threads?strict=true", &[], &body).refused(422, &["line 3"]);
    server.send("POST /v1/threads", &[], "%PDF-1.7").refused(422, &["PDF"]);
    server.send("POST /v1/threads", &[], " \n").refused(400, &["empty"]);
    server.send("POST /v1/threads?explian=true", &[], QUESTION).refused(400, &["explain"]);
    server.get("/v2").refused(404, &["/v1/threads"]);
    server.get("/v1/review").refused(404, &["--review"]);
}

#[test]
fn a_link_or_a_path_in_a_body_is_only_text() {
    let (server, forum) = (Server::start(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    forum.set_nonblocking(true).unwrap();
    for body in [&format!("http://{}/t/topic/1", forum.local_addr().unwrap()), "tests/fixtures/read/records.jsonl"] {
        let reply = server.send("POST /v1/threads?thread=true", &[], body);
        assert_eq!(reply.head.contains("fetches no links"), body.starts_with("http"));
        assert_eq!(reply.ok()[0]["thread"]["posts"][0]["text"], body);
    }
    assert!(forum.accept().is_err());
}

#[test]
fn predict_takes_a_text_a_pair_or_a_batch() {
    let server = Server::start(&[]);
    let ask = |inputs: Value| server.send_json("POST /predict", json!({"inputs": inputs, "unknown": 1})).ok();
    let (one, pair) = (ask(json!(QUESTION)), ask(json!([QUESTION, "Wrap validation in torch.no_grad()."])));
    let cause = &predicted(&[], QUESTION.as_bytes())[0]["cause"];
    assert_eq!(one[0]["label"], cause["label"]);
    assert!((scores(&one)[0] - cause["confidence"].as_f64().unwrap()).abs() < 1e-5);
    assert!(scores(&one).is_sorted_by(|a, b| a >= b) && (scores(&one).iter().sum::<f64>() - 1.0).abs() < 1e-4);
    assert_eq!([scores(&one).len(), scores(&pair).len()], [19, 19]);
    assert_ne!(one, pair);
    assert_eq!(ask(json!([QUESTION])), one);
    assert_eq!(ask(json!([[QUESTION]])), json!([one]));
    assert_eq!(ask(json!([[QUESTION, "Wrap validation in torch.no_grad()."], [QUESTION]])), json!([pair, one]));
    for route in ["POST /", "POST /invocations"] {
        let call = json!({"inputs": QUESTION, "truncate": null, "truncation_direction": "left"});
        assert_eq!(server.send_json(route, call).ok(), one);
    }
    let raw = scores(&server.send_json("POST /predict", json!({"inputs": QUESTION, "raw_scores": true})).ok());
    let total: f64 = raw.iter().map(|logit| logit.exp()).sum();
    assert!(raw.iter().zip(scores(&one)).all(|(logit, share)| (logit.exp() / total - share).abs() < 1e-4));
}

#[test]
fn predict_refuses_what_the_protocol_refuses() {
    let server = Server::start(&[]);
    let ask = |inputs: Value| server.send_json("POST /predict", json!({"inputs": inputs}));
    for inputs in
        [json!([]), json!(["a", "b", "c"]), json!([[]]), json!([["a", "b", "c"]]), json!([["a"], "b"]), json!(1)]
    {
        ask(inputs).refused(422, &["Validation"]);
    }
    ask(json!("")).refused(400, &["Empty"]);
    ask(json!(vec![["a"]; 33])).refused(413, &["Validation", "32"]);
    ask(json!("a".repeat(2_000_000))).refused(413, &["2000000"]);
    server.send_json("POST /predict", json!({"text": "a"})).refused(422, &["inputs"]);
    server.send("POST /predict", &["Content-Type: application/json"], "{").refused(400, &[]);
    server.send("POST /predict", &["Content-Type: text/plain"], r#"{"inputs": "a"}"#).refused(415, &[]);
}

#[test]
fn health_and_info_describe_the_server() {
    let server = Server::start(&[]);
    for reply in ["/health", "/ping"].map(|path| server.get(path)) {
        assert_eq!((reply.status, reply.body.as_str()), (200, ""));
    }
    let info = server.get("/info").ok();
    let classifier = &info["model_type"]["classifier"];
    assert_eq!(classifier["id2label"][classifier["label2id"]["numerics"].to_string()], "numerics");
    assert_eq!((&info["model_id"], &info["max_client_batch_size"]), (&json!("threadcause/builtin"), &json!(32)));
    assert!(info["max_input_length"].as_u64() > Some(0));
}
