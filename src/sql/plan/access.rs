//! `ARRAY[...]`, subscripts, and the fields of a record.

use datafusion::sql::sqlparser::ast::{self, AccessExpr, Expr as Sql, Subscript};

use super::scope::Scope;
use crate::sql::scalar::{Term, construct, field_of, slice, subscript};
use crate::sql::statement::identifier;
use crate::types::{PgType, Result, SqlState, unsupported};

impl Scope<'_> {
    /// `ARRAY[elements]::to`, where the cast is what types the elements.
    pub fn typed_array(&self, elements: &[Sql], to: PgType, element: PgType) -> Result<Term> {
        if elements.is_empty() {
            return Term::text("{}").cast(to, self.zone());
        }
        // An array stays one, for `construct` to refuse.
        let elements = self.terms(elements)?.into_iter().map(|term| {
            match term.is(|of| of.element().is_some()) {
                true => Ok(term),
                false => term.cast(element, self.zone()),
            }
        });
        construct(elements.collect::<Result<_>>()?, self.zone())
    }

    /// A value followed by subscripts and field names.
    pub fn access(&self, root: &Sql, mut chain: &[AccessExpr]) -> Result<Term> {
        let mut term = match root {
            // The parser cannot tell the dots of a qualified name from those of fields.
            Sql::Identifier(first) => {
                let mut parts = vec![first.clone()];
                while let [AccessExpr::Dot(Sql::Identifier(part)), rest @ ..] = chain {
                    parts.push(part.clone());
                    chain = rest;
                }
                self.column(&parts)?
            }
            other => self.term(other)?,
        };
        for step in chain {
            let bound =
                |bound: &Option<Sql>| bound.as_ref().map(|bound| self.term(bound)).transpose();
            term = match step {
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    subscript(term, self.term(index)?)?
                }
                AccessExpr::Subscript(Subscript::Slice {
                    lower_bound,
                    upper_bound,
                    stride: None,
                }) => slice(term, bound(lower_bound)?, bound(upper_bound)?)?,
                AccessExpr::Dot(Sql::Identifier(name)) => field(&term, name)?,
                other => return Err(unsupported(format!("\"{other}\" after a value"))),
            };
        }
        Ok(term)
    }
}

/// The names and values of a record's fields; none if the term is not a record.
pub fn fields(record: &Term) -> Vec<(&'static str, Term)> {
    let Some(PgType::Indexed(element)) = record.pg_type else {
        return Vec::new();
    };
    let field = |index, pg_type| field_of(record.expr.clone(), index, pg_type);
    vec![
        ("x", field(0, element.pg_type())),
        ("n", field(1, PgType::Int4)),
    ]
}

fn field(record: &Term, name: &ast::Ident) -> Result<Term> {
    let name = identifier(name);
    let found = fields(record).into_iter().find(|field| field.0 == name);
    found.map(|field| field.1).ok_or_else(|| {
        SqlState::UNDEFINED_COLUMN.error(format!(
            "type {} has no column \"{name}\"",
            record.type_name()
        ))
    })
}
