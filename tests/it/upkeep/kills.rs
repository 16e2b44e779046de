//! Kills the server at random moments, under concurrent writers, builders and readers.
//!
//! `ORTHANT_TEST_KILLS` is the number of kills, and `ORTHANT_TEST_SEED` seeds the choices.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use tokio::time::sleep;
use tokio_postgres::SimpleQueryMessage;

use super::{eventually, names_in, orthant, succeed};
use crate::harness::{Client, Server, serve_command};

/// A batch is three rows of `sales` in three months, and its row of `ledger`. All have one `qty`.
const SETUP: &str = "
    CREATE TABLE stores AS SELECT n AS store, 'city ' || n % 2 AS city FROM generate_series(0, 2) AS s (n);
    CREATE TABLE sales (writer int, batch int, day date, store int, qty int);
    CREATE TABLE ledger (writer int, batch int, qty int);
    CREATE CUBE c FROM sales f JOIN stores s ON f.store = s.store
        DIMENSIONS (writer, city) MEASURES (sum(qty), count(DISTINCT batch)) SEGMENT BY day
        WITH (auto_refresh = '100 ms')";

/// What builders pick from, with the errors that a statement may meet besides a conflict.
const BUILDS: &[(&str, &[&str])] = &[
    ("BUILD CUBE c", &[]),
    ("BUILD CUBE c FORCE", &[]),
    ("BUILD CUBE c IN BACKGROUND", &[]),
    ("ALTER CUBE c MERGE SEGMENTS", &[]),
    (
        "ALTER CUBE c DROP SEGMENT FROM '2026-01-01' TO '2026-04-01'",
        &[],
    ),
    ("ALTER CUBE c ADD DIMENSION qty", &["42701"]),
    ("ALTER CUBE c DROP DIMENSION qty", &["42704"]),
    ("VACUUM", &[]),
    (
        "BUILD CUBE c SEGMENT FROM '2026-01-01' TO '2026-04-01'",
        &[],
    ),
];

const REPORT: &str = "SELECT writer, city, sum(qty), count(DISTINCT batch)
    FROM sales f JOIN stores s ON f.store = s.store GROUP BY 1, 2 ORDER BY 1, 2";

/// Serialization failure and deadlock, after which nothing is committed.
const CONFLICTS: [&str; 2] = ["40001", "40P01"];

const WRITERS: usize = 2;
const BUILDERS: usize = 2;

/// Batches that a writer keeps, so that a long run stays quick.
const MAX_BATCHES: usize = 6;

/// How a statement ended.
enum End {
    Rows(Vec<String>),
    Refused,
    Killed,
}

async fn run(client: &Client, sql: &str, allowed: &[&str]) -> End {
    match client.simple_query(sql).await {
        Ok(messages) => {
            let rows = messages.iter().filter_map(|message| match message {
                SimpleQueryMessage::Row(row) => Some(format!(
                    "{:?}",
                    Vec::from_iter((0..row.len()).map(|at| row.get(at)))
                )),
                _ => None,
            });
            End::Rows(rows.collect())
        }
        Err(error) => match error.code().map(|code| code.code()) {
            None => End::Killed,
            Some(code) if CONFLICTS.contains(&code) || allowed.contains(&code) => End::Refused,
            Some(_) => panic!("{sql}\n{error:?}"),
        },
    }
}

/// The `qty` of each batch.
type Batches = BTreeMap<u32, u32>;

struct Writer {
    id: usize,
    random: StdRng,
    next_batch: u32,
    acknowledged: Batches,
    /// What the transaction that the kill cut off would have made of them.
    in_doubt: Batches,
}

impl Writer {
    /// A transaction, whose outcome goes in `in_doubt`.
    fn choose(&mut self) -> String {
        let (id, qty) = (self.id, self.random.random_range(1..1000));
        self.in_doubt = self.acknowledged.clone();
        let old = self.acknowledged.keys().choose(&mut self.random);
        let rows = |batch| format!("writer = {id} AND batch = {batch}");
        match (old, self.random.random_range(0..4)) {
            (Some(&batch), kind) if kind == 0 || self.acknowledged.len() >= MAX_BATCHES => {
                self.in_doubt.remove(&batch);
                format!(
                    "DELETE FROM sales WHERE {0}; DELETE FROM ledger WHERE {0}",
                    rows(batch)
                )
            }
            (Some(&batch), 1) => {
                self.in_doubt.insert(batch, qty);
                let set = format!("SET qty = {qty} WHERE {}", rows(batch));
                format!("UPDATE sales {set}; UPDATE ledger {set}")
            }
            _ => {
                self.next_batch += 1;
                let batch = self.next_batch;
                self.in_doubt.insert(batch, qty);
                format!(
                    "INSERT INTO sales SELECT {id}, {batch}, DATE '2026-01-15' + 30 * n, n, {qty}
                         FROM generate_series(0, 2) AS s (n);
                     INSERT INTO ledger VALUES ({id}, {batch}, {qty})"
                )
            }
        }
    }

    async fn write(&mut self, client: &Client, done: &Cell<usize>) {
        loop {
            match run(client, &self.choose(), &[]).await {
                End::Rows(_) => self.acknowledged = self.in_doubt.clone(),
                End::Refused => continue,
                End::Killed => return,
            }
            done.update(|done| done + 1);
        }
    }

    /// Asserts that both tables hold what was acknowledged, or both the transaction after it too.
    async fn check(&mut self, client: &Client) {
        let mut found = Vec::new();
        for table in ["ledger", "sales"] {
            let sql = format!(
                "SELECT batch, qty FROM {table} WHERE writer = {} ORDER BY 1",
                self.id
            );
            found.extend(client.rows(&sql).await);
        }
        let rows = |batches: &Batches| {
            let ledger = batches.iter().map(|(batch, qty)| format!("{batch}|{qty}"));
            let sales = ledger.clone().flat_map(|row| std::iter::repeat_n(row, 3));
            Vec::from_iter(ledger.chain(sales))
        };
        if found == rows(&self.in_doubt) {
            self.acknowledged = self.in_doubt.clone();
        }
        assert_eq!(found, rows(&self.acknowledged), "writer {}", self.id);
    }
}

async fn build(client: &Client, mut random: StdRng, done: &Cell<usize>) {
    loop {
        let (sql, allowed) = BUILDS.choose(&mut random).unwrap();
        match run(client, sql, allowed).await {
            End::Rows(_) => done.update(|done| done + 1),
            End::Refused => {}
            End::Killed => return,
        }
    }
}

/// In one snapshot, routed equals raw and the tables agree.
async fn read(client: &Client, done: &Cell<usize>) {
    let queries = [
        format!("BEGIN ISOLATION LEVEL REPEATABLE READ; SET orthant.routing = off; {REPORT}"),
        format!("SET orthant.routing = auto; {REPORT}"),
        "SELECT sum(qty) FROM sales".into(),
        "SELECT sum(3 * qty) FROM ledger; COMMIT".into(),
    ];
    loop {
        let mut answers = Vec::new();
        for sql in &queries {
            match run(client, sql, &[]).await {
                End::Rows(rows) => answers.push(rows),
                End::Refused => panic!("a reader met a conflict: {sql}"),
                End::Killed => return,
            }
        }
        assert_eq!(answers[1], answers[0], "routed differs from raw");
        assert_eq!(answers[2], answers[3], "part of a commit shows");
        done.update(|done| done + 1);
    }
}

/// Runs a client, which must not lose its connection before the kill.
async fn until(is_killed: &Cell<bool>, client: impl Future<Output = ()>) {
    client.await;
    assert!(is_killed.get(), "the server hung up by itself");
}

/// A backup checks every file that the catalog names, and has no others.
async fn assert_tidy(server: &Server) {
    let (data, backup) = (server.dir().join("data"), server.dir().join("backup"));
    eventually("no garbage was left", || {
        succeed(&mut orthant(
            server.dir(),
            "backup --data data --out backup",
        ));
        let named = names_in(&backup);
        std::fs::remove_dir_all(&backup).unwrap();
        names_in(&data) == named
    })
    .await;
}

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

#[tokio::test]
async fn no_kill_loses_or_splits_a_commit() {
    let kills = variable("ORTHANT_TEST_KILLS", 4);
    let mut random = StdRng::seed_from_u64(variable("ORTHANT_TEST_SEED", 1));
    let mut server = Server::start();
    server.connect().await.run(SETUP).await;
    let mut writers = Vec::from_iter((0..WRITERS).map(|id| Writer {
        id,
        random: StdRng::from_rng(&mut random),
        next_batch: 0,
        acknowledged: Batches::new(),
        in_doubt: Batches::new(),
    }));
    let done = [const { Cell::new(0) }; 3];
    let [writes, builds, reads] = &done;

    for kill in 0..kills {
        let clients = join_all((0..WRITERS + BUILDERS + 1).map(|_| server.connect())).await;
        let (reader, clients) = clients.split_first().unwrap();
        let is_killed = &Cell::new(false);
        let writing = writers.iter_mut().zip(clients);
        let writing = join_all(
            writing.map(|(writer, client)| until(is_killed, writer.write(client, writes))),
        );
        let building = clients[WRITERS..].iter();
        let building = join_all(building.map(|client| {
            until(
                is_killed,
                build(client, StdRng::from_rng(&mut random), builds),
            )
        }));
        let killing = async {
            let enough = writes.get() + random.random_range(0..12);
            let has_worked = || writes.get() >= enough && done.iter().all(|count| count.get() > 0);
            eventually("every client got on", has_worked).await;
            sleep(Duration::from_millis(random.random_range(0..50))).await;
            is_killed.set(true);
            server.kill();
        };
        tokio::join!(
            writing,
            building,
            until(is_killed, read(reader, reads)),
            killing
        );

        // Some starts are killed too, while they recover.
        if kill % 4 == 3 {
            let mut command = serve_command(server.dir());
            let mut starting = command
                .args(["--data", "data"])
                .stdout(Stdio::null())
                .spawn()
                .unwrap();
            sleep(Duration::from_millis(random.random_range(0..100))).await;
            starting.kill().unwrap();
            starting.wait().unwrap();
        }
        server.restart();
        assert_tidy(&server).await;
        let client = server.connect().await;
        for writer in &mut writers {
            writer.check(&client).await;
        }
        client.same_as_raw(REPORT).await;
    }
    let client = server.connect().await;
    client
        .run("INSERT INTO sales VALUES (-1, 0, '2026-01-01', 0, 1)")
        .await;
    client.run("BUILD CUBE c").await;
    client.routed("cube", REPORT).await;
    println!(
        "{kills} kills; writes, builds and reads: {:?}",
        done.map(Cell::into_inner)
    );
}
