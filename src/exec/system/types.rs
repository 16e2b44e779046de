//! `pg_type`, and the functions by whose names drivers recognise a type's forms.

use itertools::Itertools;

use super::Inventory;
use super::view::{Definition, Row, Rows::Kept};
use crate::types::{PgType, Reg};

pub const VIEWS: &[Definition] = &[
    Definition(1247, "pg_type",
        "oid oid, typname name, typnamespace oid 11, typowner oid 10, typlen int2, typbyval bool,
        typtype char, typcategory char, typispreferred bool, typisdefined bool t, typdelim char,
        typrelid oid, typsubscript regproc, typelem oid, typarray oid, typinput regproc,
        typoutput regproc, typreceive regproc, typsend regproc, typmodin regproc, typmodout regproc,
        typanalyze regproc, typalign char i, typstorage char, typnotnull bool, typbasetype oid,
        typtypmod int4 -1, typndims int4, typcollation oid, typdefaultbin text, typdefault text,
        typacl _text",
        Kept(types)),
    Definition(1255, "pg_proc",
        "oid oid, proname name, pronamespace oid 11, proowner oid 10, prolang oid 12, prokind char f,
        prosecdef bool, proisstrict bool t, proretset bool, provolatile char i, pronargs int2,
        prorettype oid, proargtypes oidvector, proallargtypes _oid, proargmodes _char,
        proargnames _text, prosrc text, proacl _text",
        Kept(procedures)),
];

pub fn collation(pg_type: PgType) -> u32 {
    match pg_type.element().unwrap_or(pg_type) {
        PgType::Text | PgType::Varchar(_) | PgType::Bpchar(_) => 100,
        PgType::Name => 950,
        _ => 0,
    }
}

/// How PostgreSQL would store the type.
pub fn storage(pg_type: PgType) -> char {
    match pg_type {
        PgType::Numeric(..) | PgType::AnyNumeric => 'm',
        _ if pg_type.size() < 0 => 'x',
        _ => 'p',
    }
}

fn category(pg_type: PgType) -> char {
    use PgType::*;
    match pg_type {
        Bool => 'B',
        Int2 | Int4 | Int8 | Float4 | Float8 | Numeric(..) | AnyNumeric | Oid | Reg(_) => 'N',
        Text | Varchar(_) | Bpchar(_) | Name => 'S',
        Date | Time | Timestamp | Timestamptz => 'D',
        Interval => 'T',
        Array(_) | Vector(_) => 'A',
        Bytea | Json => 'U',
        Char => 'Z',
        Void | Indexed(_) => 'P',
    }
}

/// The oid and name of the functions that read and write a type as text, and then as binary.
fn forms(pg_type: PgType) -> [(u32, String); 4] {
    use PgType::*;
    let (oid, stem) = match pg_type {
        Array(_) => (0, "array_".to_owned()),
        Date | Time | Timestamp | Timestamptz | Interval | AnyNumeric | Json | Void => {
            (pg_type.oid(), pg_type.internal_name() + "_")
        }
        _ => (pg_type.oid(), pg_type.internal_name()),
    };
    let first = (1 << 30) + 4 * oid;
    [(0, "in"), (1, "out"), (2, "recv"), (3, "send")]
        .map(|(at, form)| (first + at, format!("{stem}{form}")))
}

pub fn functions() -> impl Iterator<Item = (u32, String)> {
    PgType::all().flat_map(forms).unique()
}

fn types(_: &Inventory) -> Vec<Row> {
    let row = |pg_type: PgType| {
        let [input, output, receive, send] =
            forms(pg_type).map(|(oid, name)| Reg::hold(oid, Some(&name)));
        row![
            oid = pg_type.oid(),
            typname = pg_type.internal_name(),
            typlen = pg_type.size(),
            typbyval = (1..=8).contains(&pg_type.size()),
            typtype = if pg_type == PgType::Void { 'p' } else { 'b' },
            typcategory = category(pg_type),
            typdelim = ',',
            typelem = pg_type.element().map_or(0, PgType::oid),
            typarray = pg_type.array().map_or(0, PgType::oid),
            typinput = input,
            typoutput = output,
            typreceive = receive,
            typsend = send,
            typstorage = storage(pg_type),
            typcollation = collation(pg_type),
        ]
    };
    PgType::all().map(row).collect()
}

fn procedures(_: &Inventory) -> Vec<Row> {
    functions()
        .map(|(oid, name)| row![oid = oid, proname = name, prosrc = name])
        .collect()
}
