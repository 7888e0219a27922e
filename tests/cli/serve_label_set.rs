//! `serve --review --label-set`: a review with the user's own labels.

use serde_json::{Value, json};

use crate::run::{finish, run};
use crate::server::{Server, serve};
use crate::tasks::DEFINITIONS;
use crate::tiny::Bench;

const QUESTIONS: [&str; 4] = [
    "The link in the README is dead",
    "clinfo lists no device",
    "The zorblat frobnicator wobbles at night",
    "The zorblat frobnicator wobbles again today",
];

/// Each question's route.
fn routes(server: &Server) -> [String; 4] {
    let list = server.get("/v1/review").ok();
    let keys = list["threads"].as_array().unwrap().iter();
    let mut routes = Vec::from_iter(keys.map(|entry| format!("/v1/review/{}", entry["key"].as_str().unwrap())));
    routes.sort_by_cached_key(|route| server.get(route).ok()["prediction"]["id"].to_string());
    routes.try_into().unwrap()
}

fn suggested(server: &Server, route: &str) -> Value {
    server.get(route).ok()["prediction"]["tasks"]["area"]["labels"].take()
}

#[test]
fn it_suggests_from_definitions_learns_from_each_decision_and_saves_what_train_takes() {
    let records = QUESTIONS.iter().zip(0..).map(|(text, id)| json!({"id": id, "posts": [text], "tags": ["stale"]}));
    let bench = Bench::new(&Vec::from_iter(records), "");
    let (data, out) = (bench.path("data.jsonl"), bench.path("decisions.jsonl"));
    let args = ["--review", &data, "--labels-out", &out, "--label-set", DEFINITIONS, "--task", "area"];
    let server = Server::start(&args);
    assert_eq!(
        server.get("/v1/labels").ok()["task"]["labels"][2],
        json!({"name": "opencl", "definition": "OpenCL or clinfo problems"})
    );
    let [readme, clinfo, first, second] = routes(&server);
    assert_eq!(
        [&readme, &clinfo].map(|route| suggested(&server, route)),
        [json!(["documentation"]), json!(["opencl"])]
    );

    let decide = |route, body| server.send_json(&format!("PUT {route}"), body);
    let unaided = suggested(&server, &second);
    let taught = json!([if unaided[0] == "distro" { "install" } else { "distro" }]);
    decide(&first, json!({"labels": taught})).ok();
    assert_eq!(suggested(&server, &second), taught);
    server.send(&format!("DELETE {first}"), &[], "").ok();
    assert_eq!(suggested(&server, &second), unaided);

    decide(&first, json!({"labels": ["billing"]})).refused(422, &["must be among"]);
    decide(&first, json!({"cause": "numerics"})).refused(422, &["only `labels`"]);
    decide(&first, json!({"labels": taught})).ok();
    decide(&clinfo, json!({"labels": ["opencl", "install"]})).ok();
    decide(&readme, json!({"labels": []})).ok();
    assert_eq!(suggested(&server, &second), taught);
    let command = server.get("/v1/review").ok()["train"].take();
    assert!(command.as_str().unwrap().contains(&format!("train --task area --label-set {DEFINITIONS} --data ")));
    drop(server);

    // The earlier decisions teach a review of other threads.
    bench.write_threads("data.jsonl", &[json!({"posts": [QUESTIONS[3]]})]);
    let server = Server::start(&args);
    let key = server.get("/v1/review").ok()["threads"][0]["key"].take();
    let shown = server.get(&format!("/v1/review/{}", key.as_str().unwrap())).ok();
    assert_eq!(shown["prediction"]["tasks"]["area"]["scores"].as_object().unwrap().keys().next().unwrap(), &taught[0]);
    drop(server);
    finish(&mut serve(&args[..4]), b"").fails(1, &["line 1 is a decision on the task \"area\""]);

    for task in ["area", "renamed"] {
        let said = run(&["train", "--task", task, "--data", &out, "--out", &bench.path(task)]).ok().stderr;
        assert!(
            said.contains("Threads: 3 to train on") && said.contains("opencl 1") && !said.contains("stale"),
            "{said}"
        );
    }
}
