//! `UPDATE`, `DELETE`, keys and `ON CONFLICT`, where the recorded scripts cannot see.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use orthant::limits::TABLE_ROW_GROUP_ROWS;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio_postgres::types::Type;

use crate::harness::{Client, Server};
use crate::tables::assert_refused;

async fn start(definition: &str) -> (Server, Client) {
    let server = Server::start();
    let client = server.connect().await;
    client.run(definition).await;
    (server, client)
}

/// The names of the data files, once a clean stop has swept them.
async fn files(server: &mut Server) -> (BTreeSet<std::path::PathBuf>, Client) {
    server.signal("TERM");
    let entries = std::fs::read_dir(server.dir().join("data/files")).unwrap();
    let names = entries.map(|entry| entry.unwrap().path()).collect();
    server.restart();
    (names, server.connect().await)
}

#[tokio::test]
async fn prepared_statements_have_their_types_and_counts() {
    let (_server, client) = start("CREATE TABLE t (id int PRIMARY KEY, name text, n int8)").await;
    let upsert = "INSERT INTO t VALUES ($1, $3, 0) ON CONFLICT (id) DO UPDATE SET n = t.n + $2 RETURNING n, $4::bool";
    for (sql, parameters, columns) in [
        (
            "UPDATE t SET n = $1, name = $2 WHERE id = $3",
            &[Type::INT8, Type::TEXT, Type::INT4][..],
            &[][..],
        ),
        (
            "DELETE FROM t WHERE n > $1 RETURNING name, id",
            &[Type::INT8],
            &[Type::TEXT, Type::INT4],
        ),
        (
            "WITH s AS (SELECT $1::int AS id) DELETE FROM t USING s WHERE s.id = t.id",
            &[Type::INT4],
            &[],
        ),
        (
            upsert,
            &[Type::INT4, Type::INT8, Type::TEXT, Type::BOOL],
            &[Type::INT8, Type::BOOL],
        ),
    ] {
        let statement = client.prepare(sql).await.unwrap();
        assert_eq!(statement.params(), parameters, "{sql}");
        let described = statement
            .columns()
            .iter()
            .map(|column| column.type_().clone());
        assert_eq!(described.collect_vec(), columns, "{sql}");
    }
    for expected in [0i64, 5, 10] {
        let row = client
            .query_one(upsert, &[&1, &5i64, &"a", &true])
            .await
            .unwrap();
        assert_eq!(row.get::<_, i64>(0), expected);
    }
    for (sql, count) in [
        (
            "INSERT INTO t VALUES (1), (2), ($1) ON CONFLICT DO NOTHING",
            2,
        ),
        ("UPDATE t SET n = n WHERE id <= $1", 3),
        ("UPDATE t SET n = 1 WHERE id < $1 RETURNING id", 2),
        ("DELETE FROM t WHERE id > $1", 0),
        ("DELETE FROM t WHERE id = $1 RETURNING *", 1),
    ] {
        assert_eq!(client.execute(sql, &[&3]).await.unwrap(), count, "{sql}");
    }
}

#[tokio::test]
async fn a_repeated_key_is_named() {
    let (_server, client) = start(r#"CREATE TABLE t (a int, "B" text, PRIMARY KEY (a, "B")); INSERT INTO t VALUES (1, 'x'), (1, 'y')"#).await;
    let message = r#"duplicate key value violates unique constraint "t_pkey""#;
    for (error, key) in [
        (
            client
                .error("INSERT INTO t VALUES (2, 'x'), (1, 'y'), (1, 'x')")
                .await,
            "1, y",
        ),
        (client.error(r#"UPDATE t SET "B" = 'x'"#).await, "1, x"),
        (
            client
                .copy_in("COPY t FROM STDIN", "3\tz\n1\tx\n")
                .await
                .unwrap_err(),
            "1, x",
        ),
        (
            client
                .copy_in("COPY t FROM STDIN", "3\tz\n3\tz\n")
                .await
                .unwrap_err(),
            "3, z",
        ),
    ] {
        assert_eq!((error.code().code(), error.message()), ("23505", message));
        assert_eq!(
            error.detail().unwrap(),
            format!(r#"Key (a, "B")=({key}) already exists."#)
        );
    }
    let error = client.error("ALTER TABLE t ADD UNIQUE (a)").await;
    assert_eq!(
        error.message(),
        r#"could not create unique index "t_a_key""#
    );
    assert_eq!(error.detail(), Some("Key (a)=(1) is duplicated."));
    assert_eq!(
        client.copy_in("COPY t FROM STDIN", "3\tz\n").await.unwrap(),
        1
    );
    assert_eq!(client.rows("SELECT count(*) FROM t").await, ["3"]);

    client.run("CREATE TABLE u (a int PRIMARY KEY NOT ENFORCED); INSERT INTO u VALUES (1), (1), (NULL)").await;
    assert_refused(
        &client,
        &[(
            "INSERT INTO u VALUES (1) ON CONFLICT (a) DO NOTHING",
            "42P10",
        )],
    )
    .await;
}

#[tokio::test]
async fn files_without_a_changed_row_are_neither_read_nor_written() {
    let (mut server, client) = start("CREATE TABLE t (id int PRIMARY KEY, n int)").await;
    client
        .run("INSERT INTO t SELECT i, i FROM generate_series(-20000, 1000) i")
        .await;
    let (first, client) = files(&mut server).await;
    client
        .run("INSERT INTO t VALUES (2001, 0); INSERT INTO t VALUES (2002, 0)")
        .await;
    client
        .run("UPDATE t SET n = id WHERE id BETWEEN 1 AND 9")
        .await;
    let (both, client) = files(&mut server).await;
    assert!(both.is_superset(&first) && both.len() == 2);

    // From here on, to read the first file's rows is an error.
    let damaged = first.first().unwrap();
    let mut bytes = std::fs::read(damaged).unwrap();
    bytes[100] ^= 1;
    std::fs::write(damaged, bytes).unwrap();
    assert_refused(&client, &[("DELETE FROM t WHERE id = 7", "XX001")]).await;
    client
        .run("UPDATE t SET n = 1, id = id + 1 WHERE id > 2000")
        .await;
    client
        .run("INSERT INTO t VALUES (2003, 1) ON CONFLICT DO NOTHING")
        .await;
    client.run("DELETE FROM t WHERE id = 2002").await;
    let (after, client) = files(&mut server).await;
    assert_eq!(&after & &both, first);
    client.run("SET orthant.result_cache = off").await;
    for _ in 0..3 {
        assert_eq!(
            client.rows("SELECT * FROM t WHERE id > 1000").await,
            ["2003|1"]
        );
    }
}

#[tokio::test]
async fn large_statements_span_batches_row_groups_and_lots() {
    let server = Server::start_with(&["--memory-limit", "32MiB"]);
    let (client, rows) = (server.connect().await, TABLE_ROW_GROUP_ROWS + 20_000);
    client
        .run(&format!(
            "CREATE TABLE t AS SELECT i AS id, 0 AS n FROM generate_series(1, {rows}) i"
        ))
        .await;
    client.run("ALTER TABLE t ADD PRIMARY KEY (id)").await;
    let returned = client
        .rows("UPDATE t SET n = 1 WHERE id % 3 = 0 RETURNING id, repeat('x', 60)")
        .await;
    let expected = (3..=rows)
        .step_by(3)
        .map(|id| format!("{id}|{}", "x".repeat(60)));
    assert!(returned.into_iter().sorted().eq(expected.sorted()));

    let upsert = |last| {
        format!(
            "INSERT INTO t SELECT i, 10 FROM generate_series(10001, {}) i {last} ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n",
            rows + 5
        )
    };
    let repeated = format!("UPDATE t SET id = 1 WHERE id = {rows}");
    assert_refused(
        &client,
        &[
            (&upsert("UNION ALL SELECT 10001, 0"), "21000"),
            (&repeated, "23505"),
        ],
    )
    .await;
    client.run(&upsert("")).await;
    client
        .run("DELETE FROM t WHERE id IN (SELECT i * 1000 FROM generate_series(1, 10) i)")
        .await;
    let sum = rows / 3 - 3 + 10 * (rows + 5 - 10_000);
    assert_eq!(
        client.rows("SELECT count(*), sum(n) FROM t").await,
        [format!("{}|{sum}", rows - 5)]
    );
}

/// A table with a primary key and a nullable unique column, by its primary key.
type Model = BTreeMap<i32, (Option<i32>, i32)>;

/// A random statement, and the table after it unless it must fail.
fn step(random: &mut StdRng, before: &Model) -> (String, Option<Model>) {
    let (low, span, add) = (
        random.random_range(0..30),
        random.random_range(0..6),
        random.random_range(0..9),
    );
    let (range, filter) = (
        low..=low + span,
        format!("id BETWEEN {low} AND {}", low + span),
    );
    let mut rows = before
        .iter()
        .map(|(&id, &(code, n))| (id, code, n))
        .collect_vec();
    let mut new_row = || {
        (
            random.random_range(0..30),
            Some(random.random_range(0..90)).filter(|code| *code < 60),
            add,
        )
    };
    let new = (0..=span / 2).map(|_| new_row()).collect_vec();
    let text = |(id, code, n): &(i32, Option<i32>, i32)| {
        format!(
            "({id}, {}, {n})",
            code.map_or("NULL".into(), |code| code.to_string())
        )
    };
    let insert = format!("INSERT INTO t VALUES {}", new.iter().map(text).join(", "));
    let chosen = rows.iter_mut().filter(|row| range.contains(&row.0));
    let sql = match random.random_range(0..7) {
        0 | 1 => {
            rows.extend(new);
            insert
        }
        2 => {
            for row in new {
                if !rows
                    .iter()
                    .any(|old| old.0 == row.0 || (old.1.is_some() && old.1 == row.1))
                {
                    rows.push(row);
                }
            }
            format!("{insert} ON CONFLICT DO NOTHING")
        }
        3 => {
            for row in &new {
                match rows.iter_mut().find(|old| old.0 == row.0) {
                    Some(old) => old.2 += row.2,
                    None => rows.push(*row),
                }
            }
            let sql = format!("{insert} ON CONFLICT (id) DO UPDATE SET n = t.n + excluded.n");
            if !new.iter().map(|row| row.0).all_unique() {
                return (sql, None);
            }
            sql
        }
        4 => {
            chosen.for_each(|row| *row = (row.0, row.1.map(|code| code + add), row.2 + 1));
            format!("UPDATE t SET code = code + {add}, n = n + 1 WHERE {filter}")
        }
        5 => {
            chosen.for_each(|row| row.0 = (row.0 + add) % 30);
            format!("UPDATE t SET id = (id + {add}) % 30 WHERE {filter}")
        }
        _ => {
            rows.retain(|row| !range.contains(&row.0));
            format!("DELETE FROM t WHERE {filter}")
        }
    };
    let is_valid = rows.iter().map(|row| row.0).all_unique()
        && rows.iter().filter_map(|row| row.1).all_unique();
    (
        sql,
        is_valid.then(|| {
            rows.into_iter()
                .map(|(id, code, n)| (id, (code, n)))
                .collect()
        }),
    )
}

#[tokio::test]
async fn random_transactions_agree_with_a_model() {
    let (mut server, mut client) =
        start("CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE, n int)").await;
    let (mut random, mut committed) = (StdRng::seed_from_u64(7), Model::new());
    for round in 0..60 {
        let (mut model, mut saved, mut log) = (committed.clone(), committed.clone(), Vec::new());
        client.run("BEGIN; SAVEPOINT s").await;
        for _ in 0..8 {
            let (sql, after) = step(&mut random, &model);
            let outcome = client.try_rows(&sql).await;
            log.push(sql);
            assert_eq!(
                outcome.is_ok(),
                after.is_some(),
                "round {round}: {outcome:?}\n{log:#?}"
            );
            match after {
                Some(after) => model = after,
                None => {
                    assert!(["23505", "21000"].contains(&outcome.unwrap_err().code().code()));
                    client.run("ROLLBACK TO s").await;
                    model = saved.clone();
                }
            }
            if random.random_bool(0.3) {
                client.run("SAVEPOINT s").await;
                saved = model.clone();
            }
        }
        if random.random_bool(0.8) {
            client.run("COMMIT").await;
            committed = model;
        } else {
            client.run("ROLLBACK").await;
        }
        if round % 20 == 19 {
            server.restart();
            client = server.connect().await;
        }
        let expected = committed
            .iter()
            .map(|(id, (code, n))| format!("{id}|{}|{n}", code.unwrap_or(-1)));
        let rows = client
            .rows("SELECT id, coalesce(code, -1), n FROM t ORDER BY id")
            .await;
        assert_eq!(rows, expected.collect_vec(), "round {round}\n{log:#?}");
    }
}

#[tokio::test]
async fn row_groups_around_an_edit_keep_their_rows_and_bounds() {
    let mut server = Server::start();
    let client = server.connect().await;
    let fill = "CREATE TABLE t AS SELECT n, nullif(n % 5, 0) AS small, n % 3 / 4.0 AS share, 'row ' || n % 7 AS name
        FROM generate_series(1, 800000) n";
    client.run(fill).await;
    // The edges of the second and third of four row groups, and then a file whose columns are not the table's.
    for change in [
        "UPDATE t SET n = -n WHERE n = 262145",
        "DELETE FROM t WHERE n IN (262144, 786432)",
        "UPDATE t SET name = 'last' WHERE n = 800000",
        "ALTER TABLE t ADD extra int",
        "UPDATE t SET extra = 1 WHERE n = 524289",
    ] {
        client.run(change).await;
    }
    server.restart();
    let client = server.connect().await;
    let total = 800_000 * 800_001 / 2 - 2 * 262_145 - 262_144 - 786_432_i64;
    let totals = "SELECT count(*), sum(n), count(small), sum(extra) FROM t";
    assert_eq!(
        client.rows(totals).await,
        [format!("799998|{total}|639998|1")]
    );
    let odd = "SELECT n, name FROM t WHERE share * 4 <> abs(n) % 3 OR name <> 'row ' || abs(n) % 7";
    assert_eq!(client.rows(odd).await, ["800000|last"]);
    let edges = "SELECT n FROM t WHERE n < 1 OR n BETWEEN 786431 AND 786433 ORDER BY 1";
    assert_eq!(client.rows(edges).await, ["-262145", "786431", "786433"]);
}

#[tokio::test]
async fn a_key_refuses_an_equal_value_with_other_padding() {
    let (_server, client) =
        start("CREATE TABLE t (k bpchar UNIQUE, n int); INSERT INTO t VALUES ('a', 1)").await;
    let insert = "INSERT INTO t VALUES ('a ', 2)";
    assert_refused(&client, &[(insert, "23505")]).await;
    client
        .run(&format!(
            "{insert} ON CONFLICT (k) DO UPDATE SET n = excluded.n"
        ))
        .await;
    assert_eq!(client.rows("SELECT k, n FROM t").await, ["a|2"]);
}
