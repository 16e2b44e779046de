//! What the log says of a query: its text, and how it read its tables. Each is made once for a plan.

use std::hash::Hash;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

use crate::cube::{FactRead, HIDDEN_REASON, Route, Routed};
use crate::exec::Context;
use crate::limits::LOGGED_QUERY_BYTES;
use crate::sql::statement::quote;
use crate::types::{PgType, Result};

fn digest(value: impl Hash) -> u64 {
    let mut digest = Xxh3Default::new();
    value.hash(&mut digest);
    digest.digest()
}

#[derive(Serialize, Deserialize)]
pub struct Text {
    pub(super) digest: u64,
    /// With `?` for the literals that it filters by.
    pub shape: String,
    /// None if it is too long.
    pub example: Option<Example>,
}

/// What it takes to plan a query again.
#[derive(Serialize, Deserialize)]
pub struct Example {
    pub sql: String,
    pub declared: Vec<Option<PgType>>,
    pub search_path: Vec<String>,
    pub zone: String,
}

impl Text {
    pub fn new(
        context: &Context,
        mut shape: String,
        sql: &str,
        declared: &[Option<PgType>],
    ) -> Self {
        let digest = digest((&shape, declared, &context.search_path, context.zone.name()));
        shape.truncate(shape.floor_char_boundary(LOGGED_QUERY_BYTES));
        shape.shrink_to_fit();
        let example = (sql.len() <= LOGGED_QUERY_BYTES).then(|| Example {
            sql: sql.into(),
            declared: declared.into(),
            search_path: context.search_path.to_vec(),
            zone: context.zone.name().into(),
        });
        Self {
            digest,
            shape,
            example,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Reads {
    pub(super) digest: u64,
    /// `hybrid` also where some tables are read from cubes and others raw.
    pub route: String,
    /// Those that were read, or else those that came closest.
    pub cubes: Vec<String>,
    pub cuboid: Option<String>,
    pub reason: Option<String>,
    /// Whether a table was read whole.
    pub is_raw: bool,
    /// Whether `reason` may tell of rows that the user may not read.
    #[serde(default)]
    pub is_guarded: bool,
}

impl Reads {
    /// None if the plan reads no table. `otherwise` is why one that no aggregate reads is raw.
    pub fn of(context: &Context, routed: &Routed, otherwise: &str) -> Result<Option<Self>> {
        let reads = routed.fact_reads(&context.snapshot, otherwise)?;
        let (tables, routes) = (
            routed.raw_tables()?,
            reads.iter().map(|read| read.route).unique().collect_vec(),
        );
        let route = match routes[..] {
            [] if tables.is_empty() => return Ok(None),
            [] => Route::Raw,
            [only] => only,
            _ => Route::Hybrid,
        };
        let joined = |cell: fn(&FactRead) -> &Option<String>| {
            let text = reads.iter().flat_map(cell).unique().join("; ");
            (!text.is_empty())
                .then(|| text[..text.floor_char_boundary(LOGGED_QUERY_BYTES)].to_owned())
        };
        let no_cube = || {
            let names = tables
                .iter()
                .map(|(_, table)| quote(&table.name))
                .unique()
                .join(", ");
            reads
                .is_empty()
                .then(|| format!("no cube is defined on {names}"))
        };
        let cubes = reads
            .iter()
            .filter_map(|read| read.cube.clone())
            .unique()
            .collect_vec();
        let (cuboid, reason) = (
            joined(|read| &read.cuboid),
            joined(|read| &read.reason).or_else(no_cube),
        );
        Ok(Some(Self {
            digest: digest((route, &cubes, &cuboid, &reason, routed.is_guarded)),
            is_guarded: routed.is_guarded,
            route: route.to_string(),
            is_raw: reads.is_empty() || routes.contains(&Route::Raw),
            cubes,
            cuboid,
            reason,
        }))
    }
}

/// How one execution read its tables, as far as the role that asks may know.
#[derive(Clone)]
pub struct Provenance {
    reads: Arc<Reads>,
    hides_reason: bool,
}

impl Provenance {
    pub(in crate::exec) fn new(context: &Context, reads: &Arc<Reads>) -> Self {
        Self {
            reads: reads.clone(),
            hides_reason: reads.is_guarded && !context.actor.is_superuser(),
        }
    }

    pub fn route(&self) -> &str {
        &self.reads.route
    }

    /// The cubes that were read, or else those that came closest.
    pub fn cubes(&self) -> &[String] {
        &self.reads.cubes
    }

    /// The same as one text.
    pub fn cube_name(&self) -> Option<String> {
        (!self.cubes().is_empty()).then(|| self.cubes().join(", "))
    }

    pub fn cuboid(&self) -> Option<&str> {
        self.reads.cuboid.as_deref()
    }

    pub fn reason(&self) -> Option<&str> {
        let reason = self.reads.reason.as_deref();
        reason.map(|own| {
            if self.hides_reason {
                HIDDEN_REASON
            } else {
                own
            }
        })
    }
}
