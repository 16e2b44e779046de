//! The relations of `pg_catalog` that describe keys and `NOT NULL`, and the text of each.

use itertools::Itertools;

use super::class::{Class, Kind, index_oid};
use super::inventory::Inventory;
use super::types::collation;
use super::view::{Definition, Row, Rows::Kept};
use crate::catalog::{Column, Key, KeyKind};
use crate::sql::quote_ident;

pub const VIEWS: &[Definition] = &[
    Definition(2606, "pg_constraint",
        "oid oid, conname name, connamespace oid, contype char, condeferrable bool, condeferred bool,
        conenforced bool, convalidated bool t, conrelid oid, contypid oid, conindid oid,
        conparentid oid, confrelid oid, confupdtype char, confdeltype char, confmatchtype char,
        conislocal bool t, coninhcount int2, connoinherit bool, conperiod bool, conkey _int2,
        confkey _int2, confdelsetcols _int2, conexclop _oid, conbin text",
        Kept(constraints)),
    Definition(2610, "pg_index",
        "indexrelid oid, indrelid oid, indnatts int2, indnkeyatts int2, indisunique bool t,
        indnullsnotdistinct bool, indisprimary bool, indisexclusion bool, indimmediate bool t,
        indisclustered bool, indisvalid bool t, indcheckxmin bool, indisready bool t, indislive bool t,
        indisreplident bool, indkey int2vector, indcollation oidvector, indclass oidvector,
        indoption int2vector, indexprs text, indpred text",
        Kept(indexes)),
    Definition(12_010, "pg_indexes", "schemaname name, tablename name, indexname name, tablespace name, indexdef text", Kept(listed_indexes)),
];

pub fn not_null_name(class: &Class, column: &Column) -> String {
    format!("{}_{}_not_null", class.name, column.name)
}

fn constraints(all: &Inventory) -> Vec<Row> {
    let keys = all.keys().map(|(class, key)| {
        let (kind, index) = match key.kind {
            KeyKind::Primary => ('p', Some(key)),
            KeyKind::Unique => ('u', Some(key)),
            KeyKind::Foreign { .. } => ('f', all.referred(key).map(|(_, unique)| unique)),
        };
        let mut row = row![
            oid = key.oid,
            conname = key.name,
            connamespace = class.schema,
            contype = kind,
            conrelid = class.oid,
            conindid = index.map_or(0, index_oid),
            conkey = key.columns,
            conenforced = key.enforced,
            convalidated = kind != 'f',
        ];
        if let Some((table, columns)) = key.target() {
            row.extend(row![
                confrelid = table,
                confkey = columns.to_vec(),
                confupdtype = 'a',
                confdeltype = 'a',
                confmatchtype = 's'
            ]);
        }
        row
    });
    let not_null = all
        .columns()
        .filter(|(_, column)| column.not_null)
        .map(|(class, column)| {
            row![
                oid = class.column_oid(column),
                conname = not_null_name(class, column),
                connamespace = class.schema,
                contype = 'n',
                conenforced = true,
                conrelid = class.oid,
                conkey = vec![column.number],
            ]
        });
    keys.chain(not_null).collect()
}

fn indexes(all: &Inventory) -> Vec<Row> {
    let rows = all.classes.values().filter_map(|class| {
        let Kind::Index(table, key, columns) = &class.kind else {
            return None;
        };
        let zeros = columns.iter().map(|_| 0).join(" ");
        Some(row![
            indexrelid = class.oid,
            indrelid = table.oid,
            indnatts = columns.len(),
            indnkeyatts = columns.len(),
            indisprimary = key.kind == KeyKind::Primary,
            indkey = key.columns.iter().join(" "),
            indcollation = columns
                .iter()
                .map(|column| collation(column.pg_type))
                .join(" "),
            indclass = zeros,
            indoption = zeros,
        ])
    });
    rows.collect()
}

fn listed_indexes(all: &Inventory) -> Vec<Row> {
    let rows = all.classes.values().filter_map(|class| {
        let Kind::Index(table, ..) = &class.kind else {
            return None;
        };
        Some(row![
            schemaname = all.schema_of(class),
            tablename = table.name,
            indexname = class.name,
            indexdef = index_text(all, class)
        ])
    });
    rows.collect()
}

pub fn index_text(all: &Inventory, index: &Class) -> Option<String> {
    let Kind::Index(table, _, columns) = &index.kind else {
        return None;
    };
    let [name, schema, table] = [&index.name, all.schema_of(index), &table.name].map(quote_ident);
    let columns = columns
        .iter()
        .map(|column| quote_ident(&column.name))
        .format(", ");
    Some(format!(
        "CREATE UNIQUE INDEX {name} ON {schema}.{table} USING btree ({columns})"
    ))
}

/// A key as it is declared. `name` gives a table's name.
pub fn key_text(
    all: &Inventory,
    table: &Class,
    key: &Key,
    name: impl Fn(&Class) -> String,
) -> Option<String> {
    let list = |table: &Class, numbers: &[i16]| {
        numbers
            .iter()
            .filter_map(|&number| table.column(number))
            .map(|column| quote_ident(&column.name))
            .join(", ")
    };
    let own = list(table, &key.columns);
    Some(match &key.kind {
        KeyKind::Primary => format!("PRIMARY KEY ({own})"),
        KeyKind::Unique => format!("UNIQUE ({own})"),
        KeyKind::Foreign { table, columns } => {
            let table = all.classes.get(&table.0)?;
            format!(
                "FOREIGN KEY ({own}) REFERENCES {}({}) NOT ENFORCED",
                name(table),
                list(table, columns)
            )
        }
    })
}
