use datafusion::sql::sqlparser::ast;

use super::*;
use crate::sql::statement::{Statement, parse};
use crate::types::PgType;

fn key(sql: &str) -> Vec<u8> {
    Shape::of(sql).unwrap().key
}

/// The query after lifting, and the text of each new parameter.
fn lift(sql: &str) -> (String, Vec<String>) {
    let shape = Shape::of(sql).unwrap();
    let Statement::Standard(statement) = parse(sql).unwrap().remove(0) else {
        panic!("not standard SQL");
    };
    let ast::Statement::Query(mut query) = *statement else {
        panic!("not a query");
    };
    let lifted = lift_literals(&mut query, sql, &shape, 1);
    let texts = lifted.iter().map(|&i| shape.literals[i].text.to_string());
    (query.to_string(), texts.collect())
}

#[test]
fn keys_ignore_values_and_comments() {
    assert_eq!(
        key("select a/* 1 /* ' */ */from t where b = 1 and c = 'x' and d < 1.50"),
        key(" -- ;\nselect a from t where b = 20 and c = 'it''s;' and d < 31.25 ; -- end"),
    );
}

#[test]
fn keys_keep_kinds_names_and_odd_literals() {
    let operands = [
        "1",
        "2147483648",
        "1.",
        "1.0",
        "1.00",
        "'1'",
        "a1",
        "a2",
        "\"1\"",
        "\"2\"",
        "$1",
        "$2",
        "1e5",
        "1e6",
        "1e-5",
        "1e-6",
        ".5",
        ".6",
        "1_0",
        "1_1",
        "E'1'",
        "E'2'",
        "$$1$$",
        "$$2$$",
        "$a$'$$$a$",
        "U&'1'",
        "U&'2'",
    ];
    let keys = operands.map(|operand| key(&format!("select {operand}")));
    let distinct: std::collections::HashSet<_> = keys.iter().collect();
    assert_eq!(distinct.len(), operands.len());
}

#[test]
fn literals_have_their_types() {
    let shape = Shape::of("select 7, 3000000000, 9223372036854775808, 0.25, 'a''b', ''").unwrap();
    let literals: Vec<_> = (shape.literals.iter())
        .map(|literal| (&*literal.text, literal.pg_type))
        .collect();
    assert_eq!(
        literals,
        [
            ("7", Some(PgType::Int4)),
            ("3000000000", Some(PgType::Int8)),
            ("9223372036854775808", Some(PgType::Numeric(38, 0))),
            ("0.25", Some(PgType::Numeric(38, 2))),
            ("a'b", None),
            ("", None),
        ]
    );
}

#[test]
fn only_one_whole_query_has_a_shape() {
    for sql in [
        "",
        "insert into t values (1)",
        "select 1; select 2",
        "select 'a",
        "select 1 /* a",
        "select $$a",
        r"select E'\'; select 1 --'",
    ] {
        assert!(Shape::of(sql).is_none(), "{sql}");
    }
}

#[test]
fn operands_of_filters_are_lifted() {
    let (query, texts) = lift(
        "SELECT 'é', 1 FROM t\nWHERE 'ü' = a AND b IN (2, -3) AND c LIKE 'x%' AND day BETWEEN \
         DATE '2026-01-01' + 4 AND to_date('2027', 'YYYY') GROUP BY 1 LIMIT 5",
    );
    assert_eq!(
        query,
        "SELECT 'é', 1 FROM t WHERE $1 = a AND b IN ($2, -$3) AND c LIKE $4 AND day BETWEEN \
         CAST($5 AS DATE) + $6 AND to_date($7, 'YYYY') GROUP BY 1 LIMIT 5"
    );
    assert_eq!(texts, ["ü", "2", "3", "x%", "2026-01-01", "4", "2027"]);
}

#[test]
fn a_subquery_gives_only_its_own_filter() {
    let (_, texts) = lift("SELECT 1 WHERE a IN (SELECT b > 2 FROM u WHERE c > 3 GROUP BY b > 2)");
    assert_eq!(texts, ["3"]);
}

#[test]
fn other_literals_stay() {
    let (_, texts) = lift(
        "SELECT sum(x) FILTER (WHERE a = 1) FROM t JOIN u ON b = 2 WHERE 1 = 1 AND a + 1 > b \
         AND date_trunc('month', t) > now() - INTERVAL '1 day' AND c = E'x' HAVING sum(x) > 3",
    );
    assert_eq!(texts, [""; 0]);
}

proptest::proptest! {
    #[test]
    fn any_text_can_be_scanned(tail in r#"[-0-9.e'"$/*;\\a é\n]{0,24}"#) {
        let sql = format!("({tail}");
        for literal in Shape::of(&sql).iter().flat_map(|shape| &shape.literals) {
            let written = match literal.pg_type {
                Some(_) => literal.text.to_string(),
                None => format!("'{}'", literal.text.replace('\'', "''")),
            };
            assert!(sql[literal.offset..].starts_with(&written));
        }
    }
}
