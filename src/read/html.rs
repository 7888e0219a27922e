//! A post's HTML as text: paragraphs, lists and fenced code, without quoted replies, images or link previews.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

pub(super) type Tag = StartTag<()>;

const DROPPED_ELEMENTS: &[&str] = &["script", "style", "svg", "template", "figcaption", "iframe", "video", "button"];
/// Discourse's wrappers for what the author did not write.
const DROPPED_CLASSES: &[&str] =
    &["onebox", "lightbox-wrapper", "lightbox", "quote", "accepted-answer", "accepted-answers", "d-post-accordion"];
const PARAGRAPHS: &[&str] =
    &["p", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "table", "details", "summary", "section", "article", "dl"];
const VOID_ELEMENTS: &[&str] = &["img", "br", "hr", "input", "meta", "link", "source", "wbr"];
/// Deeper quotes are written at this depth, which keeps the text's size in step with the input's.
const MAX_QUOTE_DEPTH: usize = 4;

pub(super) fn to_text(html: &str) -> String {
    render(&mut tokens(html))
}

/// Undoes `&amp;` and its like, once.
pub(super) fn unescape(text: &str) -> String {
    text_of(tokens(&text.replace('<', "&lt;")))
}

/// Whether a table cell or a file holds HTML rather than prose that mentions a tag.
pub(super) fn is_fragment(text: &str) -> bool {
    text.trim_end().ends_with('>') && opens(text)
}

pub(super) fn opens(text: &str) -> bool {
    let name = text.trim_start().strip_prefix('<').and_then(|rest| rest.split(['>', ' ']).next()).unwrap_or_default();
    PARAGRAPHS.contains(&name) || ["pre", "ul", "ol", "blockquote", "aside"].contains(&name)
}

pub(super) fn tokens(html: &str) -> impl Iterator<Item = Token> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(html, emitter).flatten()
}

/// The tokens inside the element that `tag` opens.
pub(super) fn inside(tag: &Tag, tokens: &mut dyn Iterator<Item = Token>) -> impl Iterator<Item = Token> {
    let mut open = usize::from(!tag.self_closing && !VOID_ELEMENTS.contains(&name(&tag.name)));
    std::iter::from_fn(move || {
        let token = if open > 0 { tokens.next()? } else { return None };
        match &token {
            Token::StartTag(inner) if inner.name == tag.name && !inner.self_closing => open += 1,
            Token::EndTag(end) if end.name == tag.name => open -= 1,
            _ => {}
        }
        (open > 0).then_some(token)
    })
}

/// The characters among `tokens`, exactly as they stand.
pub(super) fn text_of(tokens: impl Iterator<Item = Token>) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::String(characters) => text.push_str(&String::from_utf8_lossy(&characters)),
            Token::StartTag(tag) if name(&tag.name) == "br" => text.push('\n'),
            _ => {}
        }
    }
    text
}

pub(super) fn name(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap_or_default()
}

pub(super) fn attribute<'a>(tag: &'a Tag, key: &str) -> Option<&'a str> {
    tag.attributes.get(key.as_bytes()).map(|value| name(value))
}

pub(super) fn has_class(tag: &Tag, class: &str) -> bool {
    attribute(tag, "class").is_some_and(|classes| classes.split_ascii_whitespace().any(|own| own == class))
}

pub(super) fn render(tokens: &mut dyn Iterator<Item = Token>) -> String {
    let mut writer = Writer::default();
    while let Some(token) = tokens.next() {
        match token {
            Token::String(characters) => writer.prose(&String::from_utf8_lossy(&characters)),
            Token::StartTag(tag) => writer.open(&tag, tokens),
            Token::EndTag(tag) => writer.close(name(&tag.name)),
            _ => {}
        }
    }
    // A reply that is nothing but a link still says something.
    if writer.text.is_empty() { writer.previewed_links.join("\n\n") } else { writer.text }
}

#[derive(Default)]
struct Writer {
    text: String,
    /// Line breaks, or else a space, owed before the next word.
    breaks: usize,
    space: bool,
    /// The bullet or number owed before the next word.
    marker: String,
    quotes: usize,
    /// For each open list, the number of its last item if it is numbered.
    lists: Vec<Option<usize>>,
    previewed_links: Vec<String>,
}

impl Writer {
    fn open(&mut self, tag: &Tag, tokens: &mut dyn Iterator<Item = Token>) {
        let element = name(&tag.name);
        let is_click_count = has_class(tag, "clicks") && has_class(tag, "badge");
        if DROPPED_ELEMENTS.contains(&element)
            || is_click_count
            || DROPPED_CLASSES.iter().any(|class| has_class(tag, class))
        {
            if has_class(tag, "onebox") {
                let link = attribute(tag, "data-onebox-src").or(attribute(tag, "href"));
                self.previewed_links.extend(link.map(str::to_owned));
            }
            return inside(tag, tokens).for_each(drop);
        }
        match element {
            "pre" => self.code_block(&text_of(inside(tag, tokens))),
            "code" => match text_of(inside(tag, tokens)).as_str() {
                code if code.trim().contains('\n') => self.code_block(code),
                code if code.trim().is_empty() => self.space = true,
                code => self.word(&format!("`{}`", code.trim())),
            },
            "img" if has_class(tag, "emoji") => self.prose(attribute(tag, "alt").unwrap_or_default()),
            "br" => self.breaks = (self.breaks + 1).min(2),
            "blockquote" => (self.quotes, self.breaks) = (self.quotes + 1, 2),
            "ul" | "ol" => {
                self.breaks = self.breaks.max(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push((element == "ol").then_some(0));
            }
            "li" => {
                self.breaks = self.breaks.max(1);
                self.marker = match self.lists.last_mut() {
                    Some(Some(number)) => {
                        *number += 1;
                        format!("{number}. ")
                    }
                    _ => "- ".to_owned(),
                };
            }
            _ => self.separate(element),
        }
    }

    fn close(&mut self, element: &str) {
        match element {
            "blockquote" => (self.quotes, self.breaks) = (self.quotes.saturating_sub(1), 2),
            "ul" | "ol" => {
                self.lists.pop();
                self.breaks = self.breaks.max(if self.lists.is_empty() { 2 } else { 1 });
            }
            _ => self.separate(element),
        }
    }

    fn separate(&mut self, element: &str) {
        match element {
            "tr" | "dt" | "dd" => self.breaks = self.breaks.max(1),
            "td" | "th" => self.space = true,
            _ if PARAGRAPHS.contains(&element) => self.breaks = 2,
            _ => {}
        }
    }

    fn prose(&mut self, text: &str) {
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            if !word.is_empty() {
                self.word(word);
            }
        }
    }

    fn word(&mut self, word: &str) {
        if self.text.is_empty() || self.breaks > 0 {
            self.end_line();
            self.text.push_str(&"> ".repeat(self.quotes.min(MAX_QUOTE_DEPTH)));
        } else if self.space {
            self.text.push(' ');
        }
        self.space = false;
        self.text.extend(self.marker.drain(..));
        self.text.push_str(word);
    }

    fn code_block(&mut self, code: &str) {
        let code = code.trim_start_matches('\n').trim_end();
        if !code.is_empty() {
            self.breaks = 2;
            self.end_line();
            self.marker.clear();
            self.text.extend(["```\n", code, "\n```"]);
        }
        self.breaks = 2;
    }

    fn end_line(&mut self) {
        let breaks = std::mem::take(&mut self.breaks);
        if !self.text.is_empty() {
            self.text.push_str(&"\n".repeat(breaks));
        }
    }
}
