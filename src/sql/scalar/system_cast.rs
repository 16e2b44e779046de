//! Casts to and from the types that catalogs use: `oid`, `regclass`, `name`, arrays and their kin.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array, ListArray, StringViewArray};
use datafusion::arrow::datatypes::{Field, Int64Type};
use serde::{Deserialize, Serialize};

use super::coerce::{is_integer, is_text};
use super::inquiry::Inquiry;
use super::kernel::{Kernel, portable};
use super::order_key::UNPAD;
use super::plain::{Plain, plain};
use super::rows::{strict, unary};
use super::term::Term;
use super::text::first_chars;
use crate::types::PgType::{
    self, Array as List, Bpchar, Char, Int8, Json, Name, Oid, Text, Varchar, Vector,
};
use crate::types::{ColumnPrinter, Format, Reg, Result, Tz, oid, parse_column};

const NUMBER: Plain = plain!("oid", |args, _| {
    let held = args[0].as_string_view();
    let oids: Int64Array = strict(args, |row| Ok(i64::from(Reg::parts(held.value(row)).0)))?;
    Ok(Arc::new(oids))
});

/// Whether there is a cast between two types of different families, one of them a catalog's.
pub fn castable(from: PgType, to: PgType) -> bool {
    use super::coerce::is_oid;
    match (from.element(), to.element()) {
        (Some(from), Some(to)) => super::cast::castable(from, to),
        _ => (is_oid(from) && is_integer(to)) || (is_integer(from) && is_oid(to)),
    }
}

impl Term {
    /// One step of a cast that is known to exist, unless both types are ordinary ones.
    pub(super) fn system_step(
        self,
        to: PgType,
        zone: Tz,
        explicit: bool,
    ) -> Result<Result<Self, Self>> {
        let from = self.type_or_text();
        let label = |term: Self, pg_type| Self::new(term.expr, pg_type);
        let respell = |term: Self| term.respelled(to, zone, explicit);
        let same_values = |a: PgType, b: PgType| {
            a == b
                || (is_text(a)
                    && !matches!(a, Bpchar(_))
                    && matches!(b, Text | Name | Varchar(None)))
        };
        Ok(Ok(match (from, to) {
            (_, Bpchar(None)) if is_text(from) => label(self, to),
            (Bpchar(_), _) => UNPAD.call(vec![self], Text),
            (List(a), List(_)) if a.pg_type() == Bpchar(None) => {
                UNPAD.call(vec![self], Text.array()?)
            }
            (Name | Char | Json | PgType::Void, _) => label(self, Text),
            (Vector(a) | List(a), Vector(b) | List(b)) if same_values(a.pg_type(), b.pg_type()) => {
                label(self, to)
            }
            (Vector(_) | List(_), Vector(_) | List(_)) => respell(self),
            (Vector(_) | List(_) | PgType::Indexed(_) | PgType::Reg(_), _) if is_text(to) => {
                self.printed(zone)
            }
            (PgType::Reg(_), _) => NUMBER.call(vec![self], Oid),
            (Oid, PgType::Reg(kind)) => Inquiry::Name(kind).call(vec![self], to),
            (Oid, _) => label(self, Int8),
            (_, PgType::Reg(kind)) if is_text(from) => Inquiry::Find {
                kind,
                or_null: false,
            }
            .call(vec![self], to),
            (_, Oid | PgType::Reg(_)) if is_integer(from) => {
                let kernel = plain!("to_oid", |args, to| {
                    unary::<Int64Type, Int64Type>(&args[0], to, oid)
                });
                kernel.call(vec![self.cast(Int8, zone)?], Oid)
            }
            (_, Name | Char | Bpchar(_)) if !is_text(from) => self.cast(Text, zone)?,
            (_, Name) => label(self, to),
            (_, Char | Bpchar(_) | Json | Oid | Vector(_) | List(_) | PgType::Void) => {
                respell(self)
            }
            _ => return Ok(Err(self)),
        }))
    }

    /// The text that a client would be sent, which a cast to `text` does not always give.
    pub fn printed(self, zone: Tz) -> Self {
        self.respelled(Text, zone, false)
    }

    /// An array of each element's [`Self::printed`] text.
    pub(super) fn printed_elements(self, zone: Tz) -> Result<Self> {
        Ok(self.respelled(Text.array()?, zone, false))
    }

    fn respelled(self, to: PgType, zone: Tz, explicit: bool) -> Self {
        let from = self.type_or_text();
        Respell {
            from,
            to,
            zone,
            explicit,
        }
        .call(vec![self], to)
    }
}

/// A cast through the text form: of each element, if it is from one array type to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Respell {
    from: PgType,
    to: PgType,
    zone: Tz,
    explicit: bool,
}

portable!(Respell);

impl Kernel for Respell {
    fn name(&self) -> String {
        format!("{}_as_{}", self.from.internal_name(), self.to).replace(' ', "_")
    }

    fn sql(&self, args: &[String]) -> String {
        format!("CAST({} AS {})", args[0], self.to)
    }

    fn evaluate(&self, args: &[ArrayRef], to: PgType) -> Result<ArrayRef> {
        if let (Some(from), Some(to)) = (self.from.element(), to.element()) {
            let (_, offsets, values, nulls) = args[0].as_list::<i32>().clone().into_parts();
            let values = Self { from, to, ..*self }.evaluate(&[values], to)?;
            let field = Arc::new(Field::new_list_field(to.arrow(), true));
            return Ok(Arc::new(ListArray::try_new(field, offsets, values, nulls)?));
        }
        let printer = ColumnPrinter::of_type(&args[0], self.from, Format::Text, self.zone)?;
        let texts: StringViewArray = strict(args, |row| {
            let mut text = Vec::new();
            printer.write(row, &mut text);
            let text = String::from_utf8_lossy(&text);
            Ok(match to {
                Bpchar(Some(length)) if self.explicit => {
                    first_chars(&text, length as usize).to_owned()
                }
                _ => text.into_owned(),
            })
        })?;
        match to {
            Text => Ok(Arc::new(texts)),
            _ => parse_column(&texts, to, self.zone),
        }
    }
}
