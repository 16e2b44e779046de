//! Why a cube cannot answer an aggregate.

use datafusion::error::DataFusionError;

use crate::cube::Model;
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
    /// The relations whose columns the cube lacks. If they are lookups, they can be joined after.
    pub relations: Vec<usize>,
}

impl Refusal {
    pub fn new(stage: Stage, reason: impl Into<String>) -> Self {
        Self {
            stage,
            reason: reason.into(),
            relations: Vec::new(),
        }
    }

    /// `text` is not among the cube's dimensions or measures, whichever `stage` is.
    pub fn lacks(
        stage: Stage,
        model: &Model,
        text: &str,
        relations: impl IntoIterator<Item = usize>,
    ) -> Self {
        let (noun, name) = (
            if stage == Stage::Measure {
                "measure"
            } else {
                "dimension"
            },
            quote(model.name()),
        );
        let cure = format!("ALTER CUBE {name} ADD {} {text}", noun.to_uppercase());
        let reason = format!("{text} is not a {noun} of cube {name}; to add it: {cure}");
        Self {
            stage,
            reason,
            relations: relations.into_iter().collect(),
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
