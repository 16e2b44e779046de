//! The views of `information_schema`.

use super::class::{Class, Kind};
use super::constraints::not_null_name;
use super::inventory::Inventory;
use super::view::{Definition, Row, Rows::Kept};
use crate::catalog::{Key, KeyKind};
use crate::types::PgType;

pub const VIEWS: &[Definition] = &[
    Definition(
        13_010,
        "schemata",
        "catalog_name name orthant, schema_name name, schema_owner name",
        Kept(|all| {
            all.schemas
                .iter()
                .map(|(&oid, (name, _))| {
                    row![schema_name = name, schema_owner = all.owner_name(oid)]
                })
                .collect()
        }),
    ),
    Definition(
        13_011,
        "tables",
        "table_catalog name orthant, table_schema name, table_name name, table_type varchar,
        is_insertable_into varchar, is_typed varchar NO, commit_action varchar",
        Kept(tables),
    ),
    Definition(
        13_012,
        "views",
        "table_catalog name orthant, table_schema name, table_name name, view_definition varchar,
        check_option varchar NONE, is_updatable varchar NO, is_insertable_into varchar NO",
        Kept(views),
    ),
    Definition(
        13_013,
        "columns",
        "table_catalog name orthant, table_schema name, table_name name, column_name name,
        ordinal_position int4, column_default varchar, is_nullable varchar, data_type varchar,
        character_maximum_length int4, numeric_precision int4, numeric_precision_radix int4,
        numeric_scale int4, datetime_precision int4, collation_name name, domain_schema name,
        domain_name name, udt_catalog name orthant, udt_schema name pg_catalog, udt_name name,
        is_identity varchar NO, identity_generation varchar, is_generated varchar NEVER,
        generation_expression varchar, is_updatable varchar",
        Kept(columns),
    ),
    Definition(
        13_014,
        "table_constraints",
        "constraint_catalog name orthant, constraint_schema name, constraint_name name,
        table_catalog name orthant, table_schema name, table_name name, constraint_type varchar,
        is_deferrable varchar NO, initially_deferred varchar NO, enforced varchar NO",
        Kept(constraints),
    ),
    Definition(
        13_015,
        "key_column_usage",
        "constraint_catalog name orthant, constraint_schema name, constraint_name name,
        table_catalog name orthant, table_schema name, table_name name, column_name name,
        ordinal_position int4, position_in_unique_constraint int4",
        Kept(key_columns),
    ),
    Definition(
        13_016,
        "constraint_column_usage",
        "table_catalog name orthant, table_schema name, table_name name, column_name name,
        constraint_catalog name orthant, constraint_schema name, constraint_name name",
        Kept(constrained_columns),
    ),
    Definition(
        13_017,
        "referential_constraints",
        "constraint_catalog name orthant, constraint_schema name, constraint_name name,
        unique_constraint_catalog name orthant, unique_constraint_schema name,
        unique_constraint_name name, match_option varchar NONE, update_rule varchar,
        delete_rule varchar",
        Kept(references),
    ),
];

/// The cells that name a table, and then `rest`.
fn about(all: &Inventory, class: &Class, rest: Row) -> Row {
    let mut row = row![table_schema = all.schema_of(class), table_name = class.name];
    row.extend(rest);
    row
}

fn yes(truth: bool) -> &'static str {
    if truth { "YES" } else { "NO" }
}

fn tables(all: &Inventory) -> Vec<Row> {
    let rows = all.classes.values().filter_map(|class| {
        let kind = match class.kind {
            _ if !class.is_granted => return None,
            Kind::Index(..) => return None,
            Kind::Table(..) if class.is_temporary => "LOCAL TEMPORARY",
            Kind::Table(..) => "BASE TABLE",
            Kind::View(..) | Kind::System(_) => "VIEW",
        };
        Some(about(
            all,
            class,
            row![
                table_type = kind,
                is_insertable_into = yes(class.is_managed())
            ],
        ))
    });
    rows.collect()
}

fn views(all: &Inventory) -> Vec<Row> {
    let rows = all.classes.values().filter_map(|class| match &class.kind {
        Kind::View(view, _) if class.is_granted => {
            Some(about(all, class, row![view_definition = view.query]))
        }
        _ => None,
    });
    rows.collect()
}

fn columns(all: &Inventory) -> Vec<Row> {
    use PgType::*;
    let listed = all
        .columns()
        .filter(|(class, _)| class.is_granted && !matches!(class.kind, Kind::Index(..)));
    let rows = listed.map(|(class, column)| {
        let (precision, radix, scale) = match column.pg_type {
            Int2 | Int4 | Int8 => (Some(8 * column.pg_type.size()), Some(2), Some(0)),
            Float4 => (Some(24), Some(2), None),
            Float8 => (Some(53), Some(2), None),
            Numeric(precision, scale) => (Some(precision.into()), Some(10), Some(i16::from(scale))),
            AnyNumeric => (None, Some(10), None),
            _ => (None, None, None),
        };
        let (length, time_digits) = match column.pg_type {
            Varchar(length) | Bpchar(length) => (length, None),
            Date => (None, Some(0)),
            Time | Timestamp | Timestamptz | Interval => (None, Some(6)),
            _ => (None, None),
        };
        let cells = row![
            column_name = column.name,
            ordinal_position = column.number,
            column_default = class.table().and(column.default.as_ref()),
            is_nullable = yes(!column.not_null),
            data_type = column.pg_type.name(),
            character_maximum_length = length,
            numeric_precision = precision,
            numeric_precision_radix = radix,
            numeric_scale = scale,
            datetime_precision = time_digits,
            udt_name = column.pg_type.internal_name(),
            is_updatable = yes(class.is_managed()),
        ];
        about(all, class, cells)
    });
    rows.collect()
}

fn constraints(all: &Inventory) -> Vec<Row> {
    let keys = all.keys().map(|(class, key)| {
        let kind = match key.kind {
            KeyKind::Primary => "PRIMARY KEY",
            KeyKind::Unique => "UNIQUE",
            KeyKind::Foreign { .. } => "FOREIGN KEY",
        };
        (class, key.name.clone(), kind, key.enforced)
    });
    let not_null = all.columns().filter(|(_, column)| column.not_null);
    let not_null =
        not_null.map(|(class, column)| (class, not_null_name(class, column), "CHECK", true));
    let rows = keys
        .chain(not_null)
        .map(|(class, name, kind, is_enforced)| {
            let cells = row![
                constraint_schema = all.schema_of(class),
                constraint_name = name,
                constraint_type = kind,
                enforced = yes(is_enforced)
            ];
            about(all, class, cells)
        });
    rows.collect()
}

/// The cells that name a key of `owner`, and a column of `table`.
fn usage(all: &Inventory, (owner, key): (&Class, &Key), table: &Class, number: i16) -> Row {
    let name = table.column(number).map(|column| &column.name);
    about(
        all,
        table,
        row![
            constraint_schema = all.schema_of(owner),
            constraint_name = key.name,
            column_name = name
        ],
    )
}

fn key_columns(all: &Inventory) -> Vec<Row> {
    let rows = all.keys().flat_map(|(class, key)| {
        key.columns.iter().enumerate().map(move |(at, &number)| {
            let referred = all.referred(key).zip(key.target());
            let place = referred.and_then(|((_, unique), (_, theirs))| {
                unique.columns.iter().position(|&own| own == theirs[at])
            });
            let mut row = usage(all, (class, key), class, number);
            row.extend(row![
                ordinal_position = at + 1,
                position_in_unique_constraint = place.map(|place| place + 1)
            ]);
            row
        })
    });
    rows.collect()
}

fn constrained_columns(all: &Inventory) -> Vec<Row> {
    let rows = all.keys().flat_map(|own| {
        let (table, unique) = all.referred(own.1).unwrap_or(own);
        unique
            .columns
            .iter()
            .map(move |&number| usage(all, own, table, number))
    });
    rows.collect()
}

fn references(all: &Inventory) -> Vec<Row> {
    let rows = all.keys().filter_map(|(class, key)| {
        let (table, unique) = all.referred(key)?;
        Some(row![
            constraint_schema = all.schema_of(class),
            constraint_name = key.name,
            unique_constraint_schema = all.schema_of(table),
            unique_constraint_name = unique.name,
            update_rule = "NO ACTION",
            delete_rule = "NO ACTION",
        ])
    });
    rows.collect()
}
