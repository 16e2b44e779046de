//! Writes `COPY`'s text and CSV formats.

use crate::storage::text::Dialect;

/// A value is written plainly, and again only if it needs escapes.
pub(super) struct Lines {
    pub dialect: Dialect,
    /// For each column.
    force_quote: Vec<bool>,
    /// The bytes that cannot stand plainly in a value.
    special: [bool; 256],
    plain: Vec<u8>,
}

impl Lines {
    pub fn new(dialect: Dialect, force_quote: Vec<bool>) -> Self {
        let mut special = [false; 256];
        let others: &[u8] = match dialect.csv {
            true => &[dialect.quote, b'\n', b'\r'],
            false => b"\\\x08\t\n\x0b\x0c\r",
        };
        for &byte in others.iter().chain([&dialect.delimiter]) {
            special[usize::from(byte)] = true;
        }
        Self {
            dialect,
            force_quote,
            special,
            plain: Vec::new(),
        }
    }

    /// `value` appends a column's text, or returns false for NULL.
    #[inline]
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        is_header: bool,
        value: impl Fn(usize, &mut Vec<u8>) -> bool,
    ) {
        for column in 0..self.force_quote.len() {
            if column > 0 {
                out.push(self.dialect.delimiter);
            }
            let start = out.len();
            if !value(column, out) {
                out.extend_from_slice(self.dialect.null.as_bytes());
            } else if !self.is_plain(&out[start..]) || (self.force_quote[column] && !is_header) {
                self.plain.clear();
                self.plain.extend(out.drain(start..));
                match self.dialect.csv {
                    true => self.quote(out),
                    false => self.escape(out),
                }
            }
        }
        out.push(b'\n');
    }

    /// In CSV, quotes also keep a value from reading as NULL or as the end of the data, and in a
    /// file its first character from reading as padding or a byte order mark.
    #[inline]
    fn is_plain(&self, text: &[u8]) -> bool {
        let Dialect {
            csv, null, is_file, ..
        } = &self.dialect;
        let is_marker = *csv
            && (text == null.as_bytes()
                || (self.force_quote.len() == 1 && text == b"\\.")
                || (*is_file
                    && (text.starts_with(b" ") || text.starts_with("\u{feff}".as_bytes()))));
        !text.iter().fold(is_marker, |found, &byte| {
            found | self.special[usize::from(byte)]
        })
    }

    fn quote(&self, out: &mut Vec<u8>) {
        let Dialect { quote, escape, .. } = self.dialect;
        out.push(quote);
        for &byte in &self.plain {
            if byte == quote || byte == escape {
                out.push(escape);
            }
            out.push(byte);
        }
        out.push(quote);
    }

    fn escape(&self, out: &mut Vec<u8>) {
        for &byte in &self.plain {
            match byte {
                0x08..=0x0d => out.extend([b'\\', b"btnvfr"[usize::from(byte - 0x08)]]),
                _ if self.special[usize::from(byte)] => out.extend([b'\\', byte]),
                _ => out.push(byte),
            }
        }
    }
}
