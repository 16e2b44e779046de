//! The relations of `pg_catalog` that describe schemas, tables, views and their columns.

use super::access::access_list;
use super::class::{Class, Kind};
use super::inventory::Inventory;
use super::types::{collation, storage};
use super::view::{Definition, Row, Rows::Kept};
use crate::types::Privilege;

const PG_CLASS: u32 = 1259;
const PG_NAMESPACE: u32 = 2615;
const PG_REWRITE: u32 = 2618;

pub const VIEWS: &[Definition] = &[
    Definition(PG_NAMESPACE, "pg_namespace", "oid oid, nspname name, nspowner oid 10, nspacl _text", Kept(namespaces)),
    Definition(PG_CLASS, "pg_class",
        "oid oid, relname name, relnamespace oid, reltype oid, reloftype oid, relowner oid, relam oid,
        relfilenode oid, reltablespace oid, relpages int4, reltuples float4, relallvisible int4,
        relallfrozen int4, reltoastrelid oid, relhasindex bool, relisshared bool, relpersistence char,
        relkind char, relnatts int2, relchecks int2, relhasrules bool, relhastriggers bool,
        relhassubclass bool, relrowsecurity bool, relforcerowsecurity bool, relispopulated bool t,
        relreplident char, relispartition bool, relrewrite oid, relacl _text, reloptions _text,
        relpartbound text",
        Kept(classes)),
    Definition(1249, "pg_attribute",
        "attrelid oid, attname name, atttypid oid, attlen int2, attnum int2, atttypmod int4,
        attndims int2, attbyval bool, attalign char i, attstorage char, attcompression char,
        attnotnull bool, atthasdef bool, atthasmissing bool, attidentity char, attgenerated char,
        attisdropped bool, attislocal bool t, attinhcount int2, attcollation oid, attstattarget int2,
        attacl _text, attoptions _text, attfdwoptions _text",
        Kept(attributes)),
    Definition(2604, "pg_attrdef", "oid oid, adrelid oid, adnum int2, adbin text", Kept(defaults)),
    Definition(2609, "pg_description", "objoid oid, classoid oid, objsubid int4, description text", Kept(descriptions)),
    Definition(PG_REWRITE, "pg_rewrite",
        "oid oid, rulename name _RETURN, ev_class oid, ev_type char 1, ev_enabled char O,
        is_instead bool t",
        Kept(rules)),
    Definition(2608, "pg_depend",
        "classid oid, objid oid, objsubid int4, refclassid oid, refobjid oid, refobjsubid int4,
        deptype char",
        Kept(dependencies)),
    Definition(12_000, "pg_tables",
        "schemaname name, tablename name, tableowner name, tablespace name, hasindexes bool,
        hasrules bool, hastriggers bool, rowsecurity bool",
        Kept(tables)),
    Definition(12_001, "pg_views", "schemaname name, viewname name, viewowner name, definition text", Kept(views)),
    Definition(12_002, "pg_stat_user_tables", "relid oid, schemaname name, relname name, n_live_tup int8, n_dead_tup int8", Kept(statistics)),
];

fn namespaces(all: &Inventory) -> Vec<Row> {
    all.schemas
        .iter()
        .map(|(oid, (name, _))| {
            row![
                oid = oid,
                nspname = name,
                nspowner = all.access(*oid).owner,
                nspacl = access_list(all, *oid, Privilege::OF_SCHEMA)
            ]
        })
        .collect()
}

fn has_index(class: &Class) -> bool {
    class.keys().iter().any(|key| key.target().is_none())
}

fn classes(all: &Inventory) -> Vec<Row> {
    let row = |class: &Class| {
        let (kind, method, rows) = match class.kind {
            Kind::Table(_, rows) => ('r', 2, rows),
            Kind::Index(..) => ('i', 403, None),
            Kind::View(..) | Kind::System(_) => ('v', 0, None),
        };
        // PostgreSQL keeps foreign keys by triggers, and psql looks for them only if it sees those.
        let has_links = class.keys().iter().any(|key| key.target().is_some());
        let is_invoked = matches!(&class.kind, Kind::View(view, _) if view.security_invoker);
        row![
            oid = class.oid,
            reloptions = is_invoked.then_some("{security_invoker=true}"),
            relname = class.name,
            relnamespace = class.schema,
            relowner = all.access(class.oid).owner,
            relacl = access_list(all, class.oid, Privilege::OF_RELATION).filter(|_| kind != 'i'),
            relrowsecurity = kind == 'r' && all.access(class.oid).row_security,
            relforcerowsecurity = kind == 'r' && all.access(class.oid).binds_owner,
            relam = method,
            reltuples = rows.map_or("-1".into(), |rows| rows.to_string()),
            relhasindex = has_index(class),
            relpersistence = if class.is_temporary { 't' } else { 'p' },
            relkind = kind,
            relnatts = class.columns().len(),
            relhasrules = kind == 'v',
            relhastriggers = has_links,
            relreplident = if kind == 'r' { 'd' } else { 'n' },
        ]
    };
    all.classes.values().map(row).collect()
}

fn attributes(all: &Inventory) -> Vec<Row> {
    let rows = all.columns().map(|(class, column)| {
        let pg_type = column.pg_type;
        row![
            attrelid = class.oid,
            attname = column.name,
            atttypid = pg_type.oid(),
            attlen = pg_type.size(),
            attnum = column.number,
            atttypmod = pg_type.typmod(),
            attbyval = (1..=8).contains(&pg_type.size()),
            attstorage = storage(pg_type),
            attnotnull = column.not_null,
            atthasdef = class.table().is_some() && column.default.is_some(),
            attcollation = collation(pg_type),
            attstattarget = None::<i16>,
        ]
    });
    rows.collect()
}

fn defaults(all: &Inventory) -> Vec<Row> {
    let rows = all.classes.values().flat_map(|class| {
        class.defaults().map(|(column, text)| {
            row![
                oid = class.column_oid(column),
                adrelid = class.oid,
                adnum = column.number,
                adbin = text
            ]
        })
    });
    rows.collect()
}

fn descriptions(all: &Inventory) -> Vec<Row> {
    let schemas = all
        .schemas
        .iter()
        .map(|(&oid, (_, comment))| (oid, PG_NAMESPACE, 0, comment.as_ref()));
    let classes = all
        .classes
        .values()
        .map(|class| (class.oid, PG_CLASS, 0, class.comment()));
    let columns = all
        .columns()
        .map(|(class, column)| (class.oid, PG_CLASS, column.number, column.comment.as_ref()));
    let rows = schemas
        .chain(classes)
        .chain(columns)
        .filter_map(|(oid, catalog, number, text)| {
            Some(row![
                objoid = oid,
                classoid = catalog,
                objsubid = number,
                description = text?
            ])
        });
    rows.collect()
}

/// A view's rule has the view's own oid.
fn rules(all: &Inventory) -> Vec<Row> {
    let views = all
        .classes
        .values()
        .filter(|class| matches!(class.kind, Kind::View(..)));
    views
        .map(|view| row![oid = view.oid, ev_class = view.oid])
        .collect()
}

fn dependencies(all: &Inventory) -> Vec<Row> {
    let mut rows = Vec::new();
    for class in all.classes.values() {
        let Kind::View(view, _) = &class.kind else {
            continue;
        };
        let read = view.used().flat_map(|used| {
            let columns: Vec<i16> = view.columns_read(used).collect();
            let whole = columns.is_empty().then_some(0);
            columns
                .into_iter()
                .chain(whole)
                .map(move |number| (used, number, 'n'))
        });
        rows.extend(read.chain([(view.oid, 0, 'i')]).map(|(oid, number, kind)| {
            row![
                classid = PG_REWRITE,
                objid = view.oid,
                refclassid = PG_CLASS,
                refobjid = oid,
                refobjsubid = number,
                deptype = kind
            ]
        }));
    }
    rows
}

fn tables(all: &Inventory) -> Vec<Row> {
    let tables = all.classes.values().filter(|class| class.table().is_some());
    tables
        .map(|class| {
            row![
                schemaname = all.schema_of(class),
                tablename = class.name,
                tableowner = all.owner_name(class.oid),
                rowsecurity = all.access(class.oid).row_security,
                hasindexes = has_index(class)
            ]
        })
        .collect()
}

fn views(all: &Inventory) -> Vec<Row> {
    let rows = all.classes.values().filter_map(|class| match &class.kind {
        Kind::View(view, _) => Some(row![
            schemaname = all.schema_of(class),
            viewname = class.name,
            viewowner = all.owner_name(class.oid),
            definition = view.query
        ]),
        _ => None,
    });
    rows.collect()
}

fn statistics(all: &Inventory) -> Vec<Row> {
    let rows = all.classes.values().filter_map(|class| match class.kind {
        Kind::Table(_, rows) => Some(row![
            relid = class.oid,
            schemaname = all.schema_of(class),
            relname = class.name,
            n_live_tup = rows
        ]),
        _ => None,
    });
    rows.collect()
}
