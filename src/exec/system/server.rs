//! The relations of `pg_catalog` that describe the server: its database and settings.

use super::access::access_list;
use super::view::{
    Definition,
    Rows::{Kept, Live},
};
use crate::catalog::{Access, Oid};
use crate::exec::DATABASE;
use crate::sql::statement::reserved_words;
use crate::types::Privilege;

pub const VIEWS: &[Definition] = &[
    Definition(1262, "pg_database",
        "oid oid, datname name, datdba oid 10, encoding int4 6, datlocprovider char c,
        datistemplate bool, datallowconn bool t, dathasloginevt bool, datconnlimit int4 -1,
        dattablespace oid 1663, datcollate text C, datctype text C, datlocale text, daticulocale text,
        daticurules text, datcollversion text, datacl _text",
        Kept(|all| {
            let list = access_list(all, Oid::DATABASE.0, Privilege::OF_DATABASE);
            let is_initial = all.access(Oid::DATABASE.0).grants == Access::initial(Oid::DATABASE).grants;
            vec![row![oid = Oid::DATABASE, datname = DATABASE, datacl = list.filter(|_| !is_initial)]]
        })),
    Definition(1213, "pg_tablespace", "oid oid, spcname name, spcowner oid 10, spcacl _text, spcoptions _text",
        Kept(|_| vec![row![oid = 1663, spcname = "pg_default"]])),
    Definition(2601, "pg_am", "oid oid, amname name, amhandler regproc, amtype char",
        Kept(|_| {
            let methods = [(2, "heap", 't'), (403, "btree", 'i')];
            methods.map(|(oid, name, kind)| row![oid = oid, amname = name, amtype = kind]).into()
        })),
    Definition(3456, "pg_collation",
        "oid oid, collname name, collnamespace oid 11, collowner oid 10, collprovider char c,
        collisdeterministic bool t, collencoding int4 -1, collcollate text C, collctype text C",
        Kept(|_| {
            let collations = [(100, "default"), (950, "C"), (951, "POSIX")];
            collations.map(|(oid, name)| row![oid = oid, collname = name]).into()
        })),
    Definition(12_022, "pg_settings", "name text, setting text, unit text",
        Live(|context| Ok(context.settings.all().map(|(name, value)| row![name = name, setting = value]).collect()))),
    Definition(12_023, "pg_timezone_names", "name text",
        Kept(|_| chrono_tz::TZ_VARIANTS.iter().map(|zone| row![name = zone.name()]).collect())),
    Definition(12_024, "pg_get_keywords()", "word text, catcode char R", Kept(|_| reserved_words().map(|word| row![word = word]).collect())),
];
