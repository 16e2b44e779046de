//! The planned form of a cube.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, ExprSchemable};
use itertools::Itertools;

use super::{Layout, Options};
use crate::catalog::{Cube, Table, TimeRange};
use crate::cube::algebra::{
    canonical, relation_of, relations_of, sql_text, without_lossless_casts,
};
use crate::cube::lattice::DimensionSet;
use crate::cube::measure::{Kind, State};
use crate::cube::time::{Calendar, is_instant, parse_time, reading, time_text};
use crate::cube::truncation::Truncation;
use crate::sql::statement::quote;
use crate::types::{Result, SqlState, Tz};

/// The column that each lookup is given, true where a fact row found a row of it.
pub const MATCHED: &str = "#matched";

/// Expressions are over [`Model::schema`], where relation 0 is the fact table and relation `n + 1`
/// is the lookup of join `n`. Every lookup is left-joined, whatever the definition says.
#[derive(Clone, Debug)]
pub struct Model {
    pub record: Arc<Cube>,
    pub options: Options,
    /// Whether the definition has aggregation groups.
    pub has_groups: bool,
    pub tables: Vec<Arc<Table>>,
    /// What the definition calls each table.
    pub aliases: Vec<String>,
    pub schema: DFSchema,
    pub joins: Vec<Join>,
    pub filter: Vec<Expr>,
    /// The declared dimensions, then each join's [`MATCHED`], which every cuboid has.
    pub dimensions: Vec<Dimension>,
    /// The first is [`Kind::Rows`].
    pub states: Vec<State>,
    pub segment_by: Option<Expr>,
    /// For each cuboid, the queries that have read it since the server started.
    pub hits: Arc<[AtomicU64]>,
    /// The `SEGMENT BY` times whose raw rows have expired.
    pub expired: Option<TimeRange>,
    /// Those that parts may have. The last is the one that is built now.
    pub layouts: Vec<Layout>,
    /// By the number of an earlier layout, the model that offers no more than it has.
    pub narrower: Vec<(u32, Arc<Model>)>,
    /// What such a model does not offer.
    pub(super) hidden_dimensions: Vec<usize>,
    pub(super) hidden_states: Vec<usize>,
}

#[derive(Clone, Debug)]
pub struct Join {
    /// Pairs of equal expressions: of earlier relations, and of the lookup.
    pub keys: Vec<(Expr, Expr)>,
    /// The other conditions, which choose among a key's rows.
    pub validity: Vec<Expr>,
    /// All the conditions, in canonical form.
    pub conditions: Vec<Expr>,
}

impl Join {
    /// The last of the earlier relations that its keys read.
    pub fn parent(&self) -> usize {
        let read = self
            .keys
            .iter()
            .flat_map(|(earlier, _)| relations_of(earlier));
        read.max().unwrap_or(0)
    }
}

#[derive(Clone, Debug)]
pub struct Dimension {
    /// Its name or its text, for people.
    pub label: String,
    /// Its column in cuboid files.
    pub column: String,
    pub expr: Expr,
    pub canonical: Expr,
    pub data_type: DataType,
}

impl Model {
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// The number of dimensions that the definition lists.
    pub fn declared(&self) -> usize {
        self.dimensions.len() - self.joins.len()
    }

    /// A cuboid's declared dimensions.
    pub fn cuboid(&self, cuboid: usize) -> DimensionSet {
        DimensionSet::of_order(&self.record.cuboids[cuboid])
    }

    /// All of a cuboid's dimensions, in the order that it is sorted by.
    pub fn sort_order(&self, cuboid: usize) -> Vec<usize> {
        let declared = self.record.cuboids[cuboid]
            .iter()
            .map(|&dimension| dimension.into());
        declared
            .chain(self.declared()..self.dimensions.len())
            .collect()
    }

    /// The labels of some dimensions, as a list.
    pub fn labels(&self, dimensions: impl IntoIterator<Item = usize>) -> String {
        dimensions
            .into_iter()
            .map(|dimension| &self.dimensions[dimension].label)
            .join(", ")
    }

    pub fn cuboid_label(&self, cuboid: usize) -> String {
        self.labels(
            self.record.cuboids[cuboid]
                .iter()
                .map(|&dimension| dimension.into()),
        )
    }

    /// The state of this kind over `input`.
    pub fn state(&self, kind: &Kind, input: &Expr) -> Option<usize> {
        let input = canonical(input);
        self.states
            .iter()
            .position(|state| state.kind == *kind && canonical(&state.input) == input)
            .filter(|at| !self.hidden_states.contains(at))
    }

    /// The dimensions that a query may use, with their places.
    pub fn offered(&self) -> impl Iterator<Item = (usize, &Dimension)> {
        let all = self.dimensions.iter().enumerate();
        all.filter(|(at, _)| !self.hidden_dimensions.contains(at))
    }

    /// The dimensions that cut `time` down to a period.
    pub fn truncations(&self, time: &Expr) -> impl Iterator<Item = (usize, Truncation)> {
        let time = without_lossless_casts(time, &self.schema);
        self.offered().filter_map(move |(at, dimension)| {
            let (truncation, input) = Truncation::of(&dimension.expr, &self.schema)?;
            (without_lossless_casts(input, &self.schema) == time).then_some((at, truncation))
        })
    }

    /// The places in the schema of the columns of `relation` that the cube reads.
    pub fn used_columns(&self, relation: usize) -> Vec<usize> {
        (self.joins.iter().flat_map(|join| &join.conditions))
            .chain(&self.filter)
            .chain(self.dimensions.iter().map(|dimension| &dimension.expr))
            .chain(self.states.iter().map(|state| &state.input))
            .chain(&self.segment_by)
            .flat_map(Expr::column_refs)
            .filter(|column| relation_of(column) == Some(relation) && column.name != MATCHED)
            .filter_map(|column| self.schema.maybe_index_of_column(column))
            .sorted()
            .dedup()
            .collect()
    }

    /// `expr` as it could be written in this cube's definition.
    pub fn sql_text(&self, expr: &Expr) -> String {
        sql_text(expr, &|column| {
            let is_unique = self.schema.fields_with_unqualified_name(&column.name).len() == 1;
            let alias = relation_of(column).and_then(|relation| self.aliases.get(relation));
            alias
                .filter(|_| !is_unique)
                .into_iter()
                .chain([&column.name])
                .map(|name| quote(name))
                .join(".")
        })
    }

    /// The type of the `SEGMENT BY` expression.
    pub fn time_type(&self) -> Option<DataType> {
        self.segment_by.as_ref()?.get_type(&self.schema).ok()
    }

    /// The periods that a plain build makes segments of.
    pub fn calendar(&self) -> Calendar {
        let is_instant = self.time_type().as_ref().is_some_and(is_instant);
        Calendar {
            grain: self.options.segment_grain,
            zone: is_instant.then_some(self.options.time_zone),
        }
    }

    /// The time before which segments are not kept at `now`.
    pub fn retained_since(&self, now: i64) -> Option<i64> {
        let age = self.options.retention?;
        let oldest = age.ago(now, &self.time_type()?, self.options.time_zone)?;
        Some(self.calendar().floor(oldest))
    }

    /// The start of the period that is under way at `now`.
    pub fn period_start(&self, now: i64) -> Option<i64> {
        let now = reading(now, &self.time_type()?, self.options.time_zone);
        Some(self.calendar().floor(now))
    }

    /// The times from one value of the `SEGMENT BY` expression up to another, as written in `zone`.
    pub fn range_between(&self, (from, to): &(String, String), zone: Tz) -> Result<TimeRange> {
        let data_type = self.time_type().ok_or_else(|| {
            SqlState::NOT_IN_PREREQUISITE_STATE
                .error(format!("cube \"{}\" has no SEGMENT BY", self.name()))
                .hint("Leave the range out, or create the cube again with SEGMENT BY a date or timestamp.")
        })?;
        let range = TimeRange {
            start: parse_time(from, &data_type, zone)?,
            end: parse_time(to, &data_type, zone)?,
        };
        if range.is_empty() {
            return Err(SqlState::INVALID_PARAMETER_VALUE
                .error(format!("the segment from '{from}' to '{to}' is empty"))
                .hint("The range includes FROM and excludes TO, so TO must be later."));
        }
        Ok(range)
    }

    /// The periods of the grain that `range` reaches.
    pub fn whole_periods(&self, range: TimeRange) -> TimeRange {
        let calendar = self.calendar();
        TimeRange {
            start: calendar.floor(range.start),
            end: calendar.period(range.end - 1).end,
        }
    }

    /// A range's bounds as values of the `SEGMENT BY` expression; none for NULL or no bound.
    pub fn bounds_text(&self, range: TimeRange) -> Result<[Option<String>; 2]> {
        let text = |time: i64| match self.time_type() {
            Some(data_type) if time > TimeRange::NOT_NULL.start && time < i64::MAX => {
                time_text(time, &data_type, self.options.time_zone).map(Some)
            }
            _ => Ok(None),
        };
        Ok([text(range.start)?, text(range.end)?])
    }

    /// A range in words.
    pub fn range_text(&self, range: TimeRange) -> Result<String> {
        Ok(match self.bounds_text(range)? {
            [Some(start), Some(end)] => format!("{start} to {end}"),
            [Some(start), None] => format!("{start} onward"),
            [None, Some(end)] => format!("before {end}"),
            [None, None] if range == TimeRange::NULL => "NULL times".into(),
            [None, None] => "all rows".into(),
        })
    }
}
