//! Stands in for the Kafka client in a build that has none, where streams are kept but cannot run.

use std::time::Duration;

use super::options::Source;
use crate::catalog::Offsets;
use crate::types::{Result, SqlState};

pub enum Client {}

impl Client {
    pub fn new(Source { topic, properties }: Source, _prefetch: usize) -> Result<Self> {
        drop((topic, properties));
        Err(SqlState::FEATURE_NOT_SUPPORTED
            .error("streams need the feature \"kafka\", which this build lacks")
            .hint("Build Orthant with --features kafka, or with --features full."))
    }

    pub fn ends(&self) -> Result<Offsets> {
        match *self {}
    }

    pub fn bounds(&self) -> Result<[Offsets; 2]> {
        match *self {}
    }

    pub fn assign(&self, _: &Offsets, _: &Offsets) -> Result<()> {
        match *self {}
    }

    pub fn poll(&self, _: Duration, _: impl FnOnce(i32, i64, Option<&[u8]>)) -> Result<()> {
        match *self {}
    }

    pub fn positions(&self) -> Result<Offsets> {
        match *self {}
    }
}
