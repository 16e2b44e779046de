//! Cubes: defining them, building them, and answering queries from them.

mod algebra;
mod build;
mod coverage;
mod cubes;
mod cuboid;
mod lattice;
mod measure;
mod model;
mod route;
mod scan;
mod time;
mod truncation;

pub use build::{Progress, Publication, Request, build};
pub use coverage::Coverage;
pub use cubes::Cubes;
pub use cuboid::Edition;
pub use model::{Model, define};
pub use route::{FactRead, Route, Routed, Router};
pub use scan::{CuboidRead, rebind};
