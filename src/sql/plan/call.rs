//! Function calls: tells scalar functions, aggregates and window functions apart.

use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::functions::core::r#struct;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, Expr};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::clause::forbid;
use super::scope::Scope;
use super::select_list::{sort_key, sort_order};
use crate::sql::aggregate::{self, Call};
use crate::sql::optimize::subquery_of;
use crate::sql::scalar::{self, INTERVAL_PARTS, Term, exprs};
use crate::sql::statement::{identifier, object_name};
use crate::types::{PgType, Result, SqlState, refuse_clauses, unsupported};

impl Scope<'_> {
    pub fn call(&self, function: &ast::Function) -> Result<Term> {
        let name = function_name(&function.name)?;
        refuse_clauses(&[
            (
                function.null_treatment.is_some(),
                "IGNORE NULLS or RESPECT NULLS",
            ),
            (
                function.parameters != FunctionArguments::None,
                "a second argument list",
            ),
        ])?;
        let (args, distinct, clauses) = match &function.args {
            FunctionArguments::None => (&[][..], false, &[][..]),
            FunctionArguments::List(list) => {
                let distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
                (&list.args[..], distinct, &list.clauses[..])
            }
            FunctionArguments::Subquery(query) if name == "array" => {
                return self.array_subquery(query);
            }
            FunctionArguments::Subquery(_) => {
                return Err(unsupported(format!("{name} of a subquery")));
            }
        };
        let order_by = match clauses {
            [] => &[][..],
            [ast::FunctionArgumentClause::OrderBy(keys)] => keys,
            [.., other] => return Err(unsupported(other)),
        };
        let args = self.arguments(&name, args, distinct)?;
        let over = function
            .over
            .as_ref()
            .map(|over| self.over(over))
            .transpose()?;

        let Some(plan_aggregate) = aggregate::named(&name) else {
            if distinct
                || function.filter.is_some()
                || !order_by.is_empty()
                || !function.within_group.is_empty()
            {
                return Err(SqlState::WRONG_OBJECT_TYPE
                    .error(format!("{name} is not a known aggregate function")));
            }
            return match over {
                Some(over) => over.function(&name, args, self.zone()),
                None => scalar::call(&name, args, self.zone()),
            };
        };
        refuse_clauses(&[
            (over.is_some() && distinct, "DISTINCT in a window function"),
            (
                over.is_some() && !(order_by.is_empty() && function.within_group.is_empty()),
                "ORDER BY in a window function's arguments",
            ),
        ])?;
        let filter = function
            .filter
            .as_ref()
            .map(|filter| self.condition(filter, "FILTER"))
            .transpose()?;
        let primitive = |function: Arc<AggregateUDF>, args, order_by| match &over {
            Some(over) => over.call(function, args, filter.clone()),
            None => {
                let filter = filter.clone().map(Box::new);
                Expr::AggregateFunction(AggregateFunction::new_udf(
                    function, args, distinct, filter, order_by, None,
                ))
            }
        };
        let keys = order_by
            .iter()
            .map(|key| Ok((self.term(&key.expr)?.or_text()?, key)));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        // With `DISTINCT` the keys must stay equal to the arguments.
        let mut order_by = match distinct {
            true => keys
                .into_iter()
                .map(|(value, key)| sort_key(value, key))
                .collect(),
            false => sort_order(keys),
        }?;
        let within_group = (function.within_group.iter())
            .map(|key| Ok((self.term(&key.expr)?, key.options.asc != Some(false))))
            .collect::<Result<Vec<_>>>()?;
        if !within_group.is_empty() && !order_by.is_empty() {
            return Err(SqlState::SYNTAX_ERROR
                .error("cannot use multiple ORDER BY clauses with WITHIN GROUP"));
        }
        if over.is_none() {
            let values = args.iter().chain(within_group.iter().map(|key| &key.0));
            let inputs = values.map(|value| &value.expr).chain(&filter);
            self.check_aggregated(inputs.chain(order_by.iter().map(|key| &key.expr)))?;
        }
        if matches!(&*name, "array_agg" | "string_agg")
            && order_by.is_empty()
            && !distinct
            && over.is_none()
        {
            order_by = self.row_order.to_vec();
        }
        Call {
            name: &name,
            args,
            distinct,
            order_by,
            within_group,
            zone: self.zone(),
            primitive: &primitive,
        }
        .plan(plan_aggregate)
    }

    /// An aggregate that reads only columns of an outer query would belong to that query.
    fn check_aggregated<'e>(&self, inputs: impl Iterator<Item = &'e Expr>) -> Result<()> {
        let (mut is_local, mut is_outer) = (false, false);
        for input in inputs {
            forbid(input, "the arguments of an aggregate function")?;
            input.apply(|part| {
                is_local |= matches!(part, Expr::Column(_));
                is_outer |= matches!(part, Expr::OuterReferenceColumn(..));
                for reference in subquery_of(part)
                    .iter()
                    .flat_map(|own| &own.outer_ref_columns)
                {
                    is_outer = true;
                    is_local |= matches!(reference, Expr::OuterReferenceColumn(_, column)
                        if self.schema.has_column(column));
                }
                Ok(TreeNodeRecursion::Continue)
            })?;
        }
        refuse_clauses(&[(
            is_outer && !is_local,
            "an aggregate of an outer query inside a subquery",
        )])
    }

    fn arguments(&self, name: &str, args: &[FunctionArg], distinct: bool) -> Result<Vec<Term>> {
        match (name, args) {
            ("count", [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)]) if !distinct => {
                Ok(vec![Term::integer(1)])
            }
            ("count", [FunctionArg::Unnamed(FunctionArgExpr::Expr(ast::Expr::Tuple(fields)))]) => {
                let fields = self.terms(fields)?.into_iter();
                let fields = fields.map(|field| field.or_text().map(Term::order_key));
                let row = r#struct().call(exprs(fields.collect::<Result<_>>()?));
                // Rows have no type here, and count does not look at that of its argument.
                Ok(vec![Term::new(row, PgType::Bytea)])
            }
            ("make_interval", [.., FunctionArg::Named { .. }]) => {
                let mut parts = vec![None; INTERVAL_PARTS.len()];
                for (at, arg) in args.iter().enumerate() {
                    let (at, value) = match arg {
                        FunctionArg::Named { name, arg, .. } => {
                            let name = identifier(name);
                            (INTERVAL_PARTS.iter().position(|part| *part == name), arg)
                        }
                        FunctionArg::Unnamed(value) => (Some(at), value),
                        FunctionArg::ExprNamed { arg, .. } => (None, arg),
                    };
                    match (at.and_then(|at| parts.get_mut(at)), value) {
                        (Some(part @ None), FunctionArgExpr::Expr(value)) => {
                            *part = Some(self.term(value)?)
                        }
                        _ => return Err(unsupported(format!("the argument {arg}"))),
                    }
                }
                let or_zero = |part: Option<Term>| part.unwrap_or(Term::integer(0));
                Ok(parts.into_iter().map(or_zero).collect())
            }
            _ => self.terms(positional(args)?),
        }
    }
}

/// A function's name, which `pg_catalog` may qualify.
pub fn function_name(name: &ast::ObjectName) -> Result<String> {
    let mut parts = object_name(name)?;
    if parts.len() == 2 && parts[0] == "pg_catalog" {
        parts.remove(0);
    }
    Ok(parts.join("."))
}

pub fn positional(args: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let exprs = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        other => Err(unsupported(format!("the argument {other}"))),
    });
    exprs.collect()
}
