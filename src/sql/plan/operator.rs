//! Prefix and infix operators. Those that compare or match are in [`super::predicate`].

use datafusion::logical_expr::{Expr, Operator};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator, Expr as Sql, UnaryOperator};

use super::literal::number;
use super::scope::Scope;
use crate::sql::scalar::{self, Term};
use crate::types::{PgType, Result, SqlState, unsupported};

impl Scope<'_> {
    pub fn unary(&self, op: UnaryOperator, operand: &Sql) -> Result<Term> {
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

    pub fn binary(&self, left: &Sql, op: &BinaryOperator, right: &Sql) -> Result<Term> {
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
