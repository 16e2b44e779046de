//! Comparisons and pattern matches, which stay DataFusion's own nodes.

use datafusion::logical_expr::{Between, Expr, Like, Operator, binary_expr, lit};
use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr as Sql};

use super::scope::Scope;
use crate::sql::scalar::Quantifier;
use crate::sql::scalar::{Term, call, comparable, exprs, no_operator, similar_to_regex};
use crate::types::{PgType, Result, SqlState, Tz, unsupported};

impl Scope<'_> {
    pub fn predicate(&self, sql: &Sql) -> Result<Expr> {
        let value = |sql| Ok::<_, crate::types::Error>(self.term(sql)?.or_text()?.expr);
        let truth = |sql| {
            self.term(sql)?
                .argument_of("IS", PgType::Bool)
                .map(|term| term.expr)
        };
        Ok(match sql {
            Sql::IsNull(operand) => value(operand)?.is_null(),
            Sql::IsNotNull(operand) => value(operand)?.is_not_null(),
            Sql::IsTrue(operand) => truth(operand)?.is_true(),
            Sql::IsNotTrue(operand) => truth(operand)?.is_not_true(),
            Sql::IsFalse(operand) => truth(operand)?.is_false(),
            Sql::IsNotFalse(operand) => truth(operand)?.is_not_false(),
            Sql::IsUnknown(operand) => truth(operand)?.is_null(),
            Sql::IsNotUnknown(operand) => truth(operand)?.is_not_null(),
            Sql::IsDistinctFrom(left, right) => {
                self.comparison(left, Operator::IsDistinctFrom, right)?
            }
            Sql::IsNotDistinctFrom(left, right) => {
                self.comparison(left, Operator::IsNotDistinctFrom, right)?
            }
            Sql::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let terms = comparable(">=", self.terms([&**expr, low, high])?, self.zone())?;
                let [expr, low, high] = [0, 1, 2].map(|index| Box::new(terms[index].expr.clone()));
                Expr::Between(Between::new(expr, *negated, low, high))
            }
            Sql::InList {
                expr,
                list,
                negated,
            } if matches!(**expr, Sql::Tuple(_)) => {
                let rows = list
                    .iter()
                    .map(|row| self.comparison(expr, Operator::Eq, row));
                negate(
                    balanced(rows.collect::<Result<_>>()?, Operator::Or),
                    *negated,
                )
            }
            Sql::InList {
                expr,
                list,
                negated,
            } => self.in_list(self.term(expr)?, self.terms(list)?, *negated)?,
            Sql::InSubquery {
                expr,
                subquery,
                negated,
            } => {
                let op = if *negated {
                    Operator::NotEq
                } else {
                    Operator::Eq
                };
                self.compared_with(expr, Quantifier { op, all: *negated }, subquery)?
            }
            Sql::Exists { subquery, negated } => self.exists(subquery, *negated)?,
            Sql::AnyOp {
                left,
                compare_op,
                right,
                ..
            }
            | Sql::AllOp {
                left,
                compare_op,
                right,
            } => {
                let (op, all) = (
                    comparison_operator(compare_op)?,
                    matches!(sql, Sql::AllOp { .. }),
                );
                self.quantified(left, Quantifier { op, all }, right)?
            }
            Sql::Like {
                negated,
                any: false,
                expr,
                pattern,
                escape_char,
            }
            | Sql::ILike {
                negated,
                any: false,
                expr,
                pattern,
                escape_char,
            } => {
                let escape = escape_char
                    .as_ref()
                    .map(|escape| self.literal(&escape.value));
                let (text, pattern) = self.texts(expr, "~~", pattern)?;
                let pattern = match escape {
                    Some(escape) => crate::sql::scalar::with_backslash_escapes(pattern, &escape?)?,
                    None => pattern,
                };
                like(text, pattern, *negated, matches!(sql, Sql::ILike { .. }))?
            }
            Sql::SimilarTo {
                negated,
                expr,
                pattern,
                escape_char: None,
            } => {
                let (text, pattern) = self.texts(expr, "~", pattern)?;
                let regex = similar_to_regex(pattern.constant_text("a SIMILAR TO pattern")?);
                regex_match(text, Term::text(regex), *negated, false)?
            }
            other => return Err(unsupported(format!("the expression {other}"))),
        })
    }

    pub fn binary_predicate(&self, left: &Sql, op: &BinaryOperator, right: &Sql) -> Result<Expr> {
        let connect = |op: Operator| {
            let side = |sql| self.term(sql)?.argument_of(&op.to_string(), PgType::Bool);
            Ok(binary_expr(side(left)?.expr, op, side(right)?.expr))
        };
        let texts = || self.texts(left, &op.to_string(), right);
        let regex = |negated, fold| {
            texts().and_then(|(text, pattern)| regex_match(text, pattern, negated, fold))
        };
        let like =
            |negated, fold| texts().and_then(|(text, pattern)| like(text, pattern, negated, fold));
        match op {
            BinaryOperator::And => connect(Operator::And),
            BinaryOperator::Or => connect(Operator::Or),
            BinaryOperator::PGRegexMatch => regex(false, false),
            BinaryOperator::PGRegexIMatch => regex(false, true),
            BinaryOperator::PGRegexNotMatch => regex(true, false),
            BinaryOperator::PGRegexNotIMatch => regex(true, true),
            BinaryOperator::PGLikeMatch => like(false, false),
            BinaryOperator::PGILikeMatch => like(false, true),
            BinaryOperator::PGNotLikeMatch => like(true, false),
            BinaryOperator::PGNotILikeMatch => like(true, true),
            other => self.comparison(left, comparison_operator(other)?, right),
        }
    }

    pub fn compare(&self, left: Term, op: Operator, right: Term) -> Result<Expr> {
        let mut pair = exprs(comparable(&op.to_string(), vec![left, right], self.zone())?);
        let right = pair.swap_remove(1);
        Ok(binary_expr(pair.swap_remove(0), op, right))
    }

    fn comparison(&self, left: &Sql, op: Operator, right: &Sql) -> Result<Expr> {
        let (Sql::Tuple(left), Sql::Tuple(right), Operator::Eq | Operator::NotEq) =
            (left, right, op)
        else {
            return self.compare(self.term(left)?, op, self.term(right)?);
        };
        if left.len() != right.len() {
            return Err(
                SqlState::SYNTAX_ERROR.error("unequal number of entries in row expressions")
            );
        }
        let pairs = left
            .iter()
            .zip(right)
            .map(|(a, b)| self.comparison(a, op, b));
        let connective = if op == Operator::Eq {
            Operator::And
        } else {
            Operator::Or
        };
        Ok(balanced(pairs.collect::<Result<_>>()?, connective))
    }

    pub fn in_list(&self, value: Term, mut list: Vec<Term>, negated: bool) -> Result<Expr> {
        if list.is_empty() {
            return Ok(lit(negated));
        }
        list.insert(0, value);
        let mut list = exprs(self.searchable("=", list)?);
        Ok(list.remove(0).in_list(list, negated))
    }

    /// [`comparable`] terms that can be found by their bits.
    pub fn searchable(&self, op: &str, terms: Vec<Term>) -> Result<Vec<Term>> {
        let terms = comparable(op, terms, self.zone())?.into_iter();
        terms.map(Term::one_zero).collect()
    }

    fn texts(&self, text: &Sql, op: &str, pattern: &Sql) -> Result<(Term, Term)> {
        let (text, pattern) = (self.term(text)?, self.term(pattern)?);
        match text.fits(PgType::Text) && pattern.fits(PgType::Text) {
            // A pattern sees the padding of a `char(n)`.
            true => Ok((
                Term::new(text.or_text()?.expr, PgType::Text),
                pattern.cast(PgType::Text, self.zone())?,
            )),
            false => Err(no_operator(&text, op, &pattern)),
        }
    }
}

fn comparison_operator(op: &BinaryOperator) -> Result<Operator> {
    Ok(match op {
        BinaryOperator::Eq => Operator::Eq,
        BinaryOperator::NotEq => Operator::NotEq,
        BinaryOperator::Lt => Operator::Lt,
        BinaryOperator::LtEq => Operator::LtEq,
        BinaryOperator::Gt => Operator::Gt,
        BinaryOperator::GtEq => Operator::GtEq,
        other => return Err(unsupported(format!("operator {other}"))),
    })
}

fn like(text: Term, pattern: Term, negated: bool, fold_case: bool) -> Result<Expr> {
    let side = |term: Term| match fold_case {
        true => call("lower", vec![term], Tz::UTC).map(|lower| Box::new(lower.expr)),
        false => Ok(Box::new(term.expr)),
    };
    let like = Like::new(negated, side(text)?, side(pattern)?, None, false);
    Ok(Expr::Like(like))
}

fn regex_match(text: Term, pattern: Term, negated: bool, fold_case: bool) -> Result<Expr> {
    let mut args = vec![text, pattern];
    args.extend(fold_case.then(|| Term::text("i")));
    Ok(negate(call("regexp_like", args, Tz::UTC)?.expr, negated))
}

fn negate(test: Expr, negated: bool) -> Expr {
    if negated {
        Expr::Not(Box::new(test))
    } else {
        test
    }
}

/// Joins tests by `AND` or `OR` in a shallow tree, since a list can be far longer than a stack.
pub fn balanced(tests: Vec<Expr>, connective: Operator) -> Expr {
    itertools::Itertools::tree_reduce(tests.into_iter(), |a, b| binary_expr(a, connective, b))
        .unwrap_or(lit(connective == Operator::And))
}
