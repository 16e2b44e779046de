//! Cubes: defining them, building them, and answering queries from them.

mod advise;
mod algebra;
mod aside;
mod build;
mod changed_times;
mod coverage;
mod cubes;
mod cuboid;
mod design;
mod expiry;
mod lattice;
mod measure;
mod merge;
mod model;
mod publication;
mod route;
mod scan;
mod schedule;
pub mod ship;
mod time;
mod truncation;

pub use advise::{Advice, advise};
pub use aside::{aside, aside_on, long_task_threads};
pub use build::{Brief, Build, Done, Errand, Gathered, Harvest, Request};
pub use changed_times::ChangedTimes;
pub use coverage::{Coverage, Extents};
pub use cubes::Cubes;
pub use cuboid::Edition;
pub use design::{Asked, Estimate, choose_if_due, estimate, optimize};
pub use expiry::{ExpiryColumn, avoids_expired, expired, expired_rows, times_before};
pub use merge::{
    Merging, drop_segments, fitting_lots, merge, retire, retired, settle, worth_joining,
};
pub use model::{Model, alter, define};
pub use publication::{Progress, Publication, counted};
pub use route::{FactRead, HIDDEN_REASON, Route, Routed, Router};
pub use scan::{CuboidRead, cuboid_bytes, rebind};
pub use schedule::Age;
