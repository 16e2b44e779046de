//! Expressions: each form of syntax is handed to the rule that types it.

use datafusion::logical_expr::{Case, Expr};
use datafusion::sql::sqlparser::ast::{self, CastKind, Expr as Sql};
use recursive::recursive;

use super::scope::Scope;
use crate::limits::MAX_CALL_DEPTH;
use crate::sql::scalar::{self, Term, comparable, exprs, unify};
use crate::sql::statement::object_name;
use crate::sql::type_name::{cast_type, pg_type};
use crate::types::{PgType, Result, SqlState, unsupported};

impl Scope<'_> {
    #[recursive]
    pub fn term(&self, sql: &Sql) -> Result<Term> {
        let term = self.any_term(sql)?;
        let mut calls = std::iter::successors(Some(&term.expr), |expr| match expr {
            Expr::ScalarFunction(call) => call.args.first(),
            Expr::Cast(cast) => Some(&cast.expr),
            _ => None,
        });
        if calls.nth(MAX_CALL_DEPTH + 1).is_some() {
            return Err(SqlState::TOO_COMPLEX
                .error(format!(
                    "expression chains more than {MAX_CALL_DEPTH} operators"
                ))
                .hint("Group them with parentheses."));
        }
        Ok(term)
    }

    fn any_term(&self, sql: &Sql) -> Result<Term> {
        let zone = self.zone();
        match sql {
            Sql::Identifier(name)
                if name.quote_style.is_none()
                    && let word @ ("current_schema" | "current_role") =
                        &*name.value.to_lowercase() =>
            {
                scalar::call(word, Vec::new(), zone)
            }
            Sql::Identifier(name) => self.column(std::slice::from_ref(name)),
            Sql::CompoundFieldAccess { root, access_chain } => self.access(root, access_chain),
            Sql::Array(array) => scalar::construct(self.terms(&array.elem)?, zone),
            Sql::CompoundIdentifier(parts) => self.column(parts),
            Sql::Value(value) => self.literal(&value.value),
            Sql::Interval(interval) => self.interval(interval),
            Sql::Nested(inner) => self.term(inner),
            Sql::TypedString(typed) => {
                self.cast(self.literal(&typed.value.value)?, &typed.data_type)
            }
            Sql::Cast {
                kind: CastKind::Cast | CastKind::DoubleColon,
                expr,
                data_type,
                array: false,
                format: None,
            } => match (&**expr, pg_type(data_type)) {
                (Sql::Array(array), Ok(to @ PgType::Array(element))) => {
                    self.typed_array(&array.elem, to, element.pg_type())
                }
                // A float's digits need not fit a `numeric`.
                (Sql::Value(value), Ok(PgType::Float4 | PgType::Float8))
                    if let ast::Value::Number(digits, false) = &value.value =>
                {
                    self.cast(Term::unknown(Some(digits.replace('_', ""))), data_type)
                }
                _ => self.cast(self.term(expr)?, data_type),
            },
            Sql::UnaryOp { op, expr } => self.unary(*op, expr),
            Sql::BinaryOp { left, op, right } => self.binary(left, op, right),
            Sql::Function(function) => self.call(function),
            Sql::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref()),
            Sql::Subquery(query) => self.scalar_subquery(query),
            Sql::Collate { expr, collation } => match object_name(collation)?.pop().as_deref() {
                Some("C" | "POSIX" | "default") => self.term(expr),
                _ => Err(unsupported(format!("collation {collation}"))),
            },
            _ => match self.keyword_call(sql)? {
                Some((name, args)) => scalar::call(name, args, zone),
                None => Ok(Term::boolean(self.predicate(sql)?)),
            },
        }
    }

    pub fn terms<'s>(&self, list: impl IntoIterator<Item = &'s Sql>) -> Result<Vec<Term>> {
        list.into_iter().map(|sql| self.term(sql)).collect()
    }

    fn cast(&self, term: Term, to: &ast::DataType) -> Result<Term> {
        match cast_type(to)? {
            (PgType::AnyNumeric, _) => term.into_numeric(self.zone()),
            (to, None) => term.cast(to, self.zone()),
            (to, Some(digits)) => Ok(term.cast(to, self.zone())?.with_precision(digits)),
        }
    }

    fn case(
        &self,
        operand: Option<&Sql>,
        arms: &[ast::CaseWhen],
        otherwise: Option<&Sql>,
    ) -> Result<Term> {
        let tests = self.terms(
            operand
                .into_iter()
                .chain(arms.iter().map(|arm| &arm.condition)),
        )?;
        let tests = match operand {
            Some(_) => comparable("=", tests, self.zone())?,
            None => {
                let tests = tests
                    .into_iter()
                    .map(|test| test.argument_of("CASE/WHEN", PgType::Bool));
                tests.collect::<Result<_>>()?
            }
        };
        // Between types that convert both ways, that of ELSE decides.
        let results = self.terms(
            otherwise
                .into_iter()
                .chain(arms.iter().map(|arm| &arm.result)),
        )?;
        let (mut results, pg_type) = unify("CASE", results, self.zone())?;
        results.rotate_left(otherwise.iter().len());
        let boxed = |terms| exprs(terms).into_iter().map(Box::new);
        let (mut tests, mut results) = (boxed(tests), boxed(results));
        let operand = operand.and_then(|_| tests.next());
        let arms = tests.zip(&mut results).collect();
        Ok(Term::new(
            Expr::Case(Case::new(operand, arms, results.next())),
            pg_type,
        ))
    }
}
