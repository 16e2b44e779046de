//! Columns of small integers, and selections of rows.

use std::ops::Range;

/// The bits needed for the codes `0..count`.
pub fn bits_for(count: usize) -> u32 {
    usize::BITS - count.saturating_sub(1).leading_zeros()
}

/// Some rows of a column.
#[derive(Clone)]
pub enum Rows<'a> {
    Range(Range<usize>),
    Picked(&'a [u32]),
}

impl Rows<'_> {
    pub fn count(&self) -> usize {
        match self {
            Self::Range(range) => range.len(),
            Self::Picked(rows) => rows.len(),
        }
    }

    /// The rows at these places in the selection.
    pub fn slice(&self, places: Range<usize>) -> Self {
        match self {
            Self::Range(range) => Self::Range(range.start + places.start..range.start + places.end),
            Self::Picked(rows) => Self::Picked(&rows[places]),
        }
    }

    /// Calls `visit` with each item of `with` and the value of the matching row.
    #[inline(always)]
    pub fn zip<'v, T, W>(
        &self,
        values: &'v [T],
        with: impl IntoIterator<Item = W>,
        mut visit: impl FnMut(W, &'v T),
    ) {
        match self {
            Self::Range(range) => {
                for (item, value) in with.into_iter().zip(&values[range.clone()]) {
                    visit(item, value);
                }
            }
            Self::Picked(rows) => {
                for (item, &row) in with.into_iter().zip(*rows) {
                    visit(item, &values[row as usize]);
                }
            }
        }
    }
}

/// A column of codes, stored as narrowly as they fit.
#[derive(Debug)]
pub enum Codes {
    /// Every row has code 0.
    Zero,
    U8(Vec<u8>),
    U16(Vec<u16>),
    U32(Vec<u32>),
}

impl Codes {
    /// Stores `codes`, all of which are less than `count`.
    pub fn narrow(codes: impl Iterator<Item = u32>, count: usize) -> Self {
        match bits_for(count) {
            0 => Self::Zero,
            1..=8 => Self::U8(codes.map(|code| code as u8).collect()),
            9..=16 => Self::U16(codes.map(|code| code as u16).collect()),
            _ => Self::U32(codes.collect()),
        }
    }

    #[inline]
    pub fn get(&self, row: usize) -> u32 {
        match self {
            Self::Zero => 0,
            Self::U8(codes) => codes[row].into(),
            Self::U16(codes) => codes[row].into(),
            Self::U32(codes) => codes[row],
        }
    }

    /// Calls `visit` with each item of `with` and the code of the matching row.
    #[inline(always)]
    pub fn zip<W>(
        &self,
        rows: &Rows,
        with: impl IntoIterator<Item = W>,
        mut visit: impl FnMut(W, u32),
    ) {
        match self {
            Self::Zero => with
                .into_iter()
                .take(rows.count())
                .for_each(|item| visit(item, 0)),
            Self::U8(codes) => rows.zip(codes, with, |item, &code| visit(item, code.into())),
            Self::U16(codes) => rows.zip(codes, with, |item, &code| visit(item, code.into())),
            Self::U32(codes) => rows.zip(codes, with, |item, &code| visit(item, code)),
        }
    }

    /// The codes of `rows`, at full width.
    pub fn gather(&self, rows: &Rows) -> Vec<u32> {
        let mut codes = vec![0; rows.count()];
        self.zip(rows, &mut codes, |out, code| *out = code);
        codes
    }

    /// The codes of `rows`, at this width.
    pub fn take(&self, rows: &[u32]) -> Self {
        fn take<T: Copy>(codes: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| codes[row as usize]).collect()
        }
        match self {
            Self::Zero => Self::Zero,
            Self::U8(codes) => Self::U8(take(codes, rows)),
            Self::U16(codes) => Self::U16(take(codes, rows)),
            Self::U32(codes) => Self::U32(take(codes, rows)),
        }
    }

    /// The first row with at least `code`, or the end, among rows whose codes ascend.
    #[inline]
    pub fn seek(&self, rows: Range<usize>, code: u32) -> usize {
        fn seek<T: Copy + Into<u32>>(codes: &[T], code: u32) -> usize {
            match codes {
                [first, ..] if code <= (*first).into() => 0,
                [.., last] if (*last).into() < code => codes.len(),
                _ => codes.partition_point(|&other| other.into() < code),
            }
        }
        rows.start
            + match self {
                Self::Zero if code == 0 => 0,
                Self::Zero => rows.len(),
                Self::U8(codes) => seek(&codes[rows], code),
                Self::U16(codes) => seek(&codes[rows], code),
                Self::U32(codes) => seek(&codes[rows], code),
            }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Zero => 0,
            Self::U8(codes) => codes.len(),
            Self::U16(codes) => codes.len() * 2,
            Self::U32(codes) => codes.len() * 4,
        }
    }
}
