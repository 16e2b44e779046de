//! Runs a subquery once for each distinct row of the outer values that it names.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use datafusion::arrow::array::{
    Array, ArrayRef, BooleanArray, UInt32Array, new_empty_array, new_null_array,
};
use datafusion::arrow::compute::{concat, interleave, take};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result as DfResult, ScalarValue};
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, LogicalPlanBuilder, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Subquery, TypeSignature, Volatility,
};
use datafusion::physical_plan::execute_stream;
use foldhash::HashMap;
use futures::TryStreamExt;
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::task::block_in_place;

use crate::limits::{MAX_SUBQUERY_BYTES, SUBQUERY_CACHE_BYTES};
use crate::sql::parameters::put_values;
use crate::sql::physical;
use crate::sql::scalar::{Members, Quantifier};
use crate::types::{Error, Result, SqlState, lists};

/// What subqueries are planned and run with.
#[derive(Clone, Debug)]
pub struct Runner {
    pub state: Arc<SessionState>,
    pub tasks: Arc<TaskContext>,
    /// Alive for as long as someone waits for the statement's rows.
    pub awaited: Weak<()>,
}

/// What the outer query wants of a subquery's rows.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    Value,
    Exists {
        negated: bool,
    },
    Rows,
    /// With the value in the call's last argument.
    Comparison(Quantifier),
}

#[derive(Debug)]
enum Answer {
    /// A column of one row.
    Value(ArrayRef),
    Members(Members, Quantifier),
}

/// A function of a subquery's outer references.
#[derive(Debug)]
pub struct PerRow {
    subquery: Subquery,
    wanted: Wanted,
    runner: Runner,
    signature: Signature,
    known: Mutex<Known>,
}

#[derive(Debug, Default)]
struct Known {
    answers: HashMap<Vec<ScalarValue>, Arc<Answer>>,
    bytes: usize,
}

pub fn too_many_rows() -> Error {
    SqlState::CARDINALITY_VIOLATION
        .error("more than one row returned by a subquery used as an expression")
}

impl PerRow {
    pub fn call(subquery: &Subquery, wanted: Wanted, runner: &Runner, args: Vec<Expr>) -> Expr {
        // Volatile, so that the optimizer neither runs it nor moves it to where it sees more rows.
        let signature = Signature::one_of(
            vec![TypeSignature::Nullary, TypeSignature::VariadicAny],
            Volatility::Volatile,
        );
        ScalarUDF::new_from_impl(Self {
            subquery: subquery.clone(),
            wanted,
            runner: runner.clone(),
            signature,
            known: Mutex::default(),
        })
        .call(args)
    }

    fn element(&self) -> &DataType {
        self.subquery.subquery.schema().field(0).data_type()
    }

    fn answer(&self, outer: &[ScalarValue]) -> Result<Arc<Answer>> {
        // Partitions take turns, so that a subquery that names nothing outside it runs once.
        let mut known = self.known.lock();
        if let Some(answer) = known.answers.get(outer) {
            return Ok(answer.clone());
        }
        let (count, column) = self.run(outer)?;
        if known.bytes > SUBQUERY_CACHE_BYTES {
            *known = Known::default();
        }
        known.bytes +=
            column.get_array_memory_size() + outer.iter().map(ScalarValue::size).sum::<usize>();
        let answer = Arc::new(match (self.wanted, count) {
            (Wanted::Value, 0) => Answer::Value(new_null_array(self.element(), 1)),
            (Wanted::Value, 1) => Answer::Value(column),
            (Wanted::Value, _) => return Err(too_many_rows()),
            (Wanted::Exists { negated }, _) => {
                Answer::Value(Arc::new(BooleanArray::from(vec![(count > 0) != negated])))
            }
            (Wanted::Rows, _) => Answer::Value(lists(column, &[Some(count)])?),
            (Wanted::Comparison(quantifier), _) => {
                Answer::Members(Members::new(&column)?, quantifier)
            }
        });
        known.answers.insert(outer.to_vec(), answer.clone());
        Ok(answer)
    }

    /// The number of rows that the subquery gives for these outer values, and its column.
    fn run(&self, outer: &[ScalarValue]) -> Result<(usize, ArrayRef)> {
        let value = |part: &Expr| {
            let mut references = self.subquery.outer_ref_columns.iter();
            let at = matches!(part, Expr::OuterReferenceColumn(..))
                .then(|| references.position(|known| known == part));
            Ok(at.flatten().map(|at| outer[at].clone()))
        };
        let plan = LogicalPlan::clone(&self.subquery.subquery)
            .transform_up(|node| put_values(node, &value))?;
        let plan = LogicalPlanBuilder::from(plan.data);
        let plan = match self.wanted {
            Wanted::Exists { .. } => plan
                .project([datafusion::logical_expr::lit(true)])?
                .limit(0, Some(1))?,
            Wanted::Value => plan.limit(0, Some(2))?,
            _ => plan,
        };
        let Runner {
            state,
            tasks,
            awaited,
        } = &self.runner;
        let plan = state
            .optimizer()
            .optimize(plan.build()?, state.as_ref(), |_, _| {})?;
        let mut parts = vec![new_empty_array(plan.schema().field(0).data_type())];
        let mut batches = execute_stream(physical(state, &plan)?, tasks.clone())?;
        let mut bytes = 0;
        loop {
            if awaited.strong_count() == 0 {
                return Err(SqlState::QUERY_CANCELED.error("the statement has ended"));
            }
            let Some(batch) = Handle::current().block_on(batches.try_next())? else {
                break;
            };
            bytes += batch.column(0).to_data().get_slice_memory_size()?;
            if bytes > MAX_SUBQUERY_BYTES {
                return Err(SqlState::LIMIT_EXCEEDED
                    .error("a subquery's rows take too much memory")
                    .hint("Write it as a join."));
            }
            parts.push(batch.column(0).clone());
        }
        let column = concat(&parts.iter().map(AsRef::as_ref).collect_vec())?;
        Ok((column.len(), column))
    }

    fn evaluate(&self, args: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
        let (outer, compared) = args.split_at(self.subquery.outer_ref_columns.len());
        let mut groups = HashMap::<_, Vec<u32>>::default();
        for row in 0..rows {
            let values = outer
                .iter()
                .map(|column| ScalarValue::try_from_array(column, row));
            groups
                .entry(values.collect::<DfResult<Vec<_>>>()?)
                .or_default()
                .push(row as u32);
        }
        let (mut columns, mut picked) = (Vec::new(), vec![(0, 0); rows]);
        for (outer, rows) in groups {
            let answer = self.answer(&outer)?;
            let is_shared = matches!(*answer, Answer::Value(_));
            for (at, row) in rows.iter().enumerate() {
                picked[*row as usize] = (columns.len(), if is_shared { 0 } else { at });
            }
            columns.push(match &*answer {
                Answer::Value(value) => value.clone(),
                Answer::Members(members, quantifier) => {
                    let values = take(&compared[0], &UInt32Array::from(rows), None)?;
                    Arc::new(members.compare(&values, *quantifier)?)
                }
            });
        }
        Ok(interleave(
            &columns.iter().map(AsRef::as_ref).collect_vec(),
            &picked,
        )?)
    }
}

impl PartialEq for PerRow {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for PerRow {}

impl Hash for PerRow {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl ScalarUDFImpl for PerRow {
    fn name(&self) -> &str {
        "subquery_for_each_row"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> DfResult<DataType> {
        Ok(match self.wanted {
            Wanted::Value => self.element().clone(),
            Wanted::Rows => DataType::new_list(self.element().clone(), true),
            Wanted::Exists { .. } | Wanted::Comparison(_) => DataType::Boolean,
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> DfResult<ColumnarValue> {
        crate::sql::scalar::refuse_untyped(&call.args)?;
        if call.number_rows == 0 {
            return Ok(new_empty_array(call.return_type()).into());
        }
        let args: Vec<_> = call
            .args
            .iter()
            .map(|arg| arg.to_array(call.number_rows))
            .try_collect()?;
        Ok(block_in_place(|| self.evaluate(&args, call.number_rows))?.into())
    }
}
