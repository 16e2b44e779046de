//! Orthant: an OLAP database that speaks the PostgreSQL protocol.

pub mod catalog;

pub mod exec;

pub mod generate;

pub mod limits;

pub mod sql;
pub mod storage;

pub mod types;
