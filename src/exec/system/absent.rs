//! The relations of `pg_catalog` for kinds of object that Orthant does not have. Tools join them.

use super::view::{Definition, Rows};

pub const VIEWS: &[Definition] = &[
    Definition(
        12031,
        "pg_available_extensions()",
        "name name, default_version text, comment text",
        Rows::None,
    ),
    Definition(
        3501,
        "pg_enum",
        "oid oid, enumtypid oid, enumsortorder float4, enumlabel name",
        Rows::None,
    ),
    Definition(
        3079,
        "pg_extension",
        "oid oid, extname name, extowner oid, extnamespace oid,
        extrelocatable bool, extversion text",
        Rows::None,
    ),
    Definition(
        3118,
        "pg_foreign_table",
        "ftrelid oid, ftserver oid, ftoptions _text",
        Rows::None,
    ),
    Definition(
        2611,
        "pg_inherits",
        "inhrelid oid, inhparent oid, inhseqno int4, inhdetachpending bool",
        Rows::None,
    ),
    Definition(
        12030,
        "pg_matviews",
        "schemaname name, matviewname name, matviewowner name, tablespace name,
        hasindexes bool, ispopulated bool, definition text",
        Rows::None,
    ),
    Definition(
        2616,
        "pg_opclass",
        "oid oid, opcmethod oid, opcname name, opcnamespace oid,
        opcintype oid, opcdefault bool",
        Rows::None,
    ),
    Definition(
        3350,
        "pg_partitioned_table",
        "partrelid oid, partstrat char, partnatts int2, partattrs int2vector",
        Rows::None,
    ),
    Definition(
        6104,
        "pg_publication",
        "oid oid, pubname name, pubowner oid, puballtables bool",
        Rows::None,
    ),
    Definition(
        6237,
        "pg_publication_namespace",
        "oid oid, pnpubid oid, pnnspid oid",
        Rows::None,
    ),
    Definition(
        6106,
        "pg_publication_rel",
        "oid oid, prpubid oid, prrelid oid, prqual text,
        prattrs int2vector",
        Rows::None,
    ),
    Definition(
        3541,
        "pg_range",
        "rngtypid oid, rngsubtype oid, rngmultitypid oid, rngcollation oid",
        Rows::None,
    ),
    Definition(
        2224,
        "pg_sequence",
        "seqrelid oid, seqtypid oid, seqstart int8, seqincrement int8,
        seqmax int8, seqmin int8, seqcache int8, seqcycle bool",
        Rows::None,
    ),
    Definition(
        2396,
        "pg_shdescription",
        "objoid oid, classoid oid, description text",
        Rows::None,
    ),
    Definition(
        3381,
        "pg_statistic_ext",
        "oid oid, stxrelid oid, stxname name, stxnamespace oid,
        stxowner oid, stxkeys int2vector, stxstattarget int2, stxkind _char",
        Rows::None,
    ),
    Definition(
        2620,
        "pg_trigger",
        "oid oid, tgrelid oid, tgparentid oid, tgname name,
        tgfoid oid, tgtype int2, tgenabled char, tgisinternal bool,
        tgconstrrelid oid, tgconstraint oid, tgdeferrable bool, tginitdeferred bool,
        tgnargs int2, tgargs bytea",
        Rows::None,
    ),
];
