//! The one adapter from a function over arrays to a DataFusion scalar function.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::LazyLock;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::compute::min;
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::datatypes::{Date32Type, TimestampMicrosecondType};
use datafusion::common::{Result as DfResult, ScalarValue};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, lit,
};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::term::{Term, exprs};
use crate::types::calendar::{DAY, EARLIEST};
use crate::types::{PgType, Result, unsupported};

/// An immutable function. Its fields are its settings, so equal kernels give equal values.
pub trait Kernel: Debug + Eq + Hash + Send + Sync + Sized + 'static {
    /// The name in `EXPLAIN`, settings included.
    fn name(&self) -> String;

    /// The call as SQL, given its arguments as SQL.
    fn sql(&self, args: &[String]) -> String {
        format!("{}({})", self.name(), args.join(", "))
    }

    /// Computes a column of type `result` from columns of one length.
    fn evaluate(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef>;

    /// [`Self::evaluate`], failing for a time before the first that PostgreSQL has.
    fn checked(&self, args: &[ArrayRef], result: PgType) -> Result<ArrayRef> {
        let array = self.evaluate(args, result)?;
        let earliest = match result {
            PgType::Date => min(array.as_primitive::<Date32Type>())
                .map(|days| i64::from(days).saturating_mul(DAY)),
            PgType::Timestamp | PgType::Timestamptz => {
                min(array.as_primitive::<TimestampMicrosecondType>())
            }
            _ => None,
        };
        match earliest.is_some_and(|earliest| earliest < EARLIEST) {
            true => Err(super::out_of_range(result)),
            false => Ok(array),
        }
    }

    /// A call of this function, or its value if the arguments are literals.
    ///
    /// A constant call that fails is kept, since the branch that holds it may never run.
    fn call(self, args: Vec<Term>, result: PgType) -> Term {
        if let Some(Ok(value)) = self.fold(&args, result) {
            return Term::new(lit(value), result);
        }
        let function = ScalarUDF::new_from_impl(Function {
            name: self.name(),
            kernel: self,
            result,
        });
        Term::new(function.call(exprs(args)), result)
    }

    /// The value for these arguments, if they are all literals.
    fn fold(&self, args: &[Term], result: PgType) -> Option<Result<ScalarValue>> {
        let values: Vec<_> = args.iter().map(Term::as_literal).collect::<Option<_>>()?;
        let value = || {
            let arrays: Vec<_> = values.iter().map(|value| value.to_array()).try_collect()?;
            let array = self.checked(&arrays, result)?;
            Ok(ScalarValue::try_from_array(&array, 0)?)
        };
        Some(value())
    }

    /// The kernel and its arguments, if `expr` calls a kernel of this type.
    fn called_by(expr: &Expr) -> Option<(&Self, &[Expr])> {
        let Expr::ScalarFunction(call) = expr else {
            return None;
        };
        let function = call.func.inner().downcast_ref::<Function<Self>>()?;
        Some((&function.kernel, &call.args))
    }
}

/// Lets calls of a kernel be sent to other machines.
macro_rules! portable {
    ($kernel:ty) => {
        inventory::submit!($crate::sql::scalar::Portable::of::<
            $crate::sql::scalar::Function<$kernel>,
        >(concat!(module_path!(), "::", stringify!($kernel))));
    };
}
pub(in crate::sql) use portable;

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function<K> {
    kernel: K,
    name: String,
    result: PgType,
}

impl<K: Kernel> ScalarUDFImpl for Function<K> {
    fn name(&self) -> &str {
        &self.name
    }

    /// Built from the arguments' own names, which the optimizer relies on when it rewrites them.
    fn schema_name(&self, args: &[Expr]) -> DfResult<String> {
        let args = args.iter().map(|arg| arg.schema_name().to_string());
        Ok(self.kernel.sql(&args.collect_vec()))
    }

    fn signature(&self) -> &Signature {
        static SIGNATURE: LazyLock<Signature> =
            LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));
        &SIGNATURE
    }

    fn return_type(&self, _: &[DataType]) -> DfResult<DataType> {
        Ok(self.result.arrow())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DfResult<ColumnarValue> {
        refuse_untyped(&call.args)?;
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        let array = self.kernel.checked(&arrays, self.result)?;
        let is_scalar = |arg| matches!(arg, &ColumnarValue::Scalar(_));
        Ok(match call.args.iter().all(is_scalar) {
            true => ColumnarValue::Scalar(ScalarValue::try_from_array(&array, 0)?),
            false => ColumnarValue::Array(array),
        })
    }
}

/// To learn whether a condition drops NULLs, the optimizer tries it on NULLs of no type. It takes
/// an error to mean that it cannot tell.
pub fn refuse_untyped(args: &[ColumnarValue]) -> DfResult<()> {
    match args.iter().any(|arg| arg.data_type().is_null()) {
        true => Err(unsupported("an argument of no type").into()),
        false => Ok(()),
    }
}
