//! What stands in the way of dropping a table or a view.

use std::sync::Arc;

use super::{Oid, Snapshot, Table};

/// A view or cube that reads a table or view, or a stream that writes to a table.
#[derive(Clone, Copy, Debug)]
pub struct Dependent<'a> {
    pub oid: Oid,
    /// `view`, `cube` or `stream`.
    pub kind: &'static str,
    pub name: &'a str,
}

impl Snapshot {
    /// The other tables that have a foreign key to this one.
    pub fn referrers(&self, oid: Oid) -> impl Iterator<Item = &Arc<Table>> {
        self.tables().filter(move |table| {
            let mut targets = table.keys.iter().filter_map(|key| key.target());
            table.oid != oid && targets.any(|(target, _)| target == oid)
        })
    }

    /// The views, cubes and streams that use `oid`, directly or not, each before anything that it uses.
    pub fn dependents(&self, oid: Oid) -> Vec<Dependent<'_>> {
        let mut found = Vec::new();
        self.collect_dependents(oid, &mut found);
        found
    }

    fn collect_dependents<'a>(&'a self, used: Oid, found: &mut Vec<Dependent<'a>>) {
        let views = self
            .views()
            .filter(|view| view.used().any(|oid| oid == used));
        let views = views.map(|view| (view.oid, "view", &view.name));
        let cubes = self.cubes_reading(used);
        let cubes = cubes.map(|cube| (cube.oid, "cube", &cube.name));
        let streams = self.streams();
        let streams = streams.filter(|stream| [stream.table, stream.rejects].contains(&used));
        let streams = streams.map(|stream| (stream.oid, "stream", &stream.name));
        for (oid, kind, name) in views.chain(cubes).chain(streams) {
            if found.iter().all(|known| known.oid != oid) {
                self.collect_dependents(oid, found);
                found.push(Dependent { oid, kind, name });
            }
        }
    }
}
