//! Writes arrays, vectors and the pairs of `_pg_expandarray`.

use datafusion::arrow::array::{ArrayRef, AsArray};

use super::column::{ColumnPrinter, Writer};
use crate::types::{Format, PgType, Result, Tz};

pub fn array(
    array: &ArrayRef,
    pg_type: PgType,
    element: PgType,
    format: Format,
    zone: Tz,
) -> Result<Writer> {
    let offsets = array.as_list::<i32>().offsets().clone();
    let elements = ColumnPrinter::of_type(array.as_list::<i32>().values(), element, format, zone)?;
    let range = move |row: usize| offsets[row] as usize..offsets[row + 1] as usize;
    if format == Format::Binary {
        let oid = element.oid() as i32;
        return Ok(Box::new(move |row, out| {
            let has_nulls = range(row).any(|at| elements.is_null(at)).into();
            let header = [
                1,
                has_nulls,
                oid,
                range(row).len() as i32,
                pg_type.lower_bound(),
            ];
            let header = match (range(row).len(), pg_type) {
                (0, PgType::Array(_)) => &[0, 0, oid][..],
                _ => &header,
            };
            out.extend(header.iter().flat_map(|value| value.to_be_bytes()));
            range(row).for_each(|at| elements.write_sized(at, out));
        }));
    }
    let (open, between, close): (&[u8], _, &[u8]) = match pg_type {
        PgType::Vector(_) => (b"", b' ', b""),
        _ => (b"{", b',', b"}"),
    };
    Ok(Box::new(move |row, out| {
        out.extend(open);
        for (index, at) in range(row).enumerate() {
            out.extend((index > 0).then_some(between));
            match elements.is_null(at) {
                true => out.extend(b"NULL"),
                false => quoted(&elements, at, b"{}", out),
            }
        }
        out.extend(close);
    }))
}

pub fn indexed(array: &ArrayRef, element: PgType, format: Format, zone: Tz) -> Result<Writer> {
    let field = |at, pg_type| {
        ColumnPrinter::of_type(array.as_struct().column(at), pg_type, format, zone)
            .map(|printer| (printer, pg_type.oid()))
    };
    let fields = [field(0, element)?, field(1, PgType::Int4)?];
    Ok(Box::new(move |row, out| {
        if format == Format::Binary {
            out.extend(2i32.to_be_bytes());
            for (printer, oid) in &fields {
                out.extend(oid.to_be_bytes());
                printer.write_sized(row, out);
            }
            return;
        }
        for ((printer, _), before) in fields.iter().zip(b"(,") {
            out.push(*before);
            if !printer.is_null(row) {
                quoted(printer, row, b"()", out);
            }
        }
        out.push(b')');
    }))
}

/// Writes a member of a value that stands between `brackets`, in quotes if it needs them.
fn quoted(printer: &ColumnPrinter, row: usize, brackets: &[u8; 2], out: &mut Vec<u8>) {
    let (start, is_array) = (out.len(), brackets == b"{}");
    printer.write(row, out);
    let text = &out[start..];
    let is_special = |byte| brackets.contains(byte) || b"\",\\ \t\n\r\x0b\x0c".contains(byte);
    if text.is_empty()
        || text.iter().any(is_special)
        || (is_array && text.eq_ignore_ascii_case(b"null"))
    {
        let text = out.split_off(start);
        out.push(b'"');
        for byte in text {
            out.extend(
                b"\"\\"
                    .contains(&byte)
                    .then_some(if is_array { b'\\' } else { byte }),
            );
            out.push(byte);
        }
        out.push(b'"');
    }
}

/// The text form of an array with these elements.
pub fn array_text(elements: impl IntoIterator<Item = Option<impl AsRef<str>>>) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let quoted = elements.into_iter().map(|element| {
        element.map_or_else(
            || "NULL".into(),
            |own| format!("\"{}\"", escaped(own.as_ref())),
        )
    });
    format!("{{{}}}", itertools::join(quoted, ","))
}
