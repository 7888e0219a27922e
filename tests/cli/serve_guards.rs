//! Who may call `serve`.

use crate::run::{finish, run};
use crate::server::{QUESTION, Server, serve};

#[test]
fn it_listens_on_loopback_and_any_other_address_needs_a_key() {
    let server = Server::start(&[]);
    let port = server.address.strip_prefix("127.0.0.1:").unwrap();
    run(&["serve", "--port", port]).fails(1, &[&server.address, "--port"]);
    finish(&mut serve(&["--host", "0.0.0.0"]), b"").fails(2, &["THREADCAUSE_API_KEY"]);
    finish(serve(&[]).env("THREADCAUSE_API_KEY", ""), b"").fails(2, &["empty"]);
}

#[test]
fn the_key_opens_all_but_health_checks_and_pages_need_none() {
    let from_environment = Server::spawn(serve(&[]).env("THREADCAUSE_API_KEY", "sesame"));
    for server in [from_environment, Server::start(&["--api-key", "sesame"])] {
        for wrong in ["Bearer", "Bearer sesam", "Bearer sesamf", "Bearer sesamesesame", "Basic sesame", "sesame"] {
            server.send("POST /v1/threads", &[&format!("Authorization: {wrong}")], QUESTION).refused(401, &[]);
        }
        for route in ["POST /", "POST /predict", "GET /info", "GET /v1/labels", "GET /v1/review"] {
            server.send(route, &[], "").refused(401, &["Bearer"]);
        }
        let named = ["Authorization: Bearer sesame", "Host: triage.example", "Origin: https://triage.example"];
        server.send("POST /v1/threads", &named, QUESTION).ok();
        server.send("POST /v1/threads", &[named[0], named[2]], QUESTION).refused(403, &["origins"]);
        for reply in ["/health", "/"].map(|path| server.get(path)) {
            assert!(reply.status == 200 && !reply.body.contains("sesame"));
        }
    }
    let help = finish(serve(&["--help"]).env("THREADCAUSE_API_KEY", "sesame"), b"").ok();
    assert!(!help.stdout.contains("sesame"));
}

#[test]
fn other_origins_and_other_host_names_are_refused() {
    let server = Server::start(&[]);
    let post = |headers: &[&str]| server.send("POST /v1/threads", headers, QUESTION);
    for header in
        ["Origin: https://other.example", "Origin: null", "Origin: http://127.0.0.1", "Sec-Fetch-Site: same-site"]
    {
        assert!(!post(&[header]).refused(403, &["origins"]).head.contains("access-control"));
    }
    server.send("OPTIONS /predict", &["Origin: https://other.example"], "").refused(403, &[]);
    for name in ["other.example", "localhost.other.example", "127.0.0.1.other.example:80"] {
        post(&[&format!("Host: {name}"), &format!("Origin: http://{name}")]).refused(403, &["Host"]);
    }
    for name in [&server.address, "localhost:9000", "[::1]:9000"] {
        post(&[&format!("Host: {name}"), &format!("Origin: http://{name}"), "Sec-Fetch-Site: same-origin"]).ok();
    }
    let by_link = server.send("GET /", &["Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"], "");
    assert!(by_link.status == 200 && by_link.head.contains("x-frame-options: deny"));
}
