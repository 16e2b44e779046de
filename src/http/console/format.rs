//! Numbers, sizes and times for people, and addresses for links.

use bytesize::ByteSize;
use itertools::Itertools;
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// What stands for a figure that there is none of.
pub const NONE: &str = "–";

pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups = digits.as_bytes().rchunks(3).rev();
    groups.map(String::from_utf8_lossy).join(",")
}

pub fn counted(number: u64, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{} {stem}ies", count(number)),
        (_, None) => format!("{} {noun}s", count(number)),
    }
}

/// With two or three digits that matter.
pub fn figure(value: f64) -> String {
    match value {
        ..0.995 => format!("{value:.2}"),
        ..9.95 => format!("{value:.1}"),
        _ => count(value.round() as u64),
    }
}

/// A count that is an estimate, or that has little room.
pub fn rough(number: f64) -> String {
    match number {
        ..999.5 => format!("{number:.0}"),
        ..999_500.0 => figure(number / 1e3) + "K",
        ..999_500_000.0 => figure(number / 1e6) + "M",
        _ => figure(number / 1e9) + "B",
    }
}

pub fn bytes(bytes: u64) -> String {
    ByteSize(bytes).to_string()
}

pub fn percent(part: u64, whole: u64) -> String {
    match (100.0 * part as f64 / whole as f64, whole) {
        (_, 0) => NONE.into(),
        (..0.1, _) if part > 0 => "<0.1%".into(),
        (share @ 0.1..9.95, _) => format!("{share:.1}%"),
        (99.0..100.0, _) => "99%".into(),
        (share, _) => format!("{}%", count(share.round() as u64)),
    }
}

pub fn duration(milliseconds: f64) -> String {
    match milliseconds {
        ..999.5 => figure(milliseconds) + " ms",
        ..120_000.0 => figure(milliseconds / 1e3) + " s",
        _ => figure(milliseconds / 60e3) + " min",
    }
}

/// The milliseconds from one moment in RFC 3339 to another, or to now.
pub fn elapsed(from: &str, to: Option<&str>) -> Option<f64> {
    let micros = |text| {
        Some(
            chrono::DateTime::parse_from_rfc3339(text)
                .ok()?
                .timestamp_micros(),
        )
    };
    let end = to.map_or(Some(chrono::Utc::now().timestamp_micros()), micros)?;
    Some((end - micros(from)?).max(0) as f64 / 1e3)
}

pub fn ago(moment: Option<&str>) -> Markup {
    let words =
        moment
            .and_then(|moment| elapsed(moment, None))
            .map(|time| match time as u64 / 60_000 {
                0 => "just now".into(),
                minutes @ ..60 => format!("{minutes} min ago"),
                minutes @ ..2880 => format!("{} h ago", minutes / 60),
                minutes => format!("{} days ago", minutes / 1440),
            });
    html! { time datetime=[moment] title=[moment] { (words.as_deref().unwrap_or(NONE)) } }
}

/// A message with a capital at its start.
pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

pub fn shortened(text: &str, most_bytes: usize) -> String {
    match text.len() > most_bytes {
        true => format!("{}…", &text[..text.floor_char_boundary(most_bytes)]),
        false => text.into(),
    }
}

/// Text as one part of an address.
pub fn encoded(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub fn cube_address(name: &str) -> String {
    format!("/cubes/{}", encoded(name))
}

/// The editor with `sql` in it. A browser keeps what follows `#` to itself, and nothing runs unasked.
pub fn editor_address(sql: &str) -> String {
    format!("/query#sql={}", encoded(sql))
}
