//! What our operators all tell DataFusion alike.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::{
    ExecutionPlan, Partitioning, PlanProperties, StatisticsArgs, StatisticsContext,
};

/// The methods of `ExecutionPlan` that give an operator's name and its place in a plan.
///
/// A `leaf` has a field `properties`. One `over` a field that holds its input has the input's, and is `Clone`.
macro_rules! operator {
    ($name:literal, leaf) => {
        $crate::ops::operator!($name);

        fn properties(&self) -> &Arc<PlanProperties> {
            &self.properties
        }

        fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
            Vec::new()
        }

        fn with_new_children(
            self: Arc<Self>,
            _: Vec<Arc<dyn ExecutionPlan>>,
        ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
            Ok(self)
        }
    };
    ($name:literal, over $input:ident) => {
        $crate::ops::operator!($name);

        fn properties(&self) -> &Arc<PlanProperties> {
            self.$input.properties()
        }

        fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
            vec![&self.$input]
        }

        fn with_new_children(
            self: Arc<Self>,
            mut children: Vec<Arc<dyn ExecutionPlan>>,
        ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
            let mut new = Self::clone(&self);
            new.$input = children.swap_remove(0);
            Ok(Arc::new(new))
        }
    };
    ($name:literal) => {
        fn name(&self) -> &str {
            $name
        }

        fn apply_expressions(
            &self,
            _: &mut $crate::ops::ExpressionVisitor,
        ) -> datafusion::common::Result<datafusion::common::tree_node::TreeNodeRecursion> {
            Ok(datafusion::common::tree_node::TreeNodeRecursion::Continue)
        }
    };
}

pub(crate) use operator;

pub type ExpressionVisitor<'a> =
    dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion> + 'a;

/// Those of an operator whose rows are in no known order.
pub fn leaf_properties(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    Arc::new(PlanProperties::new(
        EquivalenceProperties::new(schema),
        Partitioning::UnknownPartitioning(partitions),
        EmissionType::Incremental,
        Boundedness::Bounded,
    ))
}

/// About how many rows an operator with no input gives, if it tells.
pub fn leaf_rows(leaf: &Arc<dyn ExecutionPlan>) -> Option<usize> {
    let statistics = StatisticsContext::new().compute(&**leaf, &StatisticsArgs::new());
    statistics.ok()?.num_rows.get_value().copied()
}
