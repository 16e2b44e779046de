//! Writes values as JSON, as CSV and as plain text.

use datafusion::arrow::array::{ArrayRef, AsArray, ListArray, RecordBatch};
use datafusion::arrow::compute::cast;

use crate::types::{ColumnPrinter, Format, PgType, Result, ResultColumn, Tz};

/// The values of one column of a batch.
pub struct Cells {
    printer: ColumnPrinter,
    kind: Kind,
}

enum Kind {
    Number,
    Bool,
    Text,
    Array(ListArray, Box<Cells>),
}

pub fn is_number(pg_type: PgType) -> bool {
    use PgType::*;
    matches!(
        pg_type,
        Int2 | Int4 | Int8 | Oid | Float4 | Float8 | Numeric(..) | AnyNumeric
    )
}

impl Cells {
    pub fn of_batch(batch: &RecordBatch, columns: &[ResultColumn], zone: Tz) -> Result<Vec<Self>> {
        let arrays = batch.columns().iter().zip(columns);
        arrays
            .map(|(array, column)| Self::new(array, column.pg_type, zone))
            .collect()
    }

    fn new(array: &ArrayRef, pg_type: PgType, zone: Tz) -> Result<Self> {
        let kind = match pg_type {
            _ if is_number(pg_type) => Kind::Number,
            PgType::Bool => Kind::Bool,
            PgType::Array(of) => {
                let lists = cast(array, &pg_type.arrow())?.as_list::<i32>().clone();
                let elements = Self::new(lists.values(), of.pg_type(), zone)?;
                Kind::Array(lists, Box::new(elements))
            }
            _ => Kind::Text,
        };
        let printer = ColumnPrinter::of_type(array, pg_type, Format::Text, zone)?;
        Ok(Self { printer, kind })
    }

    /// PostgreSQL's text for a value, or None for NULL.
    pub fn text(&self, row: usize) -> Option<String> {
        (!self.printer.is_null(row)).then(|| {
            let mut text = Vec::new();
            self.printer.write(row, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        })
    }

    /// A number has all its digits. NaN and the infinities, which JSON lacks, are strings.
    pub fn write_json(&self, row: usize, out: &mut Vec<u8>) {
        if self.printer.is_null(row) {
            return out.extend_from_slice(b"null");
        }
        let start = out.len();
        match &self.kind {
            Kind::Number => {
                self.printer.write(row, out);
                if !out.last().is_some_and(u8::is_ascii_digit) {
                    out.insert(start, b'"');
                    out.push(b'"');
                }
            }
            Kind::Bool => {
                self.printer.write(row, out);
                let word = if out.pop() == Some(b't') {
                    "true"
                } else {
                    "false"
                };
                out.extend_from_slice(word.as_bytes());
            }
            Kind::Text => {
                out.push(b'"');
                self.printer.write(row, out);
                let is_special = |byte: &u8| matches!(byte, ..0x20 | b'"' | b'\\');
                if !out[start + 1..].iter().any(is_special) {
                    return out.push(b'"');
                }
                let text = out.split_off(start);
                write_json(&String::from_utf8_lossy(&text[1..]), out);
            }
            Kind::Array(lists, elements) => {
                let offsets = lists.value_offsets();
                write_list(offsets[row]..offsets[row + 1], out, |at, out| {
                    elements.write_json(at as usize, out);
                });
            }
        }
    }

    /// NULL is nothing, and empty text is `""`, as in `COPY`.
    pub fn write_csv(&self, row: usize, out: &mut Vec<u8>) {
        match self.kind {
            Kind::Number if !self.printer.is_null(row) => self.printer.write(row, out),
            _ => self
                .text(row)
                .into_iter()
                .for_each(|text| write_csv(&text, out)),
        }
    }
}

pub fn write_json(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    serde_json::to_writer(out, value).expect("it is plain data, and goes to memory");
}

/// Writes a JSON array.
pub fn write_list<T>(
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write: impl FnMut(T, &mut Vec<u8>),
) {
    out.push(b'[');
    write_separated(items, out, write);
    out.push(b']');
}

pub fn write_separated<T>(
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write: impl FnMut(T, &mut Vec<u8>),
) {
    for (at, item) in items.into_iter().enumerate() {
        if at > 0 {
            out.push(b',');
        }
        write(item, out);
    }
}

/// Text that a spreadsheet would run as a formula gets an apostrophe in front.
pub fn write_csv(text: &str, out: &mut Vec<u8>) {
    let is_negative = || {
        text.strip_prefix('-').is_some_and(|digits| {
            digits.starts_with(|first: char| first.is_ascii_digit()) && text.parse::<f64>().is_ok()
        })
    };
    let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || (text.trim_start().starts_with(signs) && !is_negative());
    // Some spreadsheets also cut cells at semicolons and tabs.
    if !is_formula && !text.is_empty() && !text.contains([',', ';', '\t', '"', '\r', '\n']) {
        return out.extend_from_slice(text.as_bytes());
    }
    out.extend_from_slice(if is_formula { b"\"'" } else { b"\"" });
    out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
    out.push(b'"');
}
