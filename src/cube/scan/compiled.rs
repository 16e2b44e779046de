//! What to read from a cuboid, whatever the parameters.

use std::collections::BTreeSet;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;
use itertools::Itertools;

use super::filter::Test;
use super::window::{Ragged, Window};
use crate::catalog::{CuboidFile, Part, Segment};
use crate::cube::coverage::Coverage;
use crate::cube::cuboid::Edition;
use crate::cube::measure::Kind;
use crate::cube::model::StoredCuboid;
use crate::cube::{Cubes, Model};
use crate::types::Result;

/// What a plan calls the rows that a scan gives.
pub const CUBOID: &str = "cuboid";

/// A column that a scan can give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reading {
    Dimension(usize),
    /// A state. That of [`Kind::Nulls`] reads as the number of inputs that are *not* NULL.
    State(usize),
    /// The size of a [`Kind::Set`].
    Distinct(usize),
}

impl Reading {
    pub fn column(self) -> Column {
        let name = match self {
            Self::Dimension(at) => format!("d{at}"),
            Self::State(at) => format!("s{at}"),
            Self::Distinct(at) => format!("n{at}"),
        };
        Column::new(Some(TableReference::bare(CUBOID)), name)
    }

    pub fn of(column: &Column) -> Option<Self> {
        column
            .relation
            .as_ref()
            .filter(|relation| relation.table() == CUBOID)?;
        let (letter, at) = column.name.split_at_checked(1)?;
        let reading = match letter {
            "d" => Self::Dimension,
            "s" => Self::State,
            _ => Self::Distinct,
        };
        at.parse().ok().map(reading)
    }

    /// The readings that `exprs` use.
    pub fn all_in<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> BTreeSet<Self> {
        exprs
            .into_iter()
            .flat_map(Expr::column_refs)
            .filter_map(Self::of)
            .collect()
    }

    pub fn dimension(self) -> Option<usize> {
        match self {
            Self::Dimension(at) => Some(at),
            _ => None,
        }
    }

    pub fn schema(model: &Model, readings: impl IntoIterator<Item = Self>) -> Result<DFSchema> {
        let field = |reading: Self| {
            let data_type = match reading {
                Self::Dimension(at) => model.dimensions[at].data_type.clone(),
                Self::State(at) => model.states[at].data_type.clone(),
                Self::Distinct(_) => DataType::Int64,
            };
            let Column { relation, name, .. } = reading.column();
            (relation, Arc::new(Field::new(name, data_type, true)))
        };
        Ok(DFSchema::new_with_metadata(
            readings.into_iter().map(field).collect(),
            Default::default(),
        )?)
    }
}

/// What the router asks of a cube.
pub struct ScanSpec {
    /// For each layout, the file to read, if one has all the dimensions. The last is never missing.
    pub files: Vec<Option<usize>>,
    /// Rows are grouped by the dimensions among these.
    pub readings: BTreeSet<Reading>,
    /// Conditions over [`Reading`]s, each with the one dimension that it reads.
    pub filters: Vec<(usize, Expr)>,
    /// The query's conditions over the cube's tables, which may bound the `SEGMENT BY` time.
    pub conditions: Vec<Expr>,
    pub ragged: Vec<Ragged>,
    /// The joins whose lookups the answer depends on.
    pub joins: Vec<usize>,
    /// Whether to give one row, of NULLs, when nothing matches.
    pub is_total: bool,
}

pub struct Scan {
    pub edition: Arc<Edition>,
    /// The cuboid that is read, or that older files stand in for.
    pub cuboid: usize,
    pub schema: DFSchema,
    /// For each layout that can serve the scan, the file to read.
    files: Vec<Option<usize>>,
    pub(super) cubes: Arc<Cubes>,
    pub(super) readings: Vec<Reading>,

    pub(super) keys: Vec<usize>,
    /// The states that are rolled up.
    pub(super) states: Vec<usize>,
    /// For each reading, the count of NULL inputs that it depends on.
    pub(super) nulls: Vec<Option<usize>>,
    pub(super) tests: Vec<(usize, Test)>,
    pub(super) window: Window,
    pub(super) ragged: Vec<Ragged>,
    pub(super) joins: Vec<usize>,
    pub(super) is_total: bool,
    /// That of the latest execution, which is the next one's too unless a table has changed.
    pub(super) coverage: ArcSwapOption<Coverage>,
}

impl Scan {
    pub fn compile(cubes: &Arc<Cubes>, edition: &Arc<Edition>, spec: ScanSpec) -> Result<Self> {
        let model = &edition.model;
        let readings = spec.readings.into_iter().collect_vec();
        let nulls_of = |reading: &Reading| match *reading {
            Reading::State(at) if model.states[at].kind == Kind::Nulls => Some(at),
            Reading::State(at)
                if model.states[at].kind == Kind::Sum && edition.inputs(at).has_nulls =>
            {
                model.state(&Kind::Nulls, &model.states[at].input)
            }
            _ => None,
        };
        let nulls = readings.iter().map(nulls_of).collect_vec();
        let states = readings.iter().filter_map(|reading| match *reading {
            Reading::State(at) | Reading::Distinct(at) => Some(at),
            Reading::Dimension(_) => None,
        });
        let states = states
            .chain(nulls.iter().flatten().flat_map(|&nulls| [0, nulls]))
            .sorted()
            .dedup()
            .collect_vec();
        let files = spec.files.iter().zip(&model.layouts);
        let files =
            files.map(|(file, layout)| file.filter(|_| states.iter().all(|&at| layout.states[at])));

        let mut tests = Vec::new();
        for (dimension, conditions) in spec.filters.into_iter().into_group_map() {
            let schema = Reading::schema(model, [Reading::Dimension(dimension)])?;
            let condition = conjunction(conditions).expect("a group is not empty");
            tests.push((dimension, Test::compile(condition, &schema, &cubes.state)?));
        }
        Ok(Self {
            edition: edition.clone(),
            cuboid: spec
                .files
                .last()
                .copied()
                .flatten()
                .expect("a cuboid was chosen"),
            files: files.collect(),
            schema: Reading::schema(model, readings.iter().copied())?,
            cubes: cubes.clone(),

            keys: readings
                .iter()
                .filter_map(|reading| reading.dimension())
                .collect(),
            states,
            readings,
            nulls,
            tests,
            window: Window::compile(
                model.segment_by.as_ref(),
                &model.schema,
                &spec.conditions,
                &cubes.state,
            )?,
            ragged: spec.ragged,
            joins: spec.joins,
            is_total: spec.is_total,
            coverage: ArcSwapOption::empty(),
        })
    }

    /// The file of a part that is read, and what it holds, unless the part lacks something.
    pub(super) fn file<'a>(&'a self, part: &'a Part) -> Option<(&'a CuboidFile, &'a StoredCuboid)> {
        let model = &self.edition.model;
        let layout = model.layout(part.layout)?;
        let file = self.files[layout]?;
        Some((&part.cuboids[file], &model.layouts[layout].cuboids[file]))
    }

    /// Whether a segment has every dimension and state that is read.
    pub fn is_served_by(&self, segment: &Segment) -> bool {
        segment.parts.iter().all(|part| self.file(part).is_some())
    }

    /// The cuboid's dimensions, if a segment that is never built again lacks something that is read.
    pub fn lacking_in_final(&self) -> Vec<usize> {
        let Edition { model, built, .. } = &*self.edition;
        let lacks = built
            .real()
            .any(|segment| model.is_final(segment) && !self.is_served_by(segment));
        model.cuboid(self.cuboid).iter().filter(|_| lacks).collect()
    }

    /// Every file that it may read.
    pub fn files(&self) -> impl Iterator<Item = &CuboidFile> {
        let files = self.edition.parts().filter_map(|(_, part)| self.file(part));
        files.map(|(file, _)| file)
    }

    pub fn rows(&self) -> u64 {
        self.files().map(|file| file.rows).sum()
    }
}
