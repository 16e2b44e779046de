//! Writes the rows of `COPY ... TO`, one at a time, in any format that has rows.

use std::sync::Arc;

use super::copy_binary::HEADER;
use super::copy_lines::Lines;
use super::copy_options::{CopyFormat, CopyOptions};
use crate::types::{ColumnPrinter, Format, Formats, PgType, Result, ResultColumn, write_cells};

pub struct RowWriter {
    columns: Arc<[ResultColumn]>,
    form: Form,
}

enum Form {
    Lines(Box<Lines>),
    Binary,
    /// Each column's key as it is written, and room for a value's text.
    Json(Vec<Vec<u8>>, Vec<u8>),
}

impl RowWriter {
    pub(super) fn new(options: &CopyOptions, columns: Arc<[ResultColumn]>) -> Result<Self> {
        let dialect = options.dialect()?;
        let key = |column: &ResultColumn| {
            let mut key = Vec::new();
            write_string(column.name.as_bytes(), &mut key);
            key
        };
        let form = match options.format {
            CopyFormat::Binary => Form::Binary,
            CopyFormat::Json => Form::Json(columns.iter().map(key).collect(), Vec::new()),
            _ => Form::Lines(Box::new(Lines::new(dialect, options.force_quote.clone()))),
        };
        Ok(Self { columns, form })
    }

    pub fn is_binary(&self) -> bool {
        matches!(self.form, Form::Binary)
    }

    /// The formats of the printers that [`Self::write`] takes.
    pub fn formats(&self) -> Formats {
        Formats(vec![if self.is_binary() {
            Format::Binary
        } else {
            Format::Text
        }])
    }

    /// What comes before the rows.
    pub fn header(&mut self) -> Vec<u8> {
        let (mut out, no_extension) = (Vec::new(), 0_u32.to_be_bytes());
        match &mut self.form {
            Form::Binary => out = [HEADER, &no_extension].concat(),
            Form::Lines(lines) if lines.dialect.header => {
                lines.write(&mut out, true, |column, out| {
                    out.extend_from_slice(self.columns[column].name.as_bytes());
                    true
                })
            }
            _ => {}
        }
        out
    }

    /// What comes after the rows.
    pub fn trailer(&self) -> &'static [u8] {
        if self.is_binary() { &[0xff, 0xff] } else { &[] }
    }

    #[inline]
    pub fn write(&mut self, printers: &[ColumnPrinter], row: usize, out: &mut Vec<u8>) {
        match &mut self.form {
            Form::Binary => write_cells(printers, row, out),
            Form::Lines(lines) => lines.write(out, false, |column, out| {
                let has_value = !printers[column].is_null(row);
                if has_value {
                    printers[column].write(row, out);
                }
                has_value
            }),
            Form::Json(keys, text) => {
                out.push(b'{');
                for (at, printer) in printers.iter().enumerate() {
                    out.extend((at > 0).then_some(b','));
                    out.extend(keys[at].iter().chain(b":"));
                    if printer.is_null(row) {
                        out.extend(b"null");
                    } else {
                        text.clear();
                        printer.write(row, text);
                        write_json(text, self.columns[at].pg_type, out);
                    }
                }
                out.extend(b"}\n");
            }
        }
    }
}

/// Appends a value as JSON. As in PostgreSQL, a number that is not finite is a string.
fn write_json(text: &[u8], pg_type: PgType, out: &mut Vec<u8>) {
    use PgType::{AnyNumeric, Bool, Float4, Float8, Int2, Int4, Int8, Json, Numeric};
    match pg_type {
        Bool => out.extend(if text == b"t" { "true" } else { "false" }.bytes()),
        Int2 | Int4 | Int8 | Float4 | Float8 | Numeric(..) | AnyNumeric
            if text.last().is_some_and(u8::is_ascii_digit) =>
        {
            out.extend(text);
        }
        // A line break in JSON is never inside a string.
        Json => out.extend(
            text.iter()
                .map(|byte| if b"\r\n".contains(byte) { b' ' } else { *byte }),
        ),
        _ => write_string(text, out),
    }
}

fn write_string(text: &[u8], out: &mut Vec<u8>) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text))
        .expect("a string can be written to memory");
}
