//! Expressions: each form of syntax is handed to the rule that types it.

use datafusion::common::tree_node::TreeNode;
use datafusion::logical_expr::{Case, Expr, Operator};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, CastKind, Expr as Sql, UnaryOperator};
use recursive::recursive;

use super::from::object_name;
use super::literal::number;
use super::scope::Scope;
use super::select::sort_key;
use crate::limits::MAX_CALL_DEPTH;
use crate::sql::scalar::{self, Term, comparable, exprs, unify};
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

    /// An expression of a clause that sees one row at a time.
    pub fn scalar(&self, sql: &Sql, clause: &str) -> Result<Term> {
        let term = self.term(sql)?;
        forbid(&term.expr, clause).map(|()| term)
    }

    /// A [`Self::scalar`] that must be boolean.
    #[recursive]
    pub fn condition(&self, sql: &Sql, clause: &str) -> Result<Expr> {
        Ok(match sql {
            Sql::Nested(inner) => self.condition(inner, clause)?,
            Sql::BinaryOp {
                left,
                op: BinaryOperator::And,
                right,
            } if requires_row_in(sql) => self
                .condition(left, clause)?
                .and(self.condition(right, clause)?),
            Sql::InSubquery {
                expr,
                subquery,
                negated: false,
            } if let Sql::Tuple(row) = &**expr => self.row_in(row, subquery, clause)?,
            _ => {
                self.scalar(sql, clause)?
                    .argument_of(clause, PgType::Bool)?
                    .expr
            }
        })
    }

    /// The `ORDER BY` of a window or of an aggregate.
    pub fn order(
        &self,
        keys: &[ast::OrderByExpr],
    ) -> Result<Vec<datafusion::logical_expr::SortExpr>> {
        keys.iter()
            .map(|key| sort_key(self.term(&key.expr)?.or_text()?, key))
            .collect()
    }

    fn cast(&self, term: Term, to: &ast::DataType) -> Result<Term> {
        match cast_type(to)? {
            (PgType::AnyNumeric, _) => term.into_numeric(self.zone()),
            (to, None) => term.cast(to, self.zone()),
            (to, Some(digits)) => Ok(term.cast(to, self.zone())?.with_precision(digits)),
        }
    }

    fn unary(&self, op: UnaryOperator, operand: &Sql) -> Result<Term> {
        if let (UnaryOperator::Minus, Sql::Value(value)) = (op, operand)
            && let ast::Value::Number(digits, false) = &value.value
        {
            return number(&format!("-{digits}"));
        }
        let (term, zone) = (self.term(operand)?, self.zone());
        match op {
            UnaryOperator::Not => Ok(Term::boolean(Expr::Not(Box::new(
                term.argument_of("NOT", PgType::Bool)?.expr,
            )))),
            UnaryOperator::Plus if term.fits(PgType::Float8) => term.or_type(PgType::Float8, zone),
            UnaryOperator::Minus if term.fits(PgType::Float8) || term.fits(PgType::Interval) => {
                let term = term.or_type(PgType::Float8, zone)?;
                let factor = match term.pg_type {
                    Some(PgType::Float4) => PgType::Float4,
                    _ => PgType::Int2,
                };
                term.arithmetic(
                    Operator::Multiply,
                    Term::integer(-1).cast(factor, zone)?,
                    zone,
                )
            }
            UnaryOperator::BitwiseNot => scalar::call("~", vec![term], zone),
            UnaryOperator::PGAbs => scalar::call("abs", vec![term], zone),
            UnaryOperator::PGCubeRoot => scalar::call("cbrt", vec![term], zone),
            UnaryOperator::PGSquareRoot => {
                scalar::call("sqrt", vec![term.cast(PgType::Float8, zone)?], zone)
            }
            _ => Err(SqlState::UNDEFINED_FUNCTION.error(format!(
                "operator does not exist: {op} {}",
                term.type_name()
            ))),
        }
    }

    fn binary(&self, left: &Sql, op: &BinaryOperator, right: &Sql) -> Result<Term> {
        let call = |name| scalar::call(name, self.terms([left, right])?, self.zone());
        let op = match op {
            BinaryOperator::Plus => Operator::Plus,
            BinaryOperator::Minus => Operator::Minus,
            BinaryOperator::Multiply => Operator::Multiply,
            BinaryOperator::Divide => Operator::Divide,
            BinaryOperator::Modulo => Operator::Modulo,
            BinaryOperator::PGCustomBinaryOperator(name) => {
                return self.binary(left, &built_in_operator(name)?, right);
            }
            BinaryOperator::AtArrow => return call("@>"),
            BinaryOperator::ArrowAt => return call("<@"),
            BinaryOperator::PGOverlap => return call("&&"),
            BinaryOperator::PGExp => return call("power"),
            BinaryOperator::PGStartsWith => return call("starts_with"),
            BinaryOperator::StringConcat => return call("||"),
            BinaryOperator::PGBitwiseShiftLeft => return call("<<"),
            BinaryOperator::PGBitwiseShiftRight => return call(">>"),
            BinaryOperator::BitwiseAnd => return call("&"),
            BinaryOperator::BitwiseOr => return call("|"),
            BinaryOperator::PGBitwiseXor => return call("#"),
            _ => return Ok(Term::boolean(self.binary_predicate(left, op, right)?)),
        };
        self.term(left)?
            .arithmetic(op, self.term(right)?, self.zone())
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

    /// The name and arguments of a function that has a syntax of its own.
    fn keyword_call(&self, sql: &Sql) -> Result<Option<(&'static str, Vec<Term>)>> {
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
                (
                    crate::sql::column_name::trim_function(trim_where.as_ref()),
                    args,
                )
            }
            _ => return Ok(None),
        }))
    }
}

/// The operator that `OPERATOR(pg_catalog.~)` or the like stands for.
fn built_in_operator(name: &[String]) -> Result<BinaryOperator> {
    use BinaryOperator::*;
    let known = [
        Eq,
        NotEq,
        Lt,
        LtEq,
        Gt,
        GtEq,
        Plus,
        Minus,
        Multiply,
        Divide,
        StringConcat,
        PGRegexMatch,
        PGRegexIMatch,
        PGRegexNotMatch,
        PGRegexNotIMatch,
        PGLikeMatch,
        PGNotLikeMatch,
    ];
    let name = name.join(".");
    let symbol = name.strip_prefix("pg_catalog.").unwrap_or(&name);
    let found = known.into_iter().find(|op| op.to_string() == symbol);
    found.ok_or_else(|| unsupported(format!("operator {name}")))
}

/// Refuses aggregates, window functions and sets in a clause that sees one row at a time.
pub fn forbid(expr: &Expr, clause: &str) -> Result<()> {
    if expr.exists(|part| Ok(matches!(part, Expr::Unnest(_))))? {
        return Err(unsupported(format!("a set-returning function in {clause}")));
    }
    if expr.exists(|part| Ok(matches!(part, Expr::WindowFunction(_))))? {
        return Err(SqlState::WINDOWING_ERROR
            .error(format!("window functions are not allowed in {clause}")));
    }
    if expr.exists(|part| Ok(matches!(part, Expr::AggregateFunction(_))))? {
        return Err(SqlState::GROUPING_ERROR
            .error(format!("aggregate functions are not allowed in {clause}")));
    }
    Ok(())
}

/// Whether `(a, b) IN (subquery)` is among the conditions that `sql` joins with `AND`.
#[recursive]
fn requires_row_in(sql: &Sql) -> bool {
    match sql {
        Sql::Nested(inner) => requires_row_in(inner),
        Sql::BinaryOp {
            left,
            op: BinaryOperator::And,
            right,
        } => requires_row_in(right) || requires_row_in(left),
        Sql::InSubquery { expr, .. } => matches!(**expr, Sql::Tuple(_)),
        _ => false,
    }
}
