//! Dates as sites and spreadsheets write them, turned into ISO 8601.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use regex::Regex;
use serde_json::Value;

use super::fields;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

pub(super) fn from_value(value: &Value) -> Option<String> {
    from_text(&fields::word(value)?)
}

/// `None` for what is no date, and for one that reads two ways, as 01/02/2024 does.
pub(crate) fn from_text(text: &str) -> Option<String> {
    static DATE_AND_TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?ix-u)^ ([a-z0-9]+) ([-/.\ ]) ([a-z0-9]+) [-/.,\ ]+ ([0-9]{1,4})
              (?: [T,\ ]+ ([0-9]{1,2}) : ([0-9]{2}) (?: : ([0-9]{2}) (\.[0-9]+)? )? \ ? ([ap]m)?
                  \ ? (Z|UTC|GMT|[-+][0-9]{2}(?::?[0-9]{2})?)? )? $",
        )
        .unwrap()
    });
    match text.split('.').next()?.parse::<i64>() {
        Ok(count @ 100_000_000..) => return from_epoch(count),
        // A spreadsheet's count of days, from 1995 to 2064.
        Ok(days @ 35_000..60_000) => return Some(from_epoch((days - 25_569) * 86_400)?[..10].to_owned()),
        _ => {}
    }
    let parts = DATE_AND_TIME.captures(text.trim())?;
    let part = |index| parts.get(index).map_or("", |part| part.as_str());
    // Jira and Excel write 04/Mar/24.
    let is_short = part(1).len() <= 2 && part(3).starts_with(char::is_alphabetic) && part(4).len() == 2;
    let year = if is_short { format!("20{}", part(4)) } else { part(4).to_owned() };
    let date = date([part(1), part(3), &year], part(2) == ".")?;
    let Ok(hour) = part(5).parse::<i8>() else { return Some(date.to_string()) };
    let hour = match part(9).to_ascii_lowercase().as_str() {
        "am" => hour % 12,
        "pm" => hour % 12 + 12,
        _ => hour,
    };
    let time = Time::new(hour, part(6).parse().ok()?, part(7).parse().unwrap_or(0), 0).ok()?;
    let zone = if part(10).starts_with(char::is_alphabetic) { "Z" } else { part(10) };
    let written = format!("{date}T{time}{}{zone}", part(8));
    // In one zone, dates sort as text.
    if zone.len() > 1 { Some(written.parse::<Timestamp>().ok()?.to_string()) } else { Some(written) }
}

/// Seconds since 1970, or a finer unit where seconds would land thousands of years ahead.
fn from_epoch(mut count: i64) -> Option<String> {
    while count >= 100_000_000_000 {
        count /= 1000;
    }
    Some(Timestamp::from_second(count).ok()?.to_string())
}

fn date([first, second, third]: [&str; 3], dotted: bool) -> Option<Date> {
    let named = |word: &str| MONTHS.iter().zip(1..).find(|(name, _)| word.to_ascii_lowercase().starts_with(**name));
    let month = |word: &str| named(word).map(|(_, month)| month).or_else(|| word.parse().ok());
    let build = |year: &str, month_word, day: &str| {
        Date::new(year.parse().ok().filter(|_| year.len() == 4)?, month(month_word)?, day.parse().ok()?).ok()
    };
    match (build(third, second, first), build(third, first, second)) {
        (Some(day_first), Some(month_first)) => (dotted || day_first == month_first).then_some(day_first),
        (day_first, month_first) => day_first.or(month_first).or_else(|| build(first, second, third)),
    }
}
