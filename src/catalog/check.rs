//! What must hold of every snapshot: names are unique, and whatever a record refers to exists.

use super::{Change, Column, Cube, Oid, Relation, Segment, Snapshot, Stream, Table, View};
use crate::limits::MAX_STREAMS;
use crate::types::{Error, Result, SqlState};

impl Snapshot {
    /// Refuses a change that would break this snapshot.
    pub(super) fn check(&self, change: &Change) -> Result<()> {
        match change {
            Change::CreateSchema(schema) => {
                let mut others = self.schemas().filter(|other| other.oid != schema.oid);
                match others.any(|other| other.name == schema.name) {
                    true => Err(SqlState::DUPLICATE_SCHEMA
                        .error(format!("schema \"{}\" already exists", schema.name))),
                    false => Ok(()),
                }
            }
            Change::CreateTable(table) => self.check_table(table),
            Change::AddFiles { table: oid, .. }
            | Change::Advance { stream: oid, .. }
            | Change::Touch { cube: oid, .. }
            | Change::Settle { cube: oid, .. } => self.check_exist(&[*oid]),
            Change::RemoveFiles { table, files } => {
                let held: foldhash::HashSet<_> =
                    self.files(*table).iter().map(|file| &file.file).collect();
                match files.iter().all(|file| held.contains(&file.file)) {
                    true => Ok(()),
                    false => Err(SqlState::UNDEFINED_OBJECT
                        .error("rows in the same file of the table were updated or deleted")),
                }
            }
            Change::CreateView(view) => self.check_view(view),
            Change::CreateCube(cube) => {
                if self
                    .cube(&cube.name)
                    .is_some_and(|holder| holder.oid != cube.oid)
                {
                    return Err(SqlState::DUPLICATE_OBJECT
                        .error(format!("cube \"{}\" already exists", cube.name)));
                }
                check_layouts(
                    cube,
                    self.built(cube.oid).segments.iter().map(AsRef::as_ref),
                )?;
                self.check_exist(&cube.tables)
            }
            Change::CreateStream(stream) => self.check_stream(stream),
            // What another transaction has dropped since can be dropped again.
            Change::Drop(oid) => {
                let readers = self.dependents(*oid);
                let readers = readers.iter().map(|reader| (reader.kind, reader.name));
                let contents = self
                    .relations_in(*oid)
                    .map(|held| (held.kind(), held.name()));
                let referrers = self.referrers(*oid).map(|table| ("table", &*table.name));
                let first = readers.chain(contents).chain(referrers).next();
                first.map_or(Ok(()), |(kind, name)| Err(depends(kind, name)))
            }
            Change::CreateRole(role) => match self.role(&role.name) {
                Some(holder) if holder.oid != role.oid => Err(SqlState::DUPLICATE_OBJECT
                    .error(format!("role \"{}\" already exists", role.name))),
                _ => Ok(()),
            },
            Change::SetAccess(access) if access.object != Oid::DATABASE => {
                self.check_exist(&[access.object])
            }
            Change::SetAccess(_) | Change::DropRole(_) | Change::Job { .. } => Ok(()),
            Change::Publish {
                cube, remove, add, ..
            } => {
                check_layouts(self.cube_by_oid(*cube).ok_or_else(dropped)?, add)?;
                let built = self.built(*cube);
                let kept = built.segments.iter().map(|segment| segment.range);
                let mut ranges: Vec<_> = kept.filter(|range| !remove.contains(range)).collect();
                ranges.extend(add.iter().map(|segment| segment.range));
                ranges.sort_unstable();
                if ranges.windows(2).any(|pair| pair[1].start < pair[0].end) {
                    return Err(SqlState::NOT_IN_PREREQUISITE_STATE
                        .error("a new segment overlaps one that the cube has"));
                }
                Ok(())
            }
        }
    }

    fn check_table(&self, table: &Table) -> Result<()> {
        self.check_name(table.schema, &table.name, table.oid)?;
        for (target, numbers) in table.keys.iter().filter_map(|key| key.target()) {
            if target != table.oid {
                self.check_columns(target, numbers.iter().copied())?;
            }
        }
        let Some(old) = self.table_by_oid(table.oid) else {
            return Ok(());
        };
        let shape = |column: &Column| (column.number, column.not_null);
        if let Some(stream) = self.streams().find(|stream| stream.rejects == table.oid)
            && (table.has_enforced_key()
                || !old
                    .columns
                    .iter()
                    .map(shape)
                    .eq(table.columns.iter().map(shape)))
        {
            return Err(SqlState::DEPENDENT_OBJECTS
                .error(format!(
                    "table \"{}\" holds the rejects of stream \"{}\"",
                    old.name, stream.name
                ))
                .detail("It must keep its columns, and take any row."));
        }
        let lacks = |number| !has(&table.columns, number);
        if let Some(view) = self
            .views()
            .find(|view| view.columns_read(table.oid).any(lacks))
        {
            return Err(depends("view", &view.name));
        }
        for referrer in self.referrers(table.oid) {
            let targets = referrer.keys.iter().filter_map(|key| key.target());
            let mut numbers = targets
                .filter(|(target, _)| *target == table.oid)
                .flat_map(|(_, numbers)| numbers);
            if numbers.any(|number| lacks(*number)) {
                return Err(depends("table", &referrer.name));
            }
        }
        Ok(())
    }

    fn check_stream(&self, stream: &Stream) -> Result<()> {
        let others = || self.streams().filter(|other| other.oid != stream.oid);
        if others().any(|other| other.name == stream.name) {
            return Err(SqlState::DUPLICATE_OBJECT
                .error(format!("stream \"{}\" already exists", stream.name)));
        }
        if others().count() >= MAX_STREAMS {
            return Err(SqlState::LIMIT_EXCEEDED
                .error(format!("there can be at most {MAX_STREAMS} streams")));
        }
        self.check_exist(&[stream.table, stream.rejects])
    }

    fn check_view(&self, view: &View) -> Result<()> {
        self.check_name(view.schema, &view.name, view.oid)?;
        for used in view.used() {
            self.check_columns(used, view.columns_read(used))?;
        }
        let readers = self.dependents(view.oid);
        let mut readers = readers.iter().map(|reader| reader.oid).chain([view.oid]);
        if readers.any(|reader| view.used().any(|used| used == reader)) {
            return Err(SqlState::INVALID_DEFINITION
                .error(format!("view \"{}\" would read itself", view.name)));
        }
        Ok(())
    }

    fn check_name(&self, schema: Oid, name: &str, oid: Oid) -> Result<()> {
        self.check_exist(&[schema])?;
        if self
            .relation(schema, name)
            .is_some_and(|holder| holder.oid() != oid)
        {
            return Err(
                SqlState::DUPLICATE_TABLE.error(format!("relation \"{name}\" already exists"))
            );
        }
        Ok(())
    }

    fn check_columns(&self, relation: Oid, mut numbers: impl Iterator<Item = i16>) -> Result<()> {
        let columns = self.relation_by_oid(relation).map(Relation::columns);
        match columns.is_some_and(|columns| numbers.all(|number| has(columns, number))) {
            true => Ok(()),
            false => Err(dropped()),
        }
    }

    fn check_exist(&self, oids: &[Oid]) -> Result<()> {
        let exists = |&oid: &Oid| {
            self.schema_by_oid(oid).is_some()
                || self.relation_by_oid(oid).is_some()
                || self.cube_by_oid(oid).is_some()
                || self.stream_by_oid(oid).is_some()
        };
        oids.iter().all(exists).then_some(()).ok_or_else(dropped)
    }
}

/// A part of a layout that its cube has forgotten could never be read.
fn check_layouts<'a>(cube: &Cube, segments: impl IntoIterator<Item = &'a Segment>) -> Result<()> {
    let mut parts = segments.into_iter().flat_map(|segment| &segment.parts);
    match parts
        .all(|part| part.layout == cube.layout || cube.earlier_layouts.contains_key(&part.layout))
    {
        true => Ok(()),
        false => {
            Err(SqlState::NOT_IN_PREREQUISITE_STATE
                .error("the cube was built while it was altered"))
        }
    }
}

fn has(columns: &[Column], number: i16) -> bool {
    columns.iter().any(|column| column.number == number)
}

fn depends(kind: &str, name: &str) -> Error {
    SqlState::DEPENDENT_OBJECTS.error(format!(
        "{kind} \"{name}\" depends on what is being dropped"
    ))
}

fn dropped() -> Error {
    SqlState::UNDEFINED_OBJECT.error("something that the transaction uses has been dropped")
}
