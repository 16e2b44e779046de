//! Builds an Arrow array from values in their text or binary form.

use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayData, ArrayRef, BinaryBuilder, BooleanBuilder, NullBufferBuilder, StringViewBuilder,
    make_array,
};
use datafusion::arrow::buffer::MutableBuffer;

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
