//! The functions of regular expressions.
//!
//! Of the matches that start first, PostgreSQL takes the longest (or the shortest, if the first
//! quantifier is lazy), where Rust's engine takes that of the first alternative. So one search finds
//! the start, a second the end, and a third splits that text among the groups.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Int32Array, StringViewArray};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::{Anchored, Input, MatchKind, meta};

use super::functions::typed;
use super::kernel::Kernel;
use super::plain::plain;
use super::regex_syntax::{Prefers, invalid, translate};
use super::rows::strict;
use super::term::Term;
use crate::limits::CACHED_REGEXES;
use crate::types::PgType::{self, Bool, Int4, Text};
use crate::types::{Result, unsupported};

/// Plans a function of a text and a regular expression, if `name` is one.
pub fn plan(name: &str, args: &[Term]) -> Result<Option<Term>> {
    let (kernel, count, optional, result) = match (name, args) {
        ("regexp_like", _) => (plain!("regexp_like", matches), 3, 1, Bool),
        ("regexp_count", _) => (plain!("regexp_count", count), 2, 0, Int4),
        ("regexp_replace", _) => (plain!("regexp_replace", replace), 4, 1, Text),
        ("regexp_substr", _) => (plain!("regexp_substr", |a, _| first(a, false)), 2, 0, Text),
        ("substring", [_, pattern]) if pattern.fits(Text) => {
            (plain!("substring", |a, _| first(a, true)), 2, 0, Text)
        }
        _ => return Ok(None),
    };
    let args = typed(name, args, &[Text; 4][..count], optional)?;
    Ok(Some(kernel.call(args, result)))
}

struct Regex {
    starts: meta::Regex,
    ends: DFA,
    ends_cache: Mutex<dfa::Cache>,
    is_shortest: bool,
    /// For a whole match, with the alternatives in order and, if there are any, in reverse.
    splits: Vec<meta::Regex>,
}

impl Regex {
    /// `flags` may have `i` and the letters of `others`.
    fn get(pattern: &str, flags: &str, others: &str) -> Result<Arc<Self>> {
        static COMPILED: LazyLock<Cache<(String, bool), Arc<Regex>>> =
            LazyLock::new(|| Cache::new(CACHED_REGEXES));
        if let Some(flag) = flags.chars().find(|&c| c != 'i' && !others.contains(c)) {
            return Err(unsupported(format!("the flag {flag} here")));
        }
        let key = (pattern.to_owned(), flags.contains('i'));
        COMPILED.get_or_insert_with(&key, || Self::compile(pattern, key.1).map(Arc::new))
    }

    fn compile(pattern: &str, ignores_case: bool) -> Result<Self> {
        let translated = translate(pattern, ignores_case)?;
        let starts = meta::Regex::new(&translated.pattern).map_err(invalid)?;
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .skip_cache_capacity_check(true);
        let ends = DFA::builder().configure(config).build(&translated.pattern);
        let ends = ends.map_err(invalid)?;
        let mut orders = vec![translated.pattern, translated.mirrored];
        orders.dedup();
        let split = |order: &String| meta::Regex::new(&format!("(?:{order})$")).map_err(invalid);
        Ok(Self {
            starts,
            ends_cache: Mutex::new(ends.create_cache()),
            ends,
            is_shortest: translated.prefers == Some(Prefers::Shortest),
            splits: orders.iter().map(split).collect::<Result<_>>()?,
        })
    }

    fn group_count(&self) -> usize {
        self.starts.captures_len() - 1
    }

    /// The matches, which do not overlap.
    fn find_all(&self, text: &str) -> impl Iterator<Item = Result<Range<usize>>> {
        let mut from = Some(0);
        std::iter::from_fn(move || {
            let start = self.starts.find(Input::new(text).range(from?..))?.start();
            let rest = Input::new(text).range(start..).anchored(Anchored::Yes);
            let rest = rest.earliest(self.is_shortest);
            let end = match self.ends.try_search_fwd(&mut self.ends_cache.lock(), &rest) {
                Ok(end) => end?.offset(),
                Err(error) => return Some(Err(invalid(error))),
            };
            from = match end == start {
                true => text[end..].chars().next().map(|c| end + c.len_utf8()),
                false => Some(end),
            };
            Some(Ok(start..end))
        })
    }

    /// What a group took of a match. Group 0 is the whole.
    fn group<'t>(
        &self,
        text: &'t str,
        found: Range<usize>,
        group: usize,
    ) -> Result<Option<&'t str>> {
        if group == 0 {
            return Ok(Some(&text[found]));
        }
        let whole = Input::new(&text[..found.end]).range(found.start..);
        let mut taken = self.splits.iter().map(|split| {
            let mut groups = split.create_captures();
            split.captures(whole.clone().anchored(Anchored::Yes), &mut groups);
            groups.is_match().then(|| groups.get_group(group))
        });
        match itertools::Itertools::all_equal_value(&mut taken) {
            Ok(Some(span)) => Ok(span.map(|span| &text[span.range()])),
            _ => Err(unsupported(
                "a match that its groups can share in several ways",
            )),
        }
    }
}

/// Collects `f` of each row's expression and text. The flags, if any, are the argument `flags_at`.
fn each_match<'a, T, A: FromIterator<Option<T>>>(
    args: &'a [ArrayRef],
    (flags_at, others): (usize, &str),
    f: impl Fn(&Regex, &'a str, usize) -> Result<T>,
) -> Result<A> {
    let mut last: Option<((&str, &str), Arc<Regex>)> = None;
    strict(args, |row| {
        let key = (text_at(args, 1, row), text_at(args, flags_at, row));
        let regex = match last.take() {
            Some((same, regex)) if same == key => regex,
            _ => Regex::get(key.0, key.1, others)?,
        };
        f(&last.insert((key, regex)).1, text_at(args, 0, row), row)
    })
}

fn text_at(args: &[ArrayRef], at: usize, row: usize) -> &str {
    args.get(at).map_or("", |a| a.as_string_view().value(row))
}

fn matches(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let found: BooleanArray = each_match(args, (2, ""), |regex, text, _| {
        Ok(regex.starts.is_match(text))
    })?;
    Ok(Arc::new(found))
}

fn count(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let counts: Int32Array = each_match(args, (2, ""), |regex, text, _| {
        regex.find_all(text).map(|found| found.map(|_| 1)).sum()
    })?;
    Ok(Arc::new(counts))
}

/// The first match or, with `by_group`, what its first group took if it has one.
fn first(args: &[ArrayRef], by_group: bool) -> Result<ArrayRef> {
    let found: Vec<Option<Option<&str>>> = each_match(args, (2, ""), |regex, text, _| {
        let group = usize::from(by_group && regex.group_count() > 0);
        let found = regex.find_all(text).next();
        found.map_or(Ok(None), |found| regex.group(text, found?, group))
    })?;
    let found = found.into_iter().map(Option::flatten);
    Ok(Arc::new(found.collect::<StringViewArray>()))
}

fn replace(args: &[ArrayRef], _: PgType) -> Result<ArrayRef> {
    let texts: StringViewArray = each_match(args, (3, "g"), |regex, text, row| {
        let is_global = text_at(args, 3, row).contains('g');
        let (mut out, mut copied) = (String::new(), 0);
        for found in regex
            .find_all(text)
            .take(if is_global { usize::MAX } else { 1 })
        {
            let found = found?;
            out += &text[std::mem::replace(&mut copied, found.end)..found.start];
            let mut chars = text_at(args, 2, row).chars().peekable();
            while let Some(next) = chars.next() {
                match chars.next_if(|c| next == '\\' && matches!(c, '1'..='9' | '&' | '\\')) {
                    None | Some('\\') => out.push(next),
                    Some(group) => {
                        let group = group.to_digit(10).unwrap_or(0) as usize;
                        out += regex.group(text, found.clone(), group)?.unwrap_or_default();
                    }
                }
            }
            super::lengthen::spend(&mut { crate::limits::MAX_PADDED_BYTES }, out.len())?;
        }
        Ok(out + &text[copied..])
    })?;
    Ok(Arc::new(texts))
}
