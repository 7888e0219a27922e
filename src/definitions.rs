//! A user's label set: names, each with a definition, in whatever shape it was written down.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use crate::{Error, Result, Thread, secrets, spelling};

/// By [`spelling::key`], likeliest first.
const NAME_COLUMNS: [&str; 8] = ["name", "label", "labelname", "category", "class", "tag", "title", "labels"];
const DEFINITION_COLUMNS: [&str; 7] = ["definition", "description", "text", "meaning", "summary", "desc", "notes"];
const REMEDY: &str = "give a CSV file with the columns name and definition, JSON or TOML that maps each name to its \
    definition, or a line `name: definition` for each label";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    pub name: String,
    /// May be empty.
    pub text: String,
}

impl Definition {
    fn new(name: &str, text: &str) -> Self {
        Self { name: name.trim().into(), text: text.trim().into() }
    }

    /// As an example of its label.
    pub(crate) fn as_question(&self) -> Thread {
        Thread::from_text(format!("{}: {}", self.name, self.text))
    }
}

/// In the file's order. The definitions of a name that comes twice are joined.
pub(crate) fn read(path: &Path) -> Result<Vec<Definition>> {
    let bytes = std::fs::read(path).map_err(|cause| Error::io(path, cause))?;
    let is_utf8 = std::str::from_utf8(&bytes).is_ok();
    let text = if is_utf8 { encoding_rs::UTF_8 } else { encoding_rs::WINDOWS_1252 }.decode(&bytes).0;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let listed = parse(text.trim(), &extension).and_then(merged);
    listed.map_err(|problem| Error::input(path.display(), format!("not a label set: {problem}; {REMEDY}")))
}

fn parse(text: &str, extension: &str) -> Result<Vec<Definition>, String> {
    if text.contains('\0') {
        return Err("it is not text".into());
    }
    if extension == "toml" {
        return in_value(&toml::from_str(text).map_err(|error| error.to_string().trim_end().to_owned())?);
    }
    if text.starts_with(['[', '{']) {
        let values = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>();
        return match &values.map_err(|error| error.to_string())?[..] {
            [whole] => in_value(whole),
            lines => in_value(&lines.into()),
        };
    }
    if matches!(extension, "yml" | "yaml") && text.lines().any(|line| line.contains(" name:")) {
        return Err("nested YAML is not read".into());
    }
    let header = text.lines().next().unwrap_or_default();
    let has_name = |&delimiter: &u8| column(header.split(char::from(delimiter)), &NAME_COLUMNS).is_some();
    match b",\t;|".iter().copied().find(has_name) {
        Some(delimiter) => in_table(text, delimiter),
        None if matches!(extension, "csv" | "tsv") => Err("its first line has no column called name or label".into()),
        None => Ok(in_lines(text)),
    }
}

/// The place of the likeliest of the `usual` names.
fn column<'a>(names: impl Iterator<Item = &'a str>, usual: &[&str]) -> Option<usize> {
    let keys = Vec::from_iter(names.map(|name| spelling::key(name.trim_matches(['"', ' ', '*']))));
    usual.iter().find_map(|usual| keys.iter().position(|key| key == usual))
}

fn in_table(text: &str, delimiter: u8) -> Result<Vec<Definition>, String> {
    let mut table = csv::ReaderBuilder::new();
    table.delimiter(delimiter).quoting(delimiter != b'\t').flexible(true).trim(csv::Trim::All);
    let mut table = table.from_reader(text.as_bytes());
    let header = table.headers().map_err(|error| error.to_string())?.clone();
    let name = column(header.iter(), &NAME_COLUMNS).ok_or("no column is called name or label")?;
    let other = (header.len() == 2).then(|| 1 - name);
    let definition = column(header.iter(), &DEFINITION_COLUMNS).or(other);
    let mut definitions = Vec::new();
    for row in table.records() {
        let row = row.map_err(|error| error.to_string())?;
        // The commas of a last column need no quotes.
        let has_rest = definition == Some(header.len() - 1);
        if row.len() > header.len() && !has_rest {
            let line = row.position().map_or(0, csv::Position::line);
            return Err(format!("line {line} has more cells than the header, so its definition needs quotes"));
        }
        let cells = row.iter().skip(definition.unwrap_or(row.len())).take(if has_rest { row.len() } else { 1 });
        definitions.push(Definition::new(row.get(name).unwrap_or_default(), &Vec::from_iter(cells).join(", ")));
    }
    // Under the header of a Markdown table.
    definitions.retain(|row| row.name.is_empty() || !row.name.chars().all(|c| c == '-' || c == ':'));
    Ok(definitions)
}

/// A name such as `area:gpu` keeps its colon.
fn in_lines(text: &str) -> Vec<Definition> {
    let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#'));
    let definition = |line: &str| {
        let line = line.trim_start_matches(['-', '*', ' ']);
        let parts = ["\t", ": ", " - ", " – ", " — "].iter().find_map(|between| line.split_once(between));
        let (name, text) = parts.unwrap_or((line.trim_end_matches(':'), ""));
        Definition::new(name.trim_matches(['*', '`', '"']), text)
    };
    lines.map(definition).collect()
}

fn in_value(value: &Value) -> Result<Vec<Definition>, String> {
    let field = |entry: &Value, usual: &[&str]| {
        let object = entry.as_object()?;
        object.values().nth(column(object.keys().map(String::as_str), usual)?)?.as_str().map(String::from)
    };
    let text = |entry: &Value| field(entry, &DEFINITION_COLUMNS).unwrap_or_default();
    match value {
        Value::Array(entries) => {
            let definition = |(entry, place): (&Value, usize)| {
                let name = entry.as_str().map(String::from).or_else(|| field(entry, &NAME_COLUMNS));
                Ok(Definition::new(&name.ok_or(format!("entry {place} has no name"))?, &text(entry)))
            };
            entries.iter().zip(1..).map(definition).collect()
        }
        Value::Object(object) => match Vec::from_iter(object.values())[..] {
            [only] if only.is_array() || only.is_object() => in_value(only),
            _ => Ok(Vec::from_iter(object.iter().map(|(name, entry)| match entry.as_str() {
                Some(plain) => Definition::new(name, plain),
                None => Definition::new(name, &text(entry)),
            }))),
        },
        _ => Ok(Vec::new()),
    }
}

fn merged(listed: Vec<Definition>) -> Result<Vec<Definition>, String> {
    let (mut places, mut merged) = (HashMap::new(), Vec::<Definition>::new());
    for Definition { name, text } in listed {
        if name.is_empty() {
            if text.is_empty() {
                continue;
            }
            return Err(format!("the definition {:?} has no name", secrets::quoted(&text, 60)));
        }
        let place = *places.entry(spelling::key(&name)).or_insert(merged.len());
        match merged.get_mut(place) {
            Some(earlier) => earlier.text = format!("{}\n{text}", earlier.text).trim().into(),
            None => merged.push(Definition { name, text }),
        }
    }
    if merged.is_empty() { Err("it names no label".into()) } else { Ok(merged) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_gives_the_same_set() {
        let expected = [Definition::new("area:gpu", "Drivers, or CUDA"), Definition::new("docs", "")];
        for (extension, text) in [
            ("csv", "text,label\n\"Drivers, or CUDA\",area:gpu\n,docs"),
            ("csv", "Name,Definition\r\narea:gpu,Drivers, or CUDA\r\ndocs\r\n,\r\nDocs,"),
            ("csv", "color;name;description\nf00;area:gpu;Drivers, or CUDA\n0f0;docs;"),
            ("tsv", "label\twhat it means\narea:gpu\tDrivers, or CUDA\ndocs"),
            ("md", "| Label | Meaning |\n| --- | :-- |\n| area:gpu | Drivers, or CUDA |\n| docs | |"),
            ("txt", "# Ours\n- **area:gpu**: Drivers, or CUDA\n\n- docs"),
            ("json", r#"{"area:gpu": "Drivers, or CUDA", "docs": null}"#),
            ("json", r#"{"labels": [{"name": "area:gpu", "description": "Drivers, or CUDA"}, "docs"]}"#),
            ("jsonl", "{\"label\": \"area:gpu\", \"text\": \"Drivers, or CUDA\"}\n{\"label\": \"docs\"}"),
            ("toml", "'area:gpu' = 'Drivers, or CUDA'\ndocs = ''"),
        ] {
            assert_eq!(parse(text, extension).and_then(merged).as_deref(), Ok(&expected[..]), "{text}");
        }
    }

    #[test]
    fn any_text_gives_distinct_names_or_a_message() {
        let pieces = ["name", "text", "a", "é", ",", ",", "\n", "\n", "\"", "|", "\t", ": ", "-", "{", "[", "]", "}"];
        let mut random = fastrand::Rng::with_seed(0);
        for _ in 0..3000 {
            let text = String::from_iter((0..random.usize(..14)).map(|_| pieces[random.usize(..pieces.len())]));
            let Ok(set) = parse(&text, "txt").and_then(merged) else { continue };
            let keys = std::collections::HashSet::<String>::from_iter(set.iter().map(|own| spelling::key(&own.name)));
            assert!(keys.len() == set.len() && set.iter().all(|own| !own.name.is_empty()), "{text:?}");
        }
    }
}
