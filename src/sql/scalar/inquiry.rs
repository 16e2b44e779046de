//! Functions that ask about the catalog or the session.
//!
//! A plan outlives both, so a call is planned with no one to ask, and [`bind_inquiries`] gives it
//! an [`Informant`] for each execution. Its first argument is the placeholder of `now()`, which
//! marks it as varying between executions for everything that looks at plans.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{Result as DfResult, ScalarValue, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility,
};
use itertools::Itertools;

use super::term::{Term, exprs};
use crate::sql::{NOW, computes, has_node};
use crate::types::{PgType, Reg, Result, Tz, parse_column};

/// A question, whose arguments are listed with the functions that ask it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Inquiry {
    /// The object with a number.
    Name(Reg),
    /// The object with a name.
    Find {
        kind: Reg,
        or_null: bool,
    },
    /// Whether an object is found by its bare name.
    IsVisible(Reg),
    /// Whether a role has a privilege on an object.
    Privilege(Guarded),
    RowSecurity,
    CurrentSchema,
    CurrentSchemas,
    SessionUser,
    TemporarySchema,
    BackendPid,
    Setting,
    SetConfig,
    InRecovery,
    Promote,
    FormatType,
    UserName,
    Comment,
    ColumnComment,
    ConstraintDefinition,
    IndexDefinition,
    ViewDefinition,

    TableSize,
    DatabaseSize,
}

/// A kind of object that has privileges.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Guarded {
    Relation,
    Schema,
    Database,
    Role,
}

/// Answers inquiries for one execution.
pub trait Informant: Send + Sync {
    /// The answer in its text form, or NULL.
    fn answer(&self, inquiry: Inquiry, args: &[ScalarValue]) -> Result<Option<String>>;
}

impl Inquiry {
    pub fn call(self, mut args: Vec<Term>, result: PgType) -> Term {
        args.insert(0, Term::parameter(NOW.into(), Some(PgType::Timestamptz)));
        let function = Asked {
            name: format!("{self:?}"),
            inquiry: self,
            result,
            informant: None,
        };
        Term::new(ScalarUDF::new_from_impl(function).call(exprs(args)), result)
    }
}

fn asked(expr: &Expr) -> Option<&Asked> {
    match expr {
        Expr::ScalarFunction(call) => call.func.inner().downcast_ref(),
        _ => None,
    }
}

/// Whether a plan makes any inquiry.
pub fn has_inquiries(plan: &LogicalPlan) -> bool {
    has_node(plan, |node| computes(node, |part| asked(part).is_some()))
}

/// Sends a plan's inquiries to `informant`, which is made only if there are any.
pub fn bind_inquiries(
    plan: LogicalPlan,
    informant: impl FnOnce() -> Arc<dyn Informant>,
) -> Result<LogicalPlan> {
    if !has_inquiries(&plan) {
        return Ok(plan);
    }
    let informant = Some(informant());
    let bind = |part: Expr| {
        let bound = asked(&part).map(|asked| Asked {
            informant: informant.clone(),
            ..asked.clone()
        });
        Ok(match (bound, part) {
            (Some(bound), Expr::ScalarFunction(call)) => {
                Transformed::yes(ScalarUDF::new_from_impl(bound).call(call.args))
            }
            (_, part) => Transformed::no(part),
        })
    };
    let bound = plan
        .transform_up_with_subqueries(|node| node.map_expressions(|expr| expr.transform_up(bind)));
    Ok(bound?.data)
}

#[derive(Clone)]
struct Asked {
    name: String,
    inquiry: Inquiry,
    result: PgType,
    informant: Option<Arc<dyn Informant>>,
}

impl Debug for Asked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Asked {
    fn eq(&self, other: &Self) -> bool {
        (self.inquiry, self.result) == (other.inquiry, other.result)
    }
}

impl Eq for Asked {}

impl Hash for Asked {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.inquiry.hash(state);
    }
}

impl ScalarUDFImpl for Asked {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        static SIGNATURES: LazyLock<[Signature; 2]> = LazyLock::new(|| {
            [Volatility::Stable, Volatility::Volatile].map(Signature::variadic_any)
        });
        &SIGNATURES[usize::from(matches!(
            self.inquiry,
            Inquiry::SetConfig | Inquiry::Promote
        ))]
    }

    fn return_type(&self, _: &[DataType]) -> DfResult<DataType> {
        Ok(self.result.arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DfResult<ColumnarValue> {
        let Some(informant) = &self.informant else {
            return internal_err!("{} is asked of no one", self.name);
        };
        let args = &call.args[1..];
        let is_constant = args
            .iter()
            .all(|arg| matches!(arg, ColumnarValue::Scalar(_)));
        let answers = (0..if is_constant {
            call.number_rows.min(1)
        } else {
            call.number_rows
        })
            .map(|row| {
                let values = args.iter().map(|arg| match arg {
                    ColumnarValue::Scalar(value) => Ok(value.clone()),
                    ColumnarValue::Array(values) => ScalarValue::try_from_array(values, row),
                });
                informant.answer(self.inquiry, &values.collect::<DfResult<Vec<_>>>()?)
            });
        let answers: Vec<_> = answers.try_collect()?;
        let answers = parse_column(answers, self.result, Tz::UTC)?;
        Ok(match is_constant && call.number_rows > 0 {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&answers, 0)?),
            false => ColumnarValue::Array(answers),
        })
    }
}
