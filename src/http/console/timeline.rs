//! A cube's segments and missing ranges along an axis of time.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime};
use itertools::Itertools;
use maud::{Markup, html};

use super::format::{count, counted, sentence};
use crate::http::records::{MissingRange, Segment};

/// Spans are drawn one by one if each has this per cent of the width. Otherwise neighbours in one
/// state are drawn as one.
const SEPARATE_SHARE: f64 = 1.5;

/// Labels on the axis, at most.
const TICKS: usize = 7;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

/// The states, with those that need attention first.
const STATES: [&str; 5] = ["missing", "stale", "behind", "ready", "sealed"];

/// A segment, or a range that has rows and no segment.
pub struct Span<'a> {
    pub state: &'static str,
    pub segment: Option<&'a Segment>,
    bounds: [Option<&'a str>; 2],
}

pub struct Timeline<'a> {
    /// In order of time.
    pub spans: Vec<Span<'a>>,
}

/// Seconds since 1970 on the cube's clocks, for a date or a timestamp as PostgreSQL writes it.
fn seconds(text: &str) -> Option<i64> {
    let (date, rest) = NaiveDate::parse_and_remainder(text, "%Y-%m-%d").ok()?;
    let time =
        NaiveTime::parse_and_remainder(rest, " %H:%M:%S").map_or(NaiveTime::MIN, |(time, _)| time);
    (!text.ends_with("BC")).then(|| date.and_time(time).and_utc().timestamp())
}

fn range_text([start, end]: [Option<&str>; 2]) -> String {
    match (start, end) {
        (Some(start), Some(end)) => format!("{start} to {end}"),
        (Some(start), None) => format!("From {start}"),
        (None, Some(end)) => format!("Before {end}"),
        (None, None) => "Rows without a time".into(),
    }
}

impl Span<'_> {
    pub fn range_text(&self) -> String {
        range_text(self.bounds)
    }

    pub fn urgency(&self) -> usize {
        let rank = STATES.iter().position(|state| *state == self.state);
        rank.unwrap_or(0).min(3)
    }

    /// Not that of NULL times, nor one outside the years 1 to 9999. Those are only in the list.
    fn has_place(&self) -> bool {
        let mut bounds = self.bounds.iter().flatten().peekable();
        bounds.peek().is_some() && bounds.all(|bound| seconds(bound).is_some())
    }

    fn times(&self) -> [Option<i64>; 2] {
        self.bounds.map(|bound| bound.and_then(seconds))
    }
}

impl<'a> Timeline<'a> {
    pub fn new(segments: &'a [Segment], missing: &'a [MissingRange]) -> Self {
        let bounds =
            |range: &'a MissingRange| [range.range_start.as_deref(), range.range_end.as_deref()];
        let (unbuilt, late): (Vec<_>, Vec<_>) =
            missing.iter().partition(|range| range.cause == "not built");
        let late: std::collections::HashSet<_> = late.into_iter().map(bounds).collect();
        let built = segments.iter().map(|segment| {
            let bounds = [segment.range_start.as_deref(), segment.range_end.as_deref()];
            let state = match segment {
                _ if segment.state == "stale" => "stale",
                _ if late.contains(&bounds) || !(segment.complete || segment.sealed) => "behind",
                Segment { sealed: true, .. } => "sealed",
                _ => "ready",
            };
            Span {
                state,
                segment: Some(segment),
                bounds,
            }
        });
        let unbuilt = unbuilt.into_iter().map(|range| Span {
            state: "missing",
            segment: None,
            bounds: bounds(range),
        });
        let mut spans = built.chain(unbuilt).collect_vec();
        spans.sort_by_cached_key(Span::times);
        Self { spans }
    }

    /// The word for the whole cube.
    pub fn state(&self) -> &'static str {
        match self.spans.iter().min_by_key(|span| span.urgency()) {
            _ if self.spans.iter().all(|span| span.segment.is_none()) => "not built",
            Some(span) if span.state == "missing" => "partly built",
            Some(span) if span.urgency() < 3 => span.state,
            _ => "ready",
        }
    }

    pub fn legend(&self) -> Markup {
        let counts = self.spans.iter().map(|span| span.state).counts();
        html! {
            @for state in STATES.iter().rev() {
                @if let Some(&number) = counts.get(state) {
                    span.key data-state=(state) { (count(number as u64)) " " (state) }
                }
            }
        }
    }

    /// The first and the last time that is known.
    fn extent(&self) -> Option<(i64, i64)> {
        let extent = self.spans.iter().flat_map(Span::times).flatten().minmax();
        extent.into_option().filter(|(first, last)| first < last)
    }

    /// The spans as one bar. Those that need attention are on top, and all are outlined so that the thinnest shows.
    pub fn strip(&self, is_detailed: bool) -> Markup {
        let extent = self.extent();
        let (first, last) = extent.unwrap_or((0, 1));
        let share = |time: i64| 100.0 * (time - first) as f64 / (last - first) as f64;
        let placed = self
            .spans
            .iter()
            .filter(|span| extent.is_none() || span.has_place())
            .collect_vec();
        let is_wide = |span: &&Span| match span.times() {
            [Some(start), Some(end)] => share(end) - share(start) >= SEPARATE_SHARE,
            _ => true,
        };
        let is_separate = is_detailed && placed.iter().all(is_wide);
        let runs = placed
            .chunk_by(|a, b| !is_separate && a.state == b.state && a.bounds[1] == b.bounds[0]);
        html! {
            svg.strip.separate[is_separate] aria-hidden="true" {
                @for run in runs.sorted_by_key(|run| std::cmp::Reverse(run[0].urgency())) {
                    @let (head, tail) = (run[0], run[run.len() - 1]);
                    @let start = head.times()[0].filter(|_| extent.is_some()).map_or(0.0, share);
                    @let end = tail.times()[1].filter(|_| extent.is_some()).map_or(100.0, share);
                    rect data-state=(head.state) x=(format!("{start:.3}%")) width=(format!("{:.3}%", end - start)) height="100%" {
                        title {
                            (sentence(head.state))
                            @if extent.is_some() { ": " (range_text([head.bounds[0], tail.bounds[1]])) }
                            @if run.len() > 1 { ", " (counted(run.len() as u64, "segment")) }
                        }
                    }
                }
            }
        }
    }

    pub fn axis(&self) -> Markup {
        html! {
            @if let Some((first, last)) = self.extent() {
                svg.axis aria-hidden="true" {
                    @for (time, label) in ticks(first, last) {
                        @let share = 100.0 * (time - first) as f64 / (last - first) as f64;
                        @let anchor = match share { ..4.0 => "start", ..96.0 => "middle", _ => "end" };
                        svg x=(format!("{share:.3}%")) { line y2="5" {} text y="19" text-anchor=(anchor) { (label) } }
                    }
                }
            }
        }
    }
}

/// Round times from `first` to `last`, with their labels.
fn ticks(first: i64, last: i64) -> Vec<(i64, String)> {
    let clock = |time: i64| {
        DateTime::from_timestamp(time, 0)
            .unwrap_or_default()
            .naive_utc()
    };
    let labelled = |time: NaiveDateTime, form: &str| {
        (time.and_utc().timestamp(), time.format(form).to_string())
    };
    let is_enough = |step: i64| (last - first) / step < TICKS as i64;
    let steps = [HOUR, 3 * HOUR, 6 * HOUR, DAY, 2 * DAY, 7 * DAY];
    let mut ticks = if let Some(step) = steps.into_iter().find(|&step| is_enough(step)) {
        let times = (first.div_euclid(step)..=last.div_euclid(step)).map(|at| at * step);
        times
            .map(|time| {
                labelled(
                    clock(time),
                    if time % DAY == 0 { "%-d %b" } else { "%H:%M" },
                )
            })
            .collect_vec()
    } else {
        let mut steps = [1, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 6000].into_iter();
        let step = steps
            .find(|&months| is_enough(i64::from(months) * 30 * DAY))
            .unwrap_or(24_000);
        let [from, to] = [first, last]
            .map(|time| (clock(time).year() * 12 + clock(time).month0() as i32) / step);
        let starts = (from..=to)
            .map(|at| NaiveDate::from_ymd_opt(at * step / 12, (at * step % 12) as u32 + 1, 1));
        let form = if step < 12 { "%b %Y" } else { "%Y" };
        starts
            .flatten()
            .map(|date| labelled(date.and_time(NaiveTime::MIN), form))
            .collect_vec()
    };
    ticks.retain(|(time, _)| (first..=last).contains(time));
    ticks
}
