//! `DROP SCHEMA`, `DROP TABLE` and `DROP VIEW`, and what `CASCADE` takes with them.

use datafusion::sql::sqlparser::ast::{ObjectType, Statement as Sql};
use itertools::Itertools;

use super::keys::{is_unique, orphans, remove_key};
use super::schema;
use crate::catalog::{Change, Key, Oid, Policy, Relation, Snapshot, Table};
use crate::exec::access::Need;
use crate::exec::dispatch::command_name;
use crate::exec::{DATABASE, Outcome, Session, cubes};
use crate::sql::statement::{RelationName, quote};
use crate::types::{Result, SqlState, unsupported};

pub fn drop_objects(session: &mut Session, sql: &Sql) -> Result<Outcome> {
    let Sql::Drop {
        object_type: object_type @ (ObjectType::Schema | ObjectType::Table | ObjectType::View),
        if_exists,
        names,
        cascade,
        purge: false,
        temporary: false,
        table: None,
        ..
    } = sql
    else {
        return Err(unsupported(command_name(sql)));
    };
    let (tag, kind) = (
        format!("DROP {object_type}"),
        object_type.to_string().to_lowercase(),
    );
    session.check_writable(&tag)?;
    let context = session.context();
    let mut named = Vec::new();
    for name in names {
        let name = RelationName::of(name)?;
        let found = match object_type {
            ObjectType::Schema => {
                schema::owned(&context, &name.to_string()).map(|schema| schema.oid)
            }
            _ => context
                .require(&name, Need::ToDrop)
                .and_then(|found| Ok(check_kind(found, &kind)?.oid())),
        };
        let missing = format!("{kind} \"{name}\" does not exist");
        match found {
            Ok(oid) => named.push(oid),
            Err(error) => match error.state {
                SqlState::UNDEFINED_TABLE | SqlState::INVALID_SCHEMA_NAME if *if_exists => {
                    session.skip(missing);
                }
                SqlState::UNDEFINED_TABLE => return Err(error.state.error(missing)),
                _ => return Err(error),
            },
        }
    }
    drop_all(session, &named, *cascade)?;
    Ok(Outcome::Done(tag))
}

/// Drops these schemas and relations, and if `cascade` what depends on them.
pub fn drop_all(session: &mut Session, named: &[Oid], cascade: bool) -> Result<()> {
    let snapshot = session.context().snapshot;
    let removal = Removal::of(&snapshot, named);
    let what = named.iter().map(|oid| describe(&snapshot, *oid)).join(", ");
    removal.approve(session, named, &what, cascade)?;
    removal.apply(session)
}

/// The relation, if it is of this kind: `table` or `view`.
pub fn check_kind<'a>(relation: Relation<'a>, kind: &str) -> Result<Relation<'a>> {
    if relation.kind() != kind {
        return Err(SqlState::WRONG_OBJECT_TYPE
            .error(format!("\"{}\" is not a {kind}", relation.name()))
            .detail(format!("It is a {}.", relation.kind())));
    }
    Ok(relation)
}

/// Some schemas, relations and cubes, and everything that depends on them.
pub(super) struct Removal<'a> {
    snapshot: &'a Snapshot,
    /// Each before anything that it depends on.
    objects: Vec<Oid>,
    /// Foreign keys, each with its own table.
    keys: Vec<(&'a Table, &'a Key)>,
    /// Each with its own table.
    policies: Vec<(Oid, &'a Policy)>,
}

impl<'a> Removal<'a> {
    pub fn of(snapshot: &'a Snapshot, roots: &[Oid]) -> Self {
        let contents = |&root: &Oid| snapshot.relations_in(root).map(Relation::oid).chain([root]);
        let with_readers = |oid| {
            snapshot
                .dependents(oid)
                .into_iter()
                .map(|reader| reader.oid)
                .chain([oid])
        };
        let objects = roots
            .iter()
            .flat_map(contents)
            .flat_map(with_readers)
            .unique()
            .collect_vec();
        let keys = orphans(snapshot, |table, _| objects.contains(&table));
        let mut removal = Self {
            snapshot,
            objects: objects.clone(),
            keys,
            policies: Vec::new(),
        };
        removal.add_policies(|policy| objects.iter().any(|&oid| policy.reads(oid, None)));
        removal
    }

    /// Takes in those policies of the tables that stay for which `is_lost` holds.
    pub fn add_policies(&mut self, is_lost: impl Fn(&Policy) -> bool) {
        let staying = self
            .snapshot
            .accesses()
            .filter(|access| !self.objects.contains(&access.object));
        let all = staying.flat_map(|access| access.policies.iter().map(|own| (access.object, own)));
        self.policies
            .extend(all.filter(|(_, policy)| is_lost(policy)));
    }

    /// Goes through with it for a `table` that has lost `what`, and takes the foreign keys to that too.
    /// The caller then stores the table.
    pub fn shrink(
        mut self,
        session: &mut Session,
        table: &mut Table,
        what: &str,
        cascade: bool,
    ) -> Result<()> {
        self.keys = orphans(self.snapshot, |target, columns| {
            target == table.oid && !is_unique(table, columns)
        });
        self.approve(session, &[], what, cascade)?;
        table
            .keys
            .retain(|key| self.keys.iter().all(|(_, lost)| lost.oid != key.oid));
        self.apply(session)
    }

    /// Refuses to take more than was `named` unless `cascade`, and then says what else goes.
    fn approve(&self, session: &Session, named: &[Oid], what: &str, cascade: bool) -> Result<()> {
        let objects = self.objects.iter().filter(|oid| !named.contains(oid));
        let keys = self
            .keys
            .iter()
            .filter(|(table, _)| !self.objects.contains(&table.oid));
        let keys = keys
            .map(|(table, key)| format!("constraint \"{}\" on table \"{}\"", key.name, table.name));
        let others = objects
            .clone()
            .map(|oid| describe(self.snapshot, *oid))
            .chain(keys)
            .chain(self.policies.iter().map(|(table, policy)| {
                format!(
                    "policy \"{}\" on {}",
                    policy.name,
                    describe(self.snapshot, *table)
                )
            }))
            .collect_vec();
        // Dropping a fact table gives up its expired rows with the others. Nothing else does so.
        for cube in objects
            .clone()
            .filter_map(|oid| self.snapshot.cube_by_oid(*oid))
        {
            if !self.objects.contains(&cube.tables[0]) {
                cubes::check_rebuildable(self.snapshot, cube)?;
            }
        }
        if cascade || others.is_empty() {
            let notifier = session.notifier();
            others
                .iter()
                .for_each(|other| notifier.notice(format!("drop cascades to {other}")));
            return Ok(());
        }
        let drops = objects.map(|oid| {
            let (kind, name) = kind_and_name(self.snapshot, *oid);
            format!("DROP {} {}", kind.to_uppercase(), quote(name))
        });
        let hint = match drops.collect_vec().join("; ") {
            none if none.is_empty() => "Add CASCADE to drop them together.".to_owned(),
            drops => format!("Add CASCADE to drop them together, or first run {drops}."),
        };
        let verb = if others.len() == 1 {
            "depends"
        } else {
            "depend"
        };
        Err(SqlState::DEPENDENT_OBJECTS
            .error(format!(
                "cannot drop {what} because {} {verb} on it",
                others.join(", ")
            ))
            .hint(hint))
    }

    pub fn apply(&self, session: &mut Session) -> Result<()> {
        for (table, key) in &self.keys {
            remove_key(session, table.oid, key.oid)?;
        }
        for (table, policy) in &self.policies {
            let mut access = session.context().snapshot.access(*table).into_owned();
            access.policies.retain(|own| own.oid != policy.oid);
            session.add_change(Change::SetAccess(access))?;
        }
        self.objects
            .iter()
            .try_for_each(|oid| session.add_change(Change::Drop(*oid)))
    }
}

pub fn kind_and_name(snapshot: &Snapshot, oid: Oid) -> (&'static str, &str) {
    let relation = snapshot
        .relation_by_oid(oid)
        .map(|relation| (relation.kind(), relation.name()));
    let cube = snapshot.cube_by_oid(oid).map(|cube| ("cube", &*cube.name));
    let stream = snapshot.stream_by_oid(oid);
    let schema = snapshot
        .schema_by_oid(oid)
        .map(|schema| ("schema", &*schema.name));
    relation
        .or(cube)
        .or(stream.map(|stream| ("stream", &*stream.name)))
        .or(schema)
        .unwrap_or(("database", DATABASE))
}

fn describe(snapshot: &Snapshot, oid: Oid) -> String {
    let (kind, name) = kind_and_name(snapshot, oid);
    format!("{kind} \"{name}\"")
}
