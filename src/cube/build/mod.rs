//! Builds segments in one pass over the facts.
//!
//! `targets` picks the ranges. `star` joins each batch of facts to the lookups, and `coder` turns
//! it into small integers. `roots` aggregates the cuboids that have no parent, and `layers` derives
//! each other cuboid from its smallest parent and writes them all.
//!
//! When the roots and the facts' values fill their share of memory, they are written out as a part of
//! their segments and the pass goes on with none. Queries merge parts just as they merge segments.
//! Lookups that do not fit are cut into `slices`, each with a pass of its own.
//!
//! Workers do the same in pieces, each an `errand`.

mod axis;
mod coder;
mod component;
mod dense;
mod errand;
mod facts;
mod gather;
mod layers;
mod lookup;
mod pass;
mod references;
mod request;
mod roots;
mod run;
mod sample;
mod slices;
mod star;
mod targets;

pub use errand::{Brief, Done, Errand};
pub use gather::Gathered;
pub use request::Request;
pub use run::{Build, Harvest};
pub use sample::Sample;
