//! Fails each storage operation of each kind of change in turn, in each of three ways.
//!
//! A step first runs on a sound disk, which gives the state after it and shows that routed answers
//! equal raw ones. Each trial then starts from the folder as it was before the step, and must end
//! in one of those two states: the later one, if the step was acknowledged.

use std::path::Path;
use std::thread;

use itertools::Itertools;
use orthant::catalog::{CommitNumber, FileName};
use orthant::limits::THREAD_STACK_BYTES;
use tempfile::TempDir;

use super::Contents;
use super::disk::Fault;
use super::embedded::{Embedded, FolderCopy};
use super::formats::{BY_CITY, CITIES, format_1};

/// Each is one message, and a sweep follows it. `{dir}` is a folder that holds [`CSV`] as `sales.csv`.
const STEPS: &[&str] = &[
    "CREATE TABLE stores (store int PRIMARY KEY, city text); INSERT INTO stores VALUES (1, 'Oslo'), (2, 'Rome'); CREATE TABLE sales (day date, store int, buyer text, qty int)",
    "INSERT INTO sales VALUES ('2026-01-05', 1, 'ann', 1), ('2026-01-20', 2, 'bob', 2), ('2026-02-01', 1, 'ann', 4)",
    "CREATE CUBE c FROM sales f JOIN stores s ON f.store = s.store DIMENSIONS (city) MEASURES (sum(qty), count(DISTINCT buyer)) SEGMENT BY day WITH (auto_refresh = 'off', auto_merge = false)",
    "BUILD CUBE c",
    "INSERT INTO stores VALUES (2, 'Roma'), (3, 'Bern') ON CONFLICT (store) DO UPDATE SET city = excluded.city; INSERT INTO sales VALUES ('2026-02-02', 3, 'cy', 8)",
    "COPY sales FROM '{dir}/sales.csv' WITH (FORMAT csv, HEADER)",
    "UPDATE sales SET qty = qty + 100 WHERE buyer = 'bob'",
    "DELETE FROM sales WHERE day = '2026-01-05'",
    "BUILD CUBE c",
    "VACUUM sales",
    "ALTER CUBE c MERGE SEGMENTS",
    "ALTER CUBE c ADD MEASURE max(qty)",
    "BUILD CUBE c",
    "ALTER TABLE sales EXPIRE ROWS BEFORE '2026-02-02'",
    "INSERT INTO sales VALUES ('2026-01-06', 2, 'eve', 64)",
    "BUILD CUBE c",
    "ALTER CUBE c DROP SEGMENT FROM '2026-02-02' TO '2026-03-01'",
    "DROP CUBE c FORCE; TRUNCATE sales",
    "DROP TABLE sales, stores",
];

const CSV: &str = "day,store,buyer,qty\n2026-02-03,2,dee,16\n2026-02-04,1,bob,32\n";

/// A query for the cube.
const REPORT: &str = "SELECT city, sum(qty), count(DISTINCT buyer) FROM sales f JOIN stores s ON f.store = s.store GROUP BY city";

/// With [`REPORT`] and its route, these tell one state from another.
const PROBES: &[&str] = &[
    "SELECT * FROM sales",
    "SELECT * FROM sales WHERE day >= '2026-02-02'",
    "SELECT * FROM stores",
    "SHOW CREATE CUBE c",
    "SELECT range_start, range_end, state, row_count, sealed, parts FROM orthant.segments",
];

/// The sorted rows of a query, or its SQLSTATE.
type Answer = Result<Vec<String>, &'static str>;

fn answer(database: &Embedded, sql: &str) -> Answer {
    let mut rows = database.rows(sql).map_err(|error| error.state.code())?;
    rows.sort();
    Ok(rows)
}

fn state(database: &Embedded) -> Vec<Answer> {
    let explain = format!("EXPLAIN CUBE {REPORT}");
    let probes = [REPORT, &explain].into_iter().chain(PROBES.iter().copied());
    probes.map(|sql| answer(database, sql)).collect()
}

/// A commit and its files. Where these are the same and whole, the queries need not run again.
type Version = (CommitNumber, Vec<FileName>);

fn version(database: &Embedded) -> Version {
    let snapshot = database.database.snapshot();
    (
        snapshot.commit(),
        snapshot.file_names().cloned().sorted().collect(),
    )
}

struct Step<'a> {
    sql: String,
    allowed: &'a Path,
    /// The folder before the step.
    folder: &'a Contents,
    before: &'a [Answer],
    after: &'a [Answer],
}

impl Step<'_> {
    /// Fails the operation after the first `count`. Returns whether the step has that many.
    fn trial(&self, fault: Fault, count: usize) -> bool {
        let copy = FolderCopy::of(self.folder);
        let database = copy.open(&[self.allowed]).unwrap();
        let start = version(&database);
        let check = |database: &Embedded, is_acknowledged: bool| {
            if !is_acknowledged && version(database) == start {
                return Ok(());
            }
            let found = state(database);
            let is_right = found == self.after || (!is_acknowledged && found == self.before);
            is_right
                .then_some(())
                .ok_or_else(|| format!("found {found:?}, not {:?}", self.after))
        };
        copy.disk.arm(fault, count);
        let mut outcome = database.rows(&self.sql);
        database.database.sweep();
        let struck = copy.disk.struck();
        let context = format!("{}\n{fault:?} at operation {count}, {struck:?}", self.sql);
        if let Err(error) = &outcome {
            let code = if fault == Fault::Full {
                "53100"
            } else {
                "58030"
            };
            assert_eq!(error.state.code(), code, "{context}: {error}");
        }

        let mut checked = None;
        if fault != Fault::Crash {
            if outcome.is_err() {
                check(&database, false).expect(&context);
            }
            copy.disk.repair();
            if copy.disk.has_failed_catalog() {
                let refused = database.rows("CREATE TABLE later (a int)").unwrap_err();
                assert!(
                    refused.message.contains("after a failed write"),
                    "{context}: {refused}"
                );
                database.database.sweep();
            } else {
                outcome = outcome.or_else(|_| database.rows(&self.sql));
                assert!(outcome.is_ok(), "{context}: a second try gave {outcome:?}");
                database.assert_tidy(&context);
                check(&database, true).expect(&context);
                checked = Some(version(&database));
            }
        }

        let copy = FolderCopy::of(&copy.disk.left_by(fault));
        let reopened = copy.open(&[self.allowed]).expect(&context);
        reopened.assert_tidy(&context);
        if checked != Some(version(&reopened)) {
            check(&reopened, outcome.is_ok()).expect(&context);
        }
        struck.is_some()
    }
}

/// Runs trials of each fault, on a thread for each, until one outlasts the operations.
fn for_every_fault(trial: impl Fn(Fault, usize) -> bool + Sync) {
    thread::scope(|scope| {
        for fault in [Fault::Error, Fault::Full, Fault::Crash] {
            let trial = &trial;
            let thread = thread::Builder::new().stack_size(THREAD_STACK_BYTES);
            let trials = move || {
                let struck = (0..).take_while(|count| trial(fault, *count)).count();
                assert!(struck > 0, "nothing was written");
                println!("  {fault:?} at each of {struck} operations");
            };
            thread.spawn_scoped(scope, trials).unwrap();
        }
    });
}

/// Runs `sql` on a sound disk, and returns the folder and the state that it leaves.
fn advance(folder: &Contents, allowed: &Path, sql: &str) -> (Contents, Vec<Answer>) {
    let copy = FolderCopy::of(folder);
    let database = copy.open(&[allowed]).unwrap();
    let before = answer(&database, REPORT);
    database
        .rows(sql)
        .unwrap_or_else(|error| panic!("{sql}\n{error}"));
    database.assert_tidy(sql);
    let raw = answer(&database, &format!("SET orthant.routing = off; {REPORT}"));
    let routed = answer(&database, REPORT);
    match raw {
        // Once rows have expired there is no raw answer, and only the late row changes the report.
        Err("72000") if sql.starts_with("INSERT") => {
            assert!(routed.unwrap().contains(&"Roma|182|3".into()))
        }
        Err("72000") => assert_eq!(routed, before, "{sql} changed the report"),
        raw => assert_eq!(routed, raw, "routed differs from raw after {sql}"),
    }
    if sql.starts_with("BUILD CUBE") {
        let route = database.rows(&format!("EXPLAIN CUBE {REPORT}")).unwrap();
        assert!(route[0].starts_with("cube|"), "{route:?} after {sql}");
    }
    (copy.disk.left_by(Fault::Crash), state(&database))
}

fn run_steps() {
    let dir = TempDir::new().unwrap();
    let allowed = dir.path();
    std::fs::write(allowed.join("sales.csv"), CSV).unwrap();
    let (mut folder, mut before) = advance(&Contents::new(), allowed, "SELECT 1");
    for sql in STEPS {
        println!("{sql}");
        let sql = sql.replace("{dir}", allowed.to_str().unwrap());
        let (next, after) = advance(&folder, allowed, &sql);
        let step = Step {
            sql,
            allowed,
            folder: &folder,
            before: &before,
            after: &after,
        };
        for_every_fault(|fault, count| step.trial(fault, count));
        (folder, before) = (next, after);
    }
}

#[test]
fn no_failed_operation_loses_or_splits_a_commit() {
    let thread = thread::Builder::new().stack_size(THREAD_STACK_BYTES);
    thread.spawn(run_steps).unwrap().join().unwrap();
}

#[test]
fn no_failed_operation_spoils_a_migration() {
    let folder = format_1();
    for_every_fault(|fault, count| {
        let first = FolderCopy::of(&folder);
        first.disk.arm(fault, count);
        let _database = first.open(&[]);
        let second = FolderCopy::of(&first.disk.left_by(fault));
        let database = second.open(&[]).unwrap();
        assert_eq!(database.rows(BY_CITY).unwrap(), CITIES);
        database.assert_tidy("a migration");
        first.disk.struck().is_some()
    });
}
