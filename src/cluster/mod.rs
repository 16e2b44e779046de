//! Builds and heavy raw queries on other machines, through Apache DataFusion Ballista.
//!
//! Ballista schedules tasks, tries them again and shuffles their rows. What a task does is ours: a
//! `TasksExec` gives each one a share of the facts, and either an errand of a build or the lower
//! part of a query's plan.

mod client;
mod codec;
mod errands;
mod failure;
mod link;
mod options;
mod remote;
mod scheduler;
mod split_query;
mod spread;
mod tasks;
mod worker;

pub use client::Cluster;
pub use link::Membership;
pub use options::WorkerConfig;
pub use scheduler::schedule;
pub use worker::work;
