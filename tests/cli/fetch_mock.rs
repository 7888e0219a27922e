//! A small HTTP server on loopback, and the replies of a forum, GitHub and Stack Exchange to put in it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use url::Url;

use crate::run::{Ran, command, finish};

#[derive(Clone, Debug)]
pub struct Request {
    pub url: Url,
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    /// Null but for a POST.
    pub body: Value,
    /// How many requests came before this one.
    pub index: usize,
}

impl Request {
    pub fn path(&self) -> Vec<&str> {
        self.url.path_segments().unwrap().collect()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.parameter(name).map(|value| value.parse().unwrap())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

pub enum Reply {
    Whole {
        status: u16,
        headers: String,
        body: Vec<u8>,
    },
    /// These bytes, and then the connection closes.
    Raw(&'static str),
    /// Nothing, until the client hangs up.
    Silence,
}

pub fn reply(status: u16, body: impl ToString) -> Reply {
    Reply::Whole { status, headers: String::new(), body: body.to_string().into_bytes() }
}

pub fn redirect(to: impl std::fmt::Display) -> Reply {
    reply(301, "").header("Location", to)
}

impl Reply {
    pub fn header(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            headers.push_str(&format!("{name}: {value}\r\n"));
        }
        self
    }
}

pub struct Mock {
    pub url: String,
    log: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    pub fn new(answer: impl Fn(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), log: Arc::default() };
        let (url, log) = (mock.url.clone(), mock.log.clone());
        // A client that hangs up early is part of several tests.
        std::thread::spawn(move || listener.incoming().flatten().for_each(|to| drop(serve(to, &url, &log, &answer))));
        mock
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests().iter().map(|request| request.url.path().to_owned()).collect()
    }

    /// The binary with no keys and no proxy, short waits, and this server in place of every API.
    pub fn command(&self, args: &[&str]) -> Command {
        self.isolate(command(args))
    }

    pub fn isolate(&self, mut command: Command) -> Command {
        let prefixes = ["GH_", "GITHUB_", "DISCOURSE_", "STACK_EXCHANGE_"];
        for name in std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned()) {
            if name.to_uppercase().ends_with("_PROXY") || prefixes.iter().any(|prefix| name.starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.env("THREADCAUSE_GITHUB_API", &self.url).env("THREADCAUSE_STACK_EXCHANGE_API", self.at("/2.3"));
        command.env("THREADCAUSE_WAIT_SCALE", "0.0001");
        command
    }

    pub fn fetch(&self, args: &[&str]) -> Ran {
        self.fetch_with(&[], args)
    }

    pub fn fetch_with(&self, environment: &[(&str, &str)], args: &[&str]) -> Ran {
        finish(self.command(&["fetch"]).args(args).envs(environment.iter().copied()), b"")
    }
}

fn serve(
    mut stream: TcpStream,
    origin: &str,
    log: &Mutex<Vec<Request>>,
    answer: &dyn Fn(&Request) -> Reply,
) -> std::io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    if !matches!(reader.fill_buf()?, [b'G' | b'P', ..]) {
        return stream.write_all(b"HTTP/1.1 400 Plain HTTP only\r\n\r\n");
    }
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let url = Url::parse(&format!("{origin}{}", head[0].split(' ').nth(1).unwrap())).unwrap();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut request = Request { url, headers, body: Value::Null, index: log.lock().unwrap().len() };
    if let Some(length) = request.header("content-length") {
        request.body = serde_json::from_reader((&mut reader).take(length.parse().unwrap()))?;
    }
    log.lock().unwrap().push(request.clone());
    match answer(&request) {
        Reply::Whole { status, headers, body } => {
            let head = format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
            stream.write_all(&[format!("{head}{headers}\r\n").into_bytes(), body].concat())
        }
        Reply::Raw(bytes) => stream.write_all(bytes.as_bytes()),
        Reply::Silence => reader.fill_buf().map(drop),
    }
}

pub fn ids(threads: &[Value]) -> Vec<u64> {
    threads.iter().map(|thread| thread["id"].as_str().unwrap().parse().unwrap()).collect()
}

pub fn post_numbers(thread: &Value) -> Vec<u64> {
    thread["posts"].as_array().unwrap().iter().map(|post| post["number"].as_u64().unwrap()).collect()
}

pub fn texts(thread: &Value) -> Vec<&str> {
    thread["posts"].as_array().unwrap().iter().map(|post| post["text"].as_str().unwrap()).collect()
}

/// A post's id is its number plus this.
pub const FIRST_POST_ID: u64 = 9000;

pub fn forum_post(number: u64) -> Value {
    let username = if number == 1 { "asker1" } else { "helper2" };
    json!({"id": FIRST_POST_ID + number, "post_number": number, "post_type": 1, "username": username,
           "cooked": format!("<p>Post {number}</p>")})
}

/// A topic with all of `numbers` in its stream, and the first 20 of them in full.
pub fn topic(id: u64, numbers: impl Iterator<Item = u64> + Clone) -> Value {
    let posts: Vec<Value> = numbers.clone().take(20).map(forum_post).collect();
    let stream: Vec<u64> = numbers.map(|number| FIRST_POST_ID + number).collect();
    json!({"id": id, "slug": "slug", "title": format!("Topic {id}"), "post_stream": {"posts": posts, "stream": stream}})
}

pub fn topic_list(ids: impl IntoIterator<Item = u64>, more: Option<&str>) -> Reply {
    let topics: Vec<Value> = ids.into_iter().map(|id| json!({"id": id})).collect();
    reply(200, json!({"topic_list": {"topics": topics, "more_topics_url": more}}))
}

/// A forum whose latest topics are 1 to 5, each of two posts.
pub fn forum(request: &Request) -> Reply {
    match request.path()[..] {
        [.., "t", id] => reply(200, topic(id.trim_end_matches(".json").parse().unwrap(), 1..=2)),
        [.., "latest.json"] => topic_list(1..=5, None),
        _ => not_found(),
    }
}

pub fn not_found() -> Reply {
    reply(404, json!({"message": "Not Found"}))
}

pub fn issue(repository: &str, number: u64, comments: usize) -> Value {
    json!({"number": number, "title": format!("Issue {number}"), "body": "It hangs.", "user": {"login": "asker1"},
           "html_url": format!("https://github.com/{repository}/issues/{number}"), "comments": comments})
}

pub fn comment(id: u64, login: &str) -> Value {
    json!({"id": id, "body": format!("Comment {id}"), "user": {"login": login}})
}

pub fn question(id: u64, answers: u64) -> Value {
    json!({"question_id": id, "title": "Why &quot;nan&quot;?", "body": "<p>The loss is nan.</p>", "creation_date": id,
           "link": format!("https://stackoverflow.com/questions/{id}/why-nan"), "answer_count": answers})
}

/// The page of `items` that the request asks for, as Stack Exchange wraps it.
pub fn wrapper(request: &Request, items: impl Iterator<Item = Value>) -> Value {
    let size = request.number("pagesize").unwrap_or(30) as usize;
    let mut rest = items.skip(size * (request.number("page").unwrap_or(1) as usize - 1));
    let page: Vec<Value> = rest.by_ref().take(size).collect();
    json!({"items": page, "has_more": rest.next().is_some(), "quota_remaining": 200})
}

/// Every question but 404 exists, with two answers of which the later is accepted, and no comments.
pub fn stack_exchange(request: &Request) -> Value {
    let path = request.path();
    let asked = path[2].split(';').map(|id| id.parse::<u64>().unwrap()).filter(|&id| id != 404);
    assert!(path[2].split(';').count() <= 100);
    assert_eq!(request.parameter("filter").unwrap(), "withbody");
    let answer = |id: u64, nth: u64| {
        json!({"question_id": id, "answer_id": id * 10 + nth, "body": format!("<p>Answer {nth}</p>"),
               "creation_date": 1_700_000_000 + nth, "is_accepted": nth == 2})
    };
    match path[1..] {
        ["questions", _] => wrapper(request, asked.map(|id| question(id, 2))),
        ["questions", _, "answers"] => wrapper(request, asked.flat_map(|id| [answer(id, 2), answer(id, 1)])),
        ["posts", _, "comments"] => wrapper(request, std::iter::empty()),
        _ => wrapper(request, asked.map(|id| answer(id / 10, id % 10))),
    }
}
