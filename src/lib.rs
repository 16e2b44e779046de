//! Orthant: an OLAP database that speaks the PostgreSQL protocol.
//!
//! # One query, from socket to disk
//!
//! 1. [`wire::serve`] gives each connection an [`exec::Session`], and passes it the text.
//! 2. [`sql::shape::Shape`] sets the text's literals aside. If the rest has been seen before, its
//!    plan is at hand, and step 5 is next.
//! 3. [`sql::Planner`] gives the query PostgreSQL's meaning, as a DataFusion plan over the tables
//!    of a [`catalog::Snapshot`].
//! 4. [`cube::Router`] rewrites each aggregate that a cube can answer into a [`cube::CuboidRead`].
//!    The rest stays with DataFusion, which scans a [`ops::RawTable`].
//! 5. [`cube::Coverage`] says which fact rows the segments hold. Any others are read raw.
//! 6. [`cube::CuboidRead::run`] takes decoded columns from the [`storage::Cache`], seeks the rows
//!    that pass, and rolls them up with an [`ops::Grouper`].
//! 7. [`types::ColumnPrinter`] writes the rows into the socket's buffer.
//!
//! A request to [`http::serve`] takes the same steps, in a session of its own.
//!
//! # One build
//!
//! A statement or a schedule queues a [`catalog::Job`]. In its turn, a [`cube::Build`] reads the facts
//! that no segment holds with [`storage::TableReader`]s, joins them through [`ops::Lookup`]s, and
//! writes cuboids to a [`storage::Staging`]. A [`cluster::Cluster`] may have workers do that for it.
//! One [`catalog::Catalog::commit_upkeep`] then publishes all of its segments, and records the job.

#![deny(rustdoc::broken_intra_doc_links)]

pub mod backend;
pub mod catalog;
pub mod cli;
#[cfg_attr(not(feature = "cluster"), path = "cluster/absent.rs")]
pub mod cluster;
pub mod cube;
pub mod exec;
pub mod generate;
pub mod http;
pub mod limits;
mod net;
pub mod ops;
mod priority;
pub mod sql;
pub mod storage;
pub mod tls;
pub mod types;
pub mod wire;
