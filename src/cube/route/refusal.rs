//! Why a cube cannot answer an aggregate.

use datafusion::common::Column;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::Expr;

use crate::cube::Model;
use crate::cube::lattice::Demand;
use crate::sql::statement::quote;
use crate::types::Error;

/// How far a cube got. Of several cubes' reasons, the furthest is the one worth telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Shape,
    Filter,
    Dimension,
    Measure,
    Cuboid,
    Segment,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub stage: Stage,
    pub reason: String,
    /// The columns of what the cube lacks. If they are lookups', those can be joined after.
    pub columns: Vec<Column>,
    /// The dimensions that no one cuboid has. Another may be able to stand in for one.
    pub dimensions: Vec<usize>,
    /// What follows `ALTER CUBE name` to add the dimension or measure that is lacking.
    pub cure: Option<String>,
    /// What the query would read, if the router was only asked for that.
    pub demand: Option<Box<Demand>>,
}

impl Refusal {
    pub fn new(stage: Stage, reason: impl Into<String>) -> Self {
        Self {
            stage,
            reason: reason.into(),
            columns: Vec::new(),
            dimensions: Vec::new(),
            cure: None,
            demand: None,
        }
    }

    pub fn unmergeable(text: &str) -> Self {
        let reason = format!("{text} cannot be merged from a cube's groups");
        Self::new(Stage::Measure, reason)
    }

    /// `text`, which reads the columns of `expr`, is not among the cube's dimensions or measures, whichever `stage` is.
    pub fn lacks(stage: Stage, model: &Model, text: &str, expr: &Expr) -> Self {
        let (noun, name) = (
            if stage == Stage::Measure {
                "measure"
            } else {
                "dimension"
            },
            quote(model.name()),
        );
        let cure = format!("ADD {} {text}", noun.to_uppercase());
        let reason =
            format!("{text} is not a {noun} of cube {name}; to add it: ALTER CUBE {name} {cure}");
        Self {
            cure: Some(cure),
            columns: expr.column_refs().into_iter().cloned().collect(),
            ..Self::new(stage, reason)
        }
    }
}

/// A rewrite that fails is no reason for the query to.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::new(
            Stage::Shape,
            format!("the query could not be rewritten: {error}"),
        )
    }
}

impl From<DataFusionError> for Refusal {
    fn from(error: DataFusionError) -> Self {
        Error::from(error).into()
    }
}
