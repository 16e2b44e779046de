//! Builds an Arrow array from values in their text or binary form.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayData, ArrayRef, BinaryBuilder, BooleanBuilder, NullBufferBuilder, StringViewBuilder,
    make_array,
};
use datafusion::arrow::buffer::MutableBuffer;

use datafusion::arrow::datatypes::{ArrowNativeType, i256};

use super::plain::{self, POWERS_OF_TEN};
use super::value::Value;
use crate::types::{PgType, Result, Tz};

/// Collects the values of one column. A value that is refused adds no row.
pub struct ColumnParser {
    pg_type: PgType,
    zone: Tz,
    builder: Builder,
}

enum Builder {
    Bool(BooleanBuilder),
    Text(StringViewBuilder),
    Bytea(BinaryBuilder),
    /// Any type whose values all take `width` bytes.
    Fixed {
        width: usize,
        values: MutableBuffer,
        nulls: NullBufferBuilder,
    },
}

impl ColumnParser {
    /// An empty column. `zone` applies to times that name none.
    pub fn new(pg_type: PgType, zone: Tz) -> Self {
        let builder = match (pg_type, pg_type.arrow().primitive_width()) {
            (_, Some(width)) => Builder::Fixed {
                width,
                values: MutableBuffer::new(0),
                nulls: NullBufferBuilder::new(0),
            },
            (PgType::Bool, _) => Builder::Bool(BooleanBuilder::new()),
            (PgType::Bytea, _) => Builder::Bytea(BinaryBuilder::new()),
            _ => Builder::Text(StringViewBuilder::new()),
        };
        Self {
            pg_type,
            zone,
            builder,
        }
    }

    pub fn push_text(&mut self, text: &str) -> Result<()> {
        self.push(Value::from_text(text, self.pg_type, self.zone)?);
        Ok(())
    }

    /// Adds values and NULLs, until one is not spelled in the plainest way for its type. That one is
    /// returned instead. Unless `has_points`, no number with a point is plain.
    pub fn push_plain<'a>(
        &mut self,
        texts: &mut impl Iterator<Item = Option<&'a str>>,
        has_points: bool,
    ) -> Option<&'a str> {
        let (values, nulls) = match &mut self.builder {
            Builder::Fixed { values, nulls, .. } => (values, nulls),
            Builder::Text(builder) => return push_strings(builder, self.pg_type, texts),
            Builder::Bool(builder) => {
                return texts.find_map(|text| {
                    builder.append_option(match text {
                        None => None,
                        Some("t" | "true" | "1") => Some(true),
                        Some("f" | "false" | "0") => Some(false),
                        other => return other,
                    });
                    None
                });
            }
            Builder::Bytea(builder) => {
                return texts.find_map(|text| {
                    text.or_else(|| {
                        builder.append_null();
                        None
                    })
                });
            }
        };
        let (to, zone) = ((values, nulls), self.zone);
        match self.pg_type {
            PgType::Int2 => push_fixed(to, texts, |text| plain::integer::<i16>(text.as_bytes())),
            PgType::Int4 => push_fixed(to, texts, |text| plain::integer::<i32>(text.as_bytes())),
            PgType::Int8 => push_fixed(to, texts, |text| plain::integer::<i64>(text.as_bytes())),
            PgType::Float4 => push_fixed(to, texts, |text| plain::float::<f32>(text, has_points)),
            PgType::Float8 => push_fixed(to, texts, |text| plain::float::<f64>(text, has_points)),
            PgType::Numeric(precision, scale) => push_fixed(to, texts, |text| {
                plain::numeric(text.as_bytes(), has_points, precision, scale)
            }),
            PgType::AnyNumeric => push_fixed(to, texts, |text| {
                let (digits, scale) = plain::decimal(text.as_bytes(), has_points)?;
                Some(i256::from(digits).wrapping_mul(i256::from_i128(POWERS_OF_TEN[38 - scale])))
            }),
            PgType::Date => push_fixed(to, texts, |text| plain::date(text.as_bytes())),
            PgType::Timestamp => push_fixed(to, texts, |text| plain::timestamp(text.as_bytes())),
            PgType::Timestamptz => {
                push_fixed(to, texts, |text| plain::timestamptz(text.as_bytes(), zone))
            }
            _ => texts.find_map(|text| {
                text.or_else(|| {
                    self.push_null();
                    None
                })
            }),
        }
    }

    pub fn push_binary(&mut self, bytes: &[u8]) -> Result<()> {
        self.push(Value::from_binary(bytes, self.pg_type)?);
        Ok(())
    }

    pub fn push_null(&mut self) {
        match &mut self.builder {
            Builder::Bool(builder) => builder.append_null(),
            Builder::Text(builder) => builder.append_null(),
            Builder::Bytea(builder) => builder.append_null(),
            Builder::Fixed {
                width,
                values,
                nulls,
            } => {
                values.extend_zeros(*width);
                nulls.append_null();
            }
        }
    }

    /// Takes the rows so far as an array of [`PgType::arrow`], and leaves the column empty.
    pub fn finish(&mut self) -> ArrayRef {
        match &mut self.builder {
            Builder::Bool(builder) => Arc::new(builder.finish()),
            Builder::Text(builder) => Arc::new(builder.finish()),
            Builder::Bytea(builder) => Arc::new(builder.finish()),
            Builder::Fixed { values, nulls, .. } => {
                let data = ArrayData::builder(self.pg_type.arrow())
                    .len(nulls.len())
                    .nulls(nulls.finish())
                    .add_buffer(std::mem::take(values).into())
                    .align_buffers(true)
                    .build();
                make_array(data.expect("each row added one value of the type's width"))
            }
        }
    }

    #[inline]
    fn push(&mut self, value: Value) {
        match (&mut self.builder, value) {
            (Builder::Bool(builder), Value::Bool(value)) => builder.append_value(value),
            (Builder::Text(builder), Value::Text(value)) => builder.append_value(value),
            (Builder::Bytea(builder), Value::Bytea(value)) => builder.append_value(value),
            (Builder::Fixed { values, nulls, .. }, value) => {
                nulls.append_non_null();
                match value {
                    Value::Int2(value) => values.push(value),
                    Value::Int4(value) | Value::Date(value) => values.push(value),
                    Value::Int8(value)
                    | Value::Time(value)
                    | Value::Timestamp(value)
                    | Value::Timestamptz(value) => values.push(value),
                    Value::Float4(value) => values.push(value),
                    Value::Float8(value) => values.push(value),
                    Value::Numeric(value, ..) => values.push(value),
                    Value::AnyNumeric(value) => values.push(value),
                    Value::Interval(value) => values.push(value),
                    Value::Bool(_) | Value::Text(_) | Value::Bytea(_) => {
                        unreachable!("these types have builders of their own")
                    }
                }
            }
            _ => unreachable!("the builder and the value come from one type"),
        }
    }
}

#[inline]
fn push_fixed<'a, T: ArrowNativeType>(
    (values, nulls): (&mut MutableBuffer, &mut NullBufferBuilder),
    texts: impl Iterator<Item = Option<&'a str>>,
    read: impl Fn(&str) -> Option<T>,
) -> Option<&'a str> {
    for text in texts {
        match text.map(&read) {
            Some(None) => return text,
            value => values.push(value.flatten().unwrap_or_default()),
        }
        nulls.append(text.is_some());
    }
    None
}

fn push_strings<'a>(
    builder: &mut StringViewBuilder,
    pg_type: PgType,
    texts: impl Iterator<Item = Option<&'a str>>,
) -> Option<&'a str> {
    let (most_bytes, width) = match pg_type {
        PgType::Text | PgType::Varchar(None) | PgType::Bpchar(None) => (Some(usize::MAX), 0),
        PgType::Varchar(Some(length)) => (Some(length as usize), 0),
        PgType::Bpchar(Some(length)) => (Some(length as usize), length as usize),
        _ => (None, 0),
    };
    let mut padded = String::new();
    for text in texts {
        match text {
            None => builder.append_null(),
            Some(text) if Some(text.len()) > most_bytes || text.as_bytes().contains(&0) => {
                return Some(text);
            }
            Some(text) if width > 0 => {
                text.clone_into(&mut padded);
                padded.extend(std::iter::repeat_n(' ', width - text.chars().count()));
                builder.append_value(&padded);
            }
            Some(text) => builder.append_value(text),
        }
    }
    None
}
