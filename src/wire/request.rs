//! Decodes what a client sends after login, borrowing from the message.
//!
//! `pgwire`'s decoders replace invalid UTF-8 and accept cut-off strings, so these are ours.

use crate::types::{Error, Format, Formats, Result, SqlState, utf8};

/// The unread part of a message.
pub struct Body<'a>(pub &'a [u8]);

/// What a Describe or Close message names.
pub enum Target<'a> {
    Statement(&'a str),
    Portal(&'a str),
}

impl<'a> Body<'a> {
    pub fn string(&mut self) -> Result<&'a str> {
        let length = memchr::memchr(0, self.0).ok_or_else(malformed)?;
        utf8(&self.take(length + 1)?[..length])
    }

    pub fn int32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    /// A value with its length; `None` for NULL.
    pub fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match self.int32()? {
            -1 => Ok(None),
            length => self.take(length as usize).map(Some),
        }
    }

    /// A count, then that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..u16::from_be_bytes(self.array()?))
            .map(|_| item(self))
            .collect()
    }

    pub fn formats(&mut self) -> Result<Formats> {
        let formats =
            self.list(|body| match i16::from_be_bytes(body.array()?) {
                0 => Ok(Format::Text),
                1 => Ok(Format::Binary),
                code => Err(SqlState::INVALID_PARAMETER_VALUE
                    .error(format!("unsupported format code: {code}"))),
            });
        formats.map(Formats)
    }

    pub fn target(&mut self) -> Result<Target<'a>> {
        match self.array()? {
            [b'S'] => self.string().map(Target::Statement),
            [b'P'] => self.string().map(Target::Portal),
            _ => Err(malformed()),
        }
    }

    /// Checks that nothing is left.
    pub fn end(self) -> Result<()> {
        if self.0.is_empty() {
            Ok(())
        } else {
            Err(malformed())
        }
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| malformed())
    }
}

/// Checks that formats suit `count` values, which the error calls `what`.
pub fn check_formats(Formats(formats): &Formats, count: usize, what: &str) -> Result<()> {
    match formats.len() {
        given if given <= 1 || given == count => Ok(()),
        given => Err(SqlState::PROTOCOL_VIOLATION.error(format!(
            "bind message has {given} formats for {count} {what}"
        ))),
    }
}

#[cold]
fn malformed() -> Error {
    SqlState::PROTOCOL_VIOLATION.error("invalid message format")
}
