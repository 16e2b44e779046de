use super::*;
use crate::types::{Error, SqlState};

fn one(sql: &str) -> Statement {
    let mut statements = parse(sql).unwrap();
    assert_eq!(statements.len(), 1);
    statements.remove(0)
}

fn cube(sql: &str) -> CreateCube {
    match one(sql) {
        Statement::CreateCube(cube) => *cube,
        other => panic!("not a cube: {other:?}"),
    }
}

fn error(sql: &str) -> Error {
    parse(sql).unwrap_err()
}

#[test]
fn benchmark_cubes_parse_and_print_back() {
    let ssb = cube(include_str!("../../../benches/workloads/ssb-cube.sql"));
    assert_eq!((ssb.joins.len(), ssb.dimensions.len()), (4, 15));
    assert_eq!(ssb.groups[0].max_dimensions, Some(1));
    assert_eq!(ssb.groups[1].hierarchies.len(), 2);
    assert_eq!(ssb.options, [("base_cuboid".into(), "false".into())]);
    assert_eq!(cube(&ssb.to_string()), ssb);

    let shop = parse(include_str!("../../../benches/workloads/shop-cube.sql")).unwrap();
    assert_eq!(shop.len(), 2);
}

#[test]
fn every_clause_prints_back() {
    let parsed = cube(
        r#"create cube if not exists public."My ""cube""" from Sales s
           left outer join "order" as dimensions on s.k = dimensions.k inner join c on c.k = s.c
           where note <> 'a''''b\''' and - -x > 0
           dimensions (date_trunc('month', t) as "Month", a, b) derived (c.name)
           measures (sum(x) filter (where a > 1) as total)
           aggregation group (includes (a, b) joint (a, b) mandatory ("Month") max dimensions 2)
           segment by t with (Time_Zone = 'it''s', auto_merge = OFF, n = 3)"#,
    );
    assert_eq!(parsed.name, "My \"cube\"");
    assert_eq!(parsed.fact.table.name, "sales");
    assert!(parsed.joins[0].left && !parsed.joins[1].left);
    assert_eq!(parsed.options[0], ("time_zone".into(), "it's".into()));
    assert_eq!(parsed.options[1].1, "off");
    assert_eq!(cube(&parsed.to_string()), parsed);
}

#[test]
fn other_extensions_parse() {
    assert_eq!(
        one("BUILD CUBE C SEGMENT FROM '2026-01-01' TO '2026-02-01' FORCE IN BACKGROUND"),
        Statement::Job(JobStatement::Build {
            cube: "c".into(),
            force: true,
            in_background: true,
            range: Some(("2026-01-01".into(), "2026-02-01".into())),
        })
    );
    assert_eq!(
        one("CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION '/a;b' WITH (refresh = '30s')"),
        Statement::CreateExternalTable(CreateExternalTable {
            name: RelationName {
                schema: None,
                name: "e".into()
            },
            if_not_exists: false,
            columns: Vec::new(),
            partitions: Vec::new(),
            format: "parquet".into(),
            location: "/a;b".into(),
            options: vec![("refresh".into(), "30s".into())],
        })
    );
    let script = "; DROP CUBE IF EXISTS c;; SHOW CREATE CUBE c; EXPLAIN CUBE SELECT 1; -- end";
    assert!(matches!(
        parse(script).unwrap()[..],
        [
            Statement::DropCube {
                if_exists: true,
                ..
            },
            Statement::ShowCreateCube { .. },
            Statement::ExplainCube(_)
        ]
    ));
}

#[test]
fn copy_does_not_swallow_what_follows() {
    assert_eq!(parse("COPY t FROM STDIN; SELECT 1").unwrap().len(), 2);
}

#[test]
fn errors_name_their_cause() {
    let missing = error("CREATE CUBE c FROM t MEASURES (sum(x))");
    assert_eq!(missing.message, "syntax error at or near \"MEASURES\"");
    assert_eq!(
        missing.detail.unwrap(),
        "Expected DIMENSIONS at line 1, column 22."
    );
    assert_eq!(error("SELECT 1 +").message, "syntax error at end of input");
    assert_eq!(error("DROP CUBE c d").state, SqlState::SYNTAX_ERROR);
    assert_eq!(error("DROP CUBE s.c").state, SqlState::INVALID_SCHEMA_NAME);
    for sql in ["VACUUM FULL t", "CREATE CUBE c FROM t FULL JOIN u ON a = b"] {
        assert_eq!(error(sql).state, SqlState::FEATURE_NOT_SUPPORTED, "{sql}");
    }
}

#[test]
fn deep_trees_are_refused_and_wide_ones_are_not() {
    let repeat = |head: &str, link: &str, tail: &str| format!("{head}{}{tail}", link.repeat(5000));
    for deep in [
        repeat("SELECT a = 0", " OR a = 1", ""),
        repeat("SELECT 1", " + CASE WHEN a THEN 1 END", ""),
        repeat("SELECT 1", "::int", ""),
        repeat("SELECT 1, 2", " UNION ALL SELECT 1, 2", ""),
        repeat("SELECT 1 FROM t", ", t", ""),
        repeat("SELECT ", "(", "1"),
    ] {
        assert_eq!(error(&deep).state, SqlState::TOO_COMPLEX, "{deep:.40}");
    }
    for wide in [
        repeat("SELECT 1 FROM t WHERE a IN (0", ", -1", ")"),
        repeat("INSERT INTO t VALUES (0, NULL)", ", (1 + 1, NULL)", ""),
        repeat("SELECT CASE", " WHEN a = 1 AND b THEN 2", " END"),
    ] {
        assert!(parse(&wide).is_ok(), "{wide:.40}");
    }
}

#[test]
fn names_are_quoted_only_when_needed() {
    assert_eq!(quote("day_1"), "day_1");
    assert_eq!(quote("Day"), "\"Day\"");
    assert_eq!(quote("user"), "\"user\"");
    assert_eq!(quote("1a\""), "\"1a\"\"\"");
}
