//! SQL: statements, and what PostgreSQL means by them.

pub mod shape;
pub mod statement;
