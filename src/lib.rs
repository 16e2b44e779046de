//! Orthant: an OLAP database that speaks the PostgreSQL protocol.

pub mod catalog;
pub mod cli;

pub mod cube;
pub mod exec;
pub mod ops;

pub mod generate;
pub mod http;

pub mod limits;

pub mod sql;
pub mod storage;

pub mod types;
pub mod wire;
