//! A mail's own words, without the earlier mail that it quotes, its signature and its list's footer.

use std::sync::LazyLock;

use html5gum::Token;
use regex::Regex;

use super::{html, markdown};
use crate::text::lines::error_lines;

/// Longer ones are taken for text that happens to follow two dashes.
const MAX_SIGNATURE_LINES: usize = 15;

/// What lists and phones add.
static ADDED: LazyLock<Regex> = LazyLock::new(|| {
    let scrubbed = r"-+ next part -+(?:\n.* was scrubbed\.\.\.(?:\n(?:Name|Type|Size|Desc|U[Rr][Ll]) ?:.*)*)?";
    let footer = r"(?:(?:[-_=—]{2,}|—) *\n+)?(?:\S+ mailing list(?: -- .*|\n\S+(?:@| at )\S+)|You (?:received|are receiving) this .*because .*|Reply to this email directly.*|To unsubscribe\b.*)(?:\n.+){0,8}";
    Regex::new(&format!(r"(?m)^(?:{scrubbed}|{footer}|(?:Sent from my|Get Outlook for) .{{1,30}})$")).unwrap()
});
/// Outlook quotes by putting the earlier mail below its header, with no mark on its lines.
static EARLIER: LazyLock<Regex> = LazyLock::new(|| {
    let from = r"\*?(?:From|Von|De|Van|Da) ?:.*\n+\*?(?:Sent|Date|To|Gesendet|Datum|Envoyé|Enviado(?: el)?|Verzonden|Inviato) ?:.*";
    Regex::new(&format!(r"(?m)^(?:-{{3,}} ?(?:Original [Mm]essage|Ursprüngliche Nachricht) ?-+|(?:_{{10,}}\n+)?{from})(?:\n[^\s:]+ ?:.*)*$")).unwrap()
});
/// The line above a quote that says who wrote it, which may have been wrapped.
static ATTRIBUTION: LazyLock<Regex> = LazyLock::new(|| {
    let wrote = r".*(?:wrote|writes|a écrit|escribió|escreveu|ha scritto|写道|пишет|@.*>)\s?";
    let wrapped = "(?:On|Am|Le|El|Em|Il|Op) .*[0-9]:[0-9]{2}.*\n";
    Regex::new(&format!(r"(?m)^(?:{wrapped})?(?:{wrote}|(?:Am|Op|Den) .*(?:schrieb|schreef|skrev).*)[:：]\s*\z"))
        .unwrap()
});
/// Heads the earlier mail where nothing else marks it.
static UNMARKED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^ *On .*[0-9]:[0-9]{2}.*\swrote: *$").unwrap());
static FORWARD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?im)^(?:-+ ?forwarded message|begin forwarded message)").unwrap());

/// A mail's own words, and the earlier mail that it quotes. In one that is no reply, what is quoted is an error or code.
pub(super) fn split(body: &str, is_reply: bool) -> (String, String) {
    let body = body.replace("\r\n", "\n");
    let body = ADDED.replace_all(&body, "");
    let (body, forwarded) = body.split_at(FORWARD.find(&body).map_or(body.len(), |found| found.start()));
    let earlier = EARLIER.find(body).or_else(|| UNMARKED.find(body).filter(|_| !body.contains("\n>")));
    let earlier = earlier.filter(|found| is_reply && !body[..found.start()].trim().is_empty());
    let (body, below) = earlier.map_or((body, ""), |found| (&body[..found.start()], &body[found.end()..]));
    let (mut own, mut quoted, mut is_fenced, mut in_quote) = (String::new(), String::new(), false, false);
    for line in body.lines() {
        is_fenced ^= markdown::fence(line).is_some();
        // Python's prompt, unless it goes on from a quote.
        let is_prompt = line.starts_with(">>> ") && !in_quote;
        let was_in_quote =
            std::mem::replace(&mut in_quote, is_reply && !is_fenced && !is_prompt && line.starts_with('>'));
        if !in_quote {
            own.extend([line.trim_end(), "\n"]);
            continue;
        }
        if !was_in_quote {
            let near = own.floor_char_boundary(own.len().saturating_sub(400));
            own.truncate(ATTRIBUTION.find_at(&own, near).map_or(own.len(), |found| found.start()));
            own.truncate(own.trim_end().len());
            own.push('\n');
        }
        quoted.extend([line[1..].strip_prefix(' ').unwrap_or(&line[1..]), "\n"]);
    }
    let own = [without_signature(&own).trim_start_matches('\n').trim_end(), forwarded].join("\n\n");
    (own.trim_matches('\n').to_owned(), quoted + below)
}

fn without_signature(text: &str) -> &str {
    let is_signature = |rest: &str| {
        rest.lines().filter(|line| !line.is_empty()).take(99).count() <= MAX_SIGNATURE_LINES
            && error_lines(rest.as_bytes()).next().is_none()
    };
    text.rsplit_once("\n--\n").filter(|(_, rest)| is_signature(rest)).map_or(text, |(own, _)| own)
}

/// An HTML body as the plain one would be, with `>` before each quoted line.
pub(super) fn from_html(body: &str) -> String {
    let (mut tokens, mut quotes) = (html::tokens(body), 0_usize);
    let is_code = |name: &[u8]| matches!(name, b"pre" | b"code");
    let next = || loop {
        match tokens.next()? {
            Token::StartTag(tag) if html::name(&tag.name) == "title" || html::has_class(&tag, "gmail_signature") => {
                html::inside(&tag, &mut tokens).for_each(drop)
            }
            Token::StartTag(tag) if quotes > 0 && is_code(&tag.name) => {}
            token => {
                match &token {
                    Token::StartTag(tag) if html::name(&tag.name) == "blockquote" => quotes += 1,
                    Token::EndTag(tag) if html::name(&tag.name) == "blockquote" => quotes = quotes.saturating_sub(1),
                    _ => {}
                }
                return Some(token);
            }
        }
    };
    html::render(&mut std::iter::from_fn(next))
}
