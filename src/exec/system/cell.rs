//! The text of a value in a system view's row.

use itertools::Itertools;

use crate::catalog::Oid;
use crate::types::array_text;

/// Microseconds since 1970, as a cell of type `timestamptz`.
pub fn instant(micros: i64) -> Option<String> {
    chrono::DateTime::from_timestamp_micros(micros).map(|at| at.to_rfc3339())
}

/// A cell that is an array of text.
pub fn array(elements: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    array_text(elements.into_iter().map(Some))
}

/// A value that has a text form, or is NULL.
pub trait Cell {
    fn text(&self) -> Option<String>;
}

macro_rules! displayed {
    ($($type:ty)*) => {$(
        impl Cell for $type {
            fn text(&self) -> Option<String> {
                Some(self.to_string())
            }
        }
    )*};
}

displayed!(str String bool char i16 i32 u32 u64 usize);

impl Cell for Oid {
    fn text(&self) -> Option<String> {
        self.0.text()
    }
}

impl Cell for Vec<i16> {
    fn text(&self) -> Option<String> {
        Some(format!("{{{}}}", self.iter().format(",")))
    }
}

impl<T: Cell + ?Sized> Cell for &T {
    fn text(&self) -> Option<String> {
        T::text(self)
    }
}

impl<T: Cell> Cell for Option<T> {
    fn text(&self) -> Option<String> {
        self.as_ref()?.text()
    }
}

/// Microseconds, as a cell of milliseconds.
pub fn milliseconds(micros: u64) -> String {
    format!("{:.3}", micros as f64 / 1000.0)
}
