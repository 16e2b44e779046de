//! `OVER` clauses, and the functions that only windows have.

use datafusion::arrow::datatypes::DataType;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::expr::{WindowFunction, WindowFunctionParams};
use datafusion::logical_expr::{
    Expr, ExprSchemable, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits,
    WindowFunctionDefinition, cast, lit, when,
};
use datafusion::sql::sqlparser::ast;
use itertools::Itertools;

use super::scope::Scope;
use super::select_list::sort_key;
use crate::sql::aggregate::is_framed;
use crate::sql::only_if;
use crate::sql::scalar::{Term, no_function, unify};
use crate::sql::statement::identifier;
use crate::types::{PgType, Result, SqlState, Tz, unsupported};

/// A planned `OVER` clause.
pub struct Over {
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortExpr>,
    pub frame: WindowFrame,
}

impl Over {
    pub fn call(
        &self,
        function: impl Into<WindowFunctionDefinition>,
        mut args: Vec<Expr>,
        mut filter: Option<Expr>,
    ) -> Expr {
        let fun = function.into();
        // DataFusion does not tell our operator of a call's filter.
        if let Some(filter) = filter.take_if(|_| is_framed(fun.name())) {
            args[0] = only_if(filter, std::mem::take(&mut args[0]));
        }
        Expr::from(WindowFunction {
            fun,
            params: WindowFunctionParams {
                args,
                partition_by: self.partition_by.clone(),
                order_by: self.order_by.clone(),
                window_frame: self.frame.clone(),
                filter: filter.map(Box::new),
                null_treatment: None,
                distinct: false,
            },
        })
    }

    /// Plans a call of a function that is not an aggregate.
    pub fn function(&self, name: &str, args: Vec<Term>, zone: Tz) -> Result<Term> {
        let bare = |function, pg_type| Term::new(self.call(function, vec![], None), pg_type);
        let signed = |term: Term| Term::new(cast(term.expr, PgType::Int8.arrow()), PgType::Int8);
        let count = |term: &Term| {
            let count = term.clone().or_type(PgType::Int4, zone)?.as_integer();
            count
                .map(lit)
                .ok_or_else(|| unsupported(format!("{name} with a count that is not a constant")))
        };
        let of_value = |function, value: &Term, rest: Vec<Expr>| -> Result<Term> {
            let value = value.clone().or_text()?;
            let args = std::iter::once(value.expr).chain(rest).collect();
            let expr = self.call(function, args, None);
            Ok(Term { expr, ..value })
        };
        let shift = || {
            if name == "lag" {
                lead_lag::lag_udwf()
            } else {
                lead_lag::lead_udwf()
            }
        };
        match (name, args.as_slice()) {
            ("row_number", []) => Ok(signed(bare(row_number::row_number_udwf(), PgType::Int8))),
            ("rank", []) => Ok(signed(bare(rank::rank_udwf(), PgType::Int8))),
            ("dense_rank", []) => Ok(signed(bare(rank::dense_rank_udwf(), PgType::Int8))),
            ("percent_rank", []) => Ok(bare(rank::percent_rank_udwf(), PgType::Float8)),
            ("cume_dist", []) => Ok(bare(cume_dist::cume_dist_udwf(), PgType::Float8)),
            ("ntile", [tiles]) => {
                let tile = self.call(ntile::ntile_udwf(), vec![count(tiles)?], None);
                signed(Term::new(tile, PgType::Int8)).cast(PgType::Int4, zone)
            }
            ("first_value", [value]) => of_value(nth_value::first_value_udwf(), value, vec![]),
            ("last_value", [value]) => of_value(nth_value::last_value_udwf(), value, vec![]),
            ("nth_value", [_, nth]) if nth.as_integer().is_some_and(|nth| nth < 1) => {
                Err(SqlState::INVALID_PARAMETER_VALUE
                    .error("argument of nth_value must be greater than zero"))
            }
            ("nth_value", [value, nth]) => {
                of_value(nth_value::nth_value_udwf(), value, vec![count(nth)?])
            }
            ("lag" | "lead", [value]) => of_value(shift(), value, vec![]),
            ("lag" | "lead", [value, rows]) => of_value(shift(), value, vec![count(rows)?]),
            ("lag" | "lead", [value, rows, default]) => {
                let (pair, _) = unify(name, vec![value.clone(), default.clone()], zone)?;
                if let Some(default) = pair[1].as_literal() {
                    return of_value(shift(), &pair[0], vec![count(rows)?, lit(default.clone())]);
                }
                // DataFusion takes only a constant, so a second call tells whether there is a row.
                let value = of_value(shift(), &pair[0], vec![count(rows)?])?;
                let found = self.call(shift(), vec![lit(true), count(rows)?], None);
                let expr = when(found.is_null(), pair[1].expr.clone()).otherwise(value.expr)?;
                Ok(Term { expr, ..value })
            }
            _ => Err(no_function(name, &args)),
        }
    }
}

impl Scope<'_> {
    pub fn over(&self, window: &ast::WindowType) -> Result<Over> {
        let spec = match window {
            ast::WindowType::WindowSpec(spec) => inherit(spec, self.windows)?,
            ast::WindowType::NamedWindow(name) => named(name, self.windows)?,
        };
        let partition_by = self.terms(&spec.partition_by)?.into_iter();
        let partition_by = partition_by.map(|key| self.peer_key(key)).try_collect()?;
        let keys = spec.order_by.iter();
        let keys = keys.map(|key| self.term(&key.expr)?.or_text()?.one_zero());
        let mut keys: Vec<_> = keys.try_collect()?;
        let mut frame = match &spec.window_frame {
            Some(frame) => self.frame(frame, &mut keys)?,
            None => WindowFrame::new((!keys.is_empty()).then_some(false)),
        };
        let order_by = keys.into_iter().zip(&spec.order_by);
        let order_by = order_by.map(|(value, key)| sort_key(value, key));
        let mut order_by: Vec<_> = order_by.try_collect()?;
        frame.regularize_order_bys(&mut order_by)?;
        // With no offsets a frame of GROUPS is the same, and DataFusion has it for every type.
        if frame.units == WindowFrameUnits::Range
            && [&frame.start_bound, &frame.end_bound]
                .iter()
                .all(|bound| bound.is_unbounded() || **bound == WindowFrameBound::CurrentRow)
            && let DataType::Time64(_) | DataType::Binary =
                order_by[0].expr.get_type(self.schema)?
        {
            frame.units = WindowFrameUnits::Groups;
        }
        Ok(Over {
            partition_by,
            order_by,
            frame,
        })
    }

    /// What has the same bits for all values that equal `value`.
    pub fn peer_key(&self, value: Term) -> Result<Expr> {
        Ok(value.or_text()?.one_zero()?.order_key().expr)
    }
}

pub fn check_window_names(windows: &[ast::NamedWindowDefinition]) -> Result<()> {
    let names = windows.iter().map(|window| identifier(&window.0));
    match names.duplicates().next() {
        Some(name) => {
            Err(SqlState::WINDOWING_ERROR.error(format!("window \"{name}\" is already defined")))
        }
        None => Ok(()),
    }
}

/// A window of the `WINDOW` clause, which can only build on those before it.
fn named(name: &ast::Ident, windows: &[ast::NamedWindowDefinition]) -> Result<ast::WindowSpec> {
    let name = identifier(name);
    let index = windows
        .iter()
        .position(|window| identifier(&window.0) == name)
        .ok_or_else(|| {
            SqlState::UNDEFINED_OBJECT.error(format!("window \"{name}\" does not exist"))
        })?;
    match &windows[index].1 {
        ast::NamedWindowExpr::NamedWindow(other) => named(other, &windows[..index]),
        ast::NamedWindowExpr::WindowSpec(spec) => inherit(spec, &windows[..index]),
    }
}

fn inherit(
    spec: &ast::WindowSpec,
    windows: &[ast::NamedWindowDefinition],
) -> Result<ast::WindowSpec> {
    let Some(name) = &spec.window_name else {
        return Ok(spec.clone());
    };
    let mut base = named(name, windows)?;
    let sorts_twice = !base.order_by.is_empty() && !spec.order_by.is_empty();
    if sorts_twice || !spec.partition_by.is_empty() || base.window_frame.is_some() {
        return Err(SqlState::WINDOWING_ERROR.error(format!(
            "cannot override a clause of window \"{}\"",
            identifier(name)
        )));
    }
    base.order_by.extend(spec.order_by.iter().cloned());
    base.window_frame = spec.window_frame.clone();
    Ok(base)
}
