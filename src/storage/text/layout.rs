//! Works out from a CSV file's first rows where its table starts and how it is delimited.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;

use super::cells::{Cells, Fault, Form, not_utf8};
use super::chunk::{Chunk, line_break};
use super::dialect::{Dialect, bad_format};
use super::kind::is_typed;
use super::lines::Lines;
use super::names::bare;
use super::options::Options;
use super::records::Records;
use crate::limits::SAMPLE_ROWS;
use crate::types::utf8;

const DELIMITERS: [u8; 4] = *b",;\t|";

pub(super) struct Layout {
    /// It names no fields yet.
    pub lines: Lines,
    pub header: Option<Vec<String>>,
    /// Where the header starts, and where the rows do.
    pub header_start: usize,
    pub start: usize,
    /// Whether there was anything but blank rows above the header.
    pub has_title: bool,
    /// Whether the header has a number or a date wherever the next row has one, and has some.
    pub header_is_like_data: bool,
}

/// A row that is not blank.
struct Row {
    start: usize,
    end: usize,
    fields: Vec<String>,
    /// Whether a space follows each delimiter, in front of any value that is not quoted.
    is_spaced: bool,
}

impl Row {
    fn filled(&self) -> usize {
        self.fields
            .iter()
            .filter(|field| !field.trim().is_empty())
            .count()
    }
}

/// The first rows, as one delimiter splits them.
struct Sample {
    dialect: Dialect,
    rows: Vec<Row>,
    fault: Option<Fault>,
    /// The commonest number of fields.
    width: usize,
    /// The first row that names most columns, and how many it names.
    named: Option<(usize, usize)>,
}

impl Layout {
    /// `names` are those of the columns to fill, if they are known.
    pub fn of(head: &Chunk, options: &Options, names: &[&str]) -> Result<Self, Fault> {
        let text = match str::from_utf8(&head.bytes) {
            Ok(text) => text,
            Err(error) => {
                let valid = error.valid_up_to();
                if error.error_len().is_some() || head.is_last {
                    return Err(Fault::at(valid, not_utf8(head.bytes[valid])));
                }
                utf8(&head.bytes[..valid]).unwrap_or_default()
            }
        };
        let (stated, skipped) = sep_line(text.as_bytes()).unzip();
        let skipped = skipped.unwrap_or(0);
        let mut delimiters = options
            .delimiter
            .or(stated)
            .map_or(DELIMITERS.to_vec(), |one| vec![one]);
        if delimiters.len() > 1 {
            delimiters.retain(|one| *one == b',' || options.dialect(*one).check().is_ok());
        }
        let samples = delimiters.iter().map(|delimiter| {
            let mut sample =
                Sample::take(options.dialect(*delimiter), &text[skipped..], head.is_last);
            sample.find_names(names, options.header);
            sample
        });
        let placed = |fault: Fault| Fault {
            offset: skipped + fault.offset,
            ..fault
        };
        let sample = best(samples.collect(), names.len()).map_err(placed)?;
        sample.layout(options, skipped).map_err(placed)
    }
}

/// The delimiter that a first line such as `sep=;` states, and the length of that line.
fn sep_line(data: &[u8]) -> Option<(u8, usize)> {
    let (delimiter, rest) = match data {
        [b'"', b's', b'e', b'p', b'=', delimiter, b'"', rest @ ..]
        | [b's', b'e', b'p', b'=', delimiter, rest @ ..] => (*delimiter, rest),
        _ => return None,
    };
    let ending = line_break(rest).len();
    (ending > 0 && !b"\r\n\"".contains(&delimiter))
        .then_some((delimiter, data.len() - rest.len() + ending))
}

/// The sample whose delimiter is the file's.
fn best(mut samples: Vec<Sample>, columns: usize) -> Result<Sample, Fault> {
    let rank = |sample: &Sample| {
        let (width, named) = match sample.named {
            Some((row, named)) => (sample.rows[row].fields.len(), named),
            None => (sample.width, 0),
        };
        let agreeing = sample
            .rows
            .iter()
            .filter(|row| row.fields.len() == width)
            .count();
        let splits = named > 0 || (width > 1 && columns != 1);
        (
            named,
            splits && width == columns,
            if splits { agreeing } else { 0 },
        )
    };
    samples.sort_by_key(|sample| Reverse(rank(sample)));
    let is_rival = |other: &&Sample| match (rank(&samples[0]), rank(other)) {
        // One finds names, and the other has the table's width in as many rows.
        ((1.., false, agreeing), (_, true, as_many)) => as_many >= agreeing,
        (first, second) => first == second && matches!(first, (0, _, 1..)),
    };
    if let (first, Some(second)) = (&samples[0], samples[1..].iter().find(is_rival)) {
        let [first, second] = [first, second].map(|sample| char::from(sample.dialect.delimiter));
        let error = bad_format(format!("the delimiter could be {first:?} or {second:?}"));
        return Err(Fault::at(0, error.hint("Set the option delimiter.")));
    }
    Ok(samples.swap_remove(0))
}

impl Sample {
    fn take(dialect: Dialect, text: &str, is_whole: bool) -> Self {
        let (mut rows, mut fault) = (Vec::new(), None);
        let mut records = Records::new(&dialect, text.as_bytes(), false);
        while rows.len() < SAMPLE_ROWS && records.at < text.len() {
            let (start, mut cells) = (records.at, Cells::new(text, 0));
            match records.next(&mut cells) {
                Ok(_) if records.at == text.len() && !is_whole => break,
                Ok(_) => {}
                Err(error) => {
                    fault = Some(Fault::at(start, error));
                    break;
                }
            }
            let unquoted = cells.spans[1..]
                .iter()
                .filter(|span| span.form != Form::Quoted);
            let mut unquoted = unquoted
                .map(|span| cells.text(*span))
                .filter(|text| !text.is_empty())
                .peekable();
            let row = Row {
                start,
                end: records.at,
                fields: cells
                    .spans
                    .iter()
                    .map(|span| cells.text(*span).to_owned())
                    .collect(),
                is_spaced: unquoted.peek().is_some() && unquoted.all(|text| text.starts_with(' ')),
            };
            rows.extend(Some(row).filter(|row| row.filled() > 0));
        }
        let widths = rows.iter().counts_by(|row| row.fields.len());
        let commonest = widths
            .into_iter()
            .max_by_key(|&(width, count)| (count, width));
        Self {
            width: commonest.map_or(0, |(width, _)| width),
            dialect,
            rows,
            fault,
            named: None,
        }
    }

    /// Only a row with more values than any above it can be the header. Otherwise those are data.
    fn find_names(&mut self, names: &[&str], header: Option<bool>) {
        let names: HashSet<_> = names.iter().map(|name| bare(name)).collect();
        let least = match header {
            Some(false) => return,
            Some(true) => 1,
            None => names.len() / 2 + 1,
        };
        let mut most_above = 0;
        for (at, row) in self.rows.iter().enumerate() {
            let fields = row.fields.iter().map(|field| bare(field));
            let named = fields
                .filter(|field| names.contains(field))
                .unique()
                .count();
            // Further down, one value that happens to be a column's name is not enough.
            let is_enough =
                at == 0 || (row.filled() > most_above && 2 * named > names.len().min(row.filled()));
            let is_value = |field: &String| is_typed(field) && !names.contains(&bare(field));
            let is_data = header.is_none() && at == 0 && row.fields.iter().any(is_value);
            if is_enough
                && !is_data
                && named >= least
                && self.named.is_none_or(|(_, most)| named > most)
            {
                self.named = Some((at, named));
            }
            most_above = most_above.max(row.filled());
        }
    }

    /// The first row that has about as many values as a row of the table. Titles have fewer.
    fn first_full_row(&self) -> usize {
        let usual = self
            .rows
            .iter()
            .filter(|row| row.fields.len() == self.width);
        let most = usual.map(Row::filled).max().unwrap_or(0);
        let is_title = |row: &Row| {
            let filled = row.filled() + usize::from(row.fields[0].trim().is_empty());
            filled < most && (filled <= 2 || 2 * filled <= most)
        };
        let first = self.rows.iter().position(|row| !is_title(row));
        let has_typed = |row: &Row| row.fields.iter().any(|field| is_typed(field));
        // Among rows of text alone, one of several values may as well be a header that is too short.
        let is_plain = |&at: &usize| {
            self.rows[..at].iter().all(|title| title.filled() == 1)
                || self.rows[at..].iter().any(has_typed)
        };
        first
            .filter(|&at| !has_typed(&self.rows[at]))
            .filter(is_plain)
            .unwrap_or(0)
    }

    fn layout(mut self, options: &Options, skipped: usize) -> Result<Layout, Fault> {
        self.dialect.check().map_err(|error| Fault::at(0, error))?;
        let header = match (self.named, options.header) {
            (Some((row, _)), _) => Some(row),
            (None, Some(true)) if options.skip.is_some() => Some(0),
            (None, Some(true)) => Some(self.first_full_row()),
            (None, _) => None,
        };
        let table = &self.rows[header.unwrap_or(0)..];
        if let (Some(_), [], Some(fault)) = (header, table, self.fault.take()) {
            return Err(fault);
        }
        let header_row = header.and(table.first());
        let typed = |row: &Row| row.fields.iter().map(|field| is_typed(field)).collect_vec();
        Ok(Layout {
            header: header_row.map(|row| {
                let last = row.fields.iter().rposition(|name| !name.trim().is_empty());
                let width = self.width.max(last.map_or(0, |last| last + 1));
                row.fields.iter().take(width).cloned().collect()
            }),
            header_start: skipped + header_row.map_or(0, |row| row.start),
            start: skipped + header_row.map_or(0, |row| row.end),
            has_title: header > Some(0),
            header_is_like_data: header_row.is_some_and(|row| {
                typed(row).contains(&true)
                    && table.get(1).is_none_or(|next| typed(next) == typed(row))
            }),
            lines: Lines {
                fields: Vec::new(),
                most_fields: self.width.max(header_row.map_or(0, |row| row.fields.len())),
                line_break: None,
                skips_blank_rows: !options.keeps_blank_rows,
                trims: options
                    .trim
                    .unwrap_or(table.len() > 1 && table.iter().all(|row| row.is_spaced)),
                has_footer: options.footer,
                dialect: self.dialect,
            },
        })
    }
}
