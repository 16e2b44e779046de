//! The functions that have a syntax of their own, such as `substring(s FROM 2)`.

use datafusion::sql::sqlparser::ast::{self, Expr as Sql};

use super::scope::Scope;
use crate::sql::column_name::trim_function;
use crate::sql::scalar::Term;
use crate::types::Result;

impl Scope<'_> {
    /// The name and arguments of the function, if `sql` calls one.
    pub fn keyword_call(&self, sql: &Sql) -> Result<Option<(&'static str, Vec<Term>)>> {
        use ast::CeilFloorKind::DateTimeField as Field;
        use ast::DateTimeField::NoDateTime;
        Ok(Some(match sql {
            Sql::Extract { field, expr, .. } => {
                let unit = Term::text(field.to_string().trim_matches(['\'', '"']));
                ("extract", vec![unit, self.term(expr)?])
            }
            Sql::AtTimeZone {
                timestamp,
                time_zone,
            } => ("timezone", self.terms([&**time_zone, timestamp])?),
            Sql::Ceil {
                expr,
                field: Field(NoDateTime),
            } => ("ceil", vec![self.term(expr)?]),
            Sql::Floor {
                expr,
                field: Field(NoDateTime),
            } => ("floor", vec![self.term(expr)?]),
            Sql::Overlay {
                expr,
                overlay_what,
                overlay_from,
                overlay_for,
            } => {
                let args = [expr, overlay_what, overlay_from]
                    .into_iter()
                    .chain(overlay_for);
                ("overlay", self.terms(args.map(AsRef::as_ref))?)
            }
            Sql::Position { expr, r#in } => ("strpos", self.terms([&**r#in, expr])?),
            Sql::Substring {
                expr,
                substring_from,
                substring_for,
                shorthand,
                ..
            } => {
                let from = substring_from
                    .as_ref()
                    .map_or(Ok(Term::integer(1)), |from| self.term(from));
                let mut args = vec![self.term(expr)?, from?];
                args.extend(self.terms(substring_for.as_deref())?);
                (if *shorthand { "substr" } else { "substring" }, args)
            }
            Sql::Trim {
                trim_where,
                trim_what,
                expr,
                trim_characters,
            } => {
                let characters = trim_what
                    .as_deref()
                    .into_iter()
                    .chain(trim_characters.iter().flatten());
                let args = self.terms(std::iter::once(&**expr).chain(characters))?;
                (trim_function(trim_where.as_ref()), args)
            }
            _ => return Ok(None),
        }))
    }
}
