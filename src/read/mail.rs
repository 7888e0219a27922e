//! Mail: an mbox, or one message as in an `.eml` file or a maildir.

use std::io::BufRead;
use std::sync::LazyLock;

use encoding_rs::WINDOWS_1252;
use jiff::Timestamp;
use mail_parser::{HeaderValue, Message, MessageParser, MessagePart, MimeHeaders, PartType};
use regex::bytes::Regex;

use super::mail_threads::Mail;
use super::sink::{Flow, Sink, Stop};
use super::source::{CHUNK, Source};
use super::{detect, mail_text, screen};
use crate::Post;

/// Of mail attached to mail.
const MAX_DEPTH: usize = 5;
/// The types of attachments that say nothing about the problem.
const FORMALITIES: &[&str] = &["pgp-signature", "pgp-keys", "pkcs7-signature", "x-pkcs7-signature", "vcard", "x-vcard"];

/// Starts a message in an mbox. Not every program escapes a sentence that starts with the same word.
static SEPARATOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\AFrom (?:.* (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? .*[0-9]:[0-9]{2}|\S*\s*\z)").unwrap()
});

pub(super) fn opens(source: &mut Source) -> bool {
    static HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)\A(?:[A-Za-z][A-Za-z0-9_.-]*:|[ \t])").unwrap());
    // JSON on a slow pipe is not waited for.
    if !source.peek(1).trim_ascii_start().first().is_some_and(u8::is_ascii_alphabetic) {
        return false;
    }
    let head = source.peek(CHUNK).trim_ascii_start();
    let mut lines = head[..head.len().min(CHUNK)].split_inclusive(|&byte| byte == b'\n').peekable();
    let is_mbox = lines.next_if(|line| SEPARATOR.is_match(line)).is_some();
    let header = Vec::from_iter(
        lines.take_while(|line| (line.ends_with(b"\n") || head.len() < CHUNK) && !line.trim_ascii().is_empty()),
    );
    let has = |name: &str| {
        header.iter().any(|line| line.get(..name.len()).is_some_and(|own| own.eq_ignore_ascii_case(name.as_bytes())))
    };
    let is_named = has("From:") && ["Message-ID:", "Subject:", "Received:", "MIME-Version:"].into_iter().any(has);
    is_named && (is_mbox || header.iter().all(|line| HEADER.is_match(line)))
}

pub(super) fn read(mut source: Source, sink: &mut Sink) -> Flow {
    let (mut message, mut first_line) = (Vec::new(), 1);
    for number in 1_u64.. {
        let start = message.len();
        let length = source
            .read_until(b'\n', &mut message)
            .map_err(|error| Stop::Broken(format!("line {first_line}: {error}")))?;
        let line = &message[start..];
        if length == 0 || line.starts_with(b"From ") && SEPARATOR.is_match(line) {
            if !message[..start].trim_ascii().is_empty() {
                read_message(message[..start].trim_ascii_start(), first_line, sink)?;
                source.start_record();
            }
            if length == 0 {
                break;
            }
            (message, first_line) = (Vec::new(), number);
        } else if line.starts_with(b">From ") {
            message.remove(start);
        }
    }
    Ok(())
}

fn read_message(bytes: &[u8], line: u64, sink: &mut Sink) -> Flow {
    let Some(message) =
        MessageParser::default().parse(bytes).filter(|message| message.from().is_some() || message.subject().is_some())
    else {
        return sink.fail(format_args!("line {line}"), "the mail has neither sender nor subject; mend or remove it");
    };
    if message.header_raw("Auto-Submitted").is_some_and(|kind| kind.contains("auto-replied")) {
        return sink.note("automatic replies were left out");
    }
    let ids =
        |header: &HeaderValue| Vec::from_iter(header.as_text_list().into_iter().flatten().map(|id| id.to_string()));
    let (references, parents) = (ids(message.references()), ids(message.in_reply_to()));
    let subject = message.subject().unwrap_or_default().to_lowercase();
    let says_reply = subject.split([' ', ']']).take(4).any(|word| ["re:", "aw:", "sv:", "antw:"].contains(&word));
    let mut body = Body::default();
    body.add(&message, says_reply || !references.is_empty() || !parents.is_empty(), 0);
    if let Some(name) = body.left_out {
        let name = crate::secrets::quoted(&name, 60);
        sink.note_once(
            "attachment",
            format_args!("attachments that are not text were left out, the first at line {line}: {name:?}"),
        )?;
    }
    if subject.is_empty() && body.own.is_empty() {
        return sink.fail(format_args!("line {line}"), "the mail has no text");
    }
    let sender = message.from().and_then(|from| from.first());
    let date =
        message.date().filter(|date| date.is_valid()).and_then(|date| Timestamp::from_second(date.to_timestamp()).ok());
    let post = Post {
        author: sender.and_then(|sender| sender.name().or(sender.address())).map(str::to_owned),
        created_at: date.map(|date| date.to_string()),
        text: body.own.join("\n\n"),
        ..Post::default()
    };
    sink.mail(Mail {
        id: message.message_id().unwrap_or_default().to_owned(),
        title: message.thread_name().unwrap_or_default().to_owned(),
        // A list may send everyone's mail from its own address.
        address: sender
            .and_then(|sender| sender.address())
            .filter(|_| message.list_id().is_empty())
            .map(str::to_lowercase),
        has_references: !references.is_empty(),
        ancestors: [references, parents].concat(),
        says_reply,
        post,
        quoted: body.quoted,
        input: String::new(),
    })
}

#[derive(Default)]
struct Body {
    own: Vec<String>,
    quoted: String,
    /// The first attachment that is no text.
    left_out: Option<String>,
}

impl Body {
    fn add(&mut self, message: &Message, is_reply: bool, depth: usize) {
        // Some programs send an empty plain part beside the HTML.
        let is_blank = message.text_bodies().all(|part| part.contents().trim_ascii().is_empty());
        let bodies = if is_blank { &message.html_body } else { &message.text_body };
        let mut attachments = Vec::from_iter(message.attachments());
        for part in bodies.iter().filter_map(|&id| message.part(id)) {
            if !part.is_text() || part.attachment_name().is_some() {
                attachments.extend((!attachments.iter().any(|own| std::ptr::eq(*own, part))).then_some(part));
                continue;
            }
            let text = text(part, message);
            let (own, quoted) =
                mail_text::split(&if part.is_text_html() { mail_text::from_html(&text) } else { text }, is_reply);
            let own = if own.contains('\x1b') { screen::clean(&own) } else { own };
            self.own.extend(Some(own).filter(|own| !own.is_empty()));
            self.quoted += &quoted;
        }
        for part in attachments {
            let kind = part.content_type().and_then(|kind| kind.subtype()).unwrap_or_default();
            let head = String::from_utf8_lossy(&part.contents()[..part.contents().len().min(CHUNK)]);
            match &part.body {
                _ if FORMALITIES.contains(&kind) || head.trim().is_empty() => {}
                PartType::Message(inner) if depth < MAX_DEPTH => self.add(inner, false, depth + 1),
                PartType::Html(_) => self.own.push(mail_text::from_html(&text(part, message))),
                _ if !part.is_message()
                    && !part.is_content_type("application", "pdf")
                    && !head.starts_with('\u{fffd}')
                    && !detect::is_binary(&head) =>
                {
                    self.own.push(format!("```\n{}\n```", screen::clean(&text(part, message))));
                }
                _ => drop(self.left_out.get_or_insert_with(|| part.attachment_name().unwrap_or(kind).to_owned())),
            }
        }
    }
}

/// The part's text. Where it names no character set or a wrong one, that is most often Windows-1252.
fn text(part: &MessagePart, message: &Message) -> String {
    let text = String::from_utf8_lossy(part.contents());
    let raw =
        message.raw_message().get(part.raw_body_offset() as usize..part.raw_end_offset() as usize).unwrap_or_default();
    if text.contains('\u{fffd}') && str::from_utf8(raw).is_err() { WINDOWS_1252.decode(raw).0 } else { text }
        .into_owned()
}
