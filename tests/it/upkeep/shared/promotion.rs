//! One primary takes over from another.

use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;

use super::*;

/// Inserts numbers from `first` on until one fails, and returns those that were acknowledged.
async fn insert_until_refused(client: &Client, first: usize, count: &AtomicUsize) -> Vec<String> {
    let mut acknowledged = Vec::new();
    for n in first.. {
        if client
            .batch_execute(&format!("INSERT INTO t VALUES ({n})"))
            .await
            .is_err()
        {
            break;
        }
        acknowledged.push(n.to_string());
        count.fetch_add(1, Ordering::SeqCst);
    }
    acknowledged
}

#[tokio::test]
async fn after_a_kill_one_replica_promotes_itself_and_no_commit_is_lost() {
    let site = Site::new();
    let primary = site.primary("a").await;
    primary.run("CREATE TABLE t (n int)").await;
    let flags = "--role replica --promote-after 5";
    let replicas = [site.start("b", flags).await, site.start("c", flags).await];
    // An idle primary keeps its lease.
    tokio::time::sleep(Duration::from_secs(8)).await;
    let count = AtomicUsize::new(0);
    let kill = async {
        eventually("some commits were made", || {
            count.load(Ordering::SeqCst) > 20
        })
        .await;
        primary.process.send("KILL");
    };
    let (acknowledged, ()) = tokio::join!(insert_until_refused(&primary, 0, &count), kill);
    let has_new_primary = "SELECT count(*) FROM orthant.servers WHERE role = 'primary' AND silent_seconds < 2
        AND last_commit > (SELECT last_commit FROM orthant.servers ORDER BY silent_seconds DESC LIMIT 1)
        AND (SELECT max(silent_seconds) FROM orthant.servers) > 4";
    replicas[0].wait_for(has_new_primary, &["1"]).await;
    let mut writers = 0;
    for replica in &replicas {
        let rows = replica
            .rows("SELECT n FROM t WHERE n >= 0 ORDER BY n")
            .await;
        assert!(rows.starts_with(&acknowledged) && rows.len() <= acknowledged.len() + 1);
        writers += usize::from(replica.try_rows("INSERT INTO t VALUES (-1)").await.is_ok());
    }
    assert_eq!(writers, 1);
}

#[tokio::test]
async fn of_racing_primaries_only_one_commits_and_exactly_the_acknowledged_rows_stay() {
    let site = Site::new();
    let first = site.primary("a").await;
    first.run("CREATE TABLE t (n int)").await;
    let nodes = [first, site.replica("b").await];
    let mut acknowledged = Vec::new();
    for round in 0..4 {
        let (old, new, count) = (
            &nodes[round % 2],
            &nodes[1 - round % 2],
            AtomicUsize::new(0),
        );
        let other = old.connect().await;
        let promote = async {
            eventually("some commits were made", || {
                count.load(Ordering::SeqCst) > 5
            })
            .await;
            assert_eq!(new.rows("SELECT pg_promote()").await, ["t"]);
        };
        let (some, more, ()) = tokio::join!(
            insert_until_refused(old, round * 200_000, &count),
            insert_until_refused(&other, round * 200_000 + 100_000, &count),
            promote
        );
        acknowledged.extend(some.into_iter().chain(more));
        assert_eq!(code(old, "INSERT INTO t VALUES (-1)").await, "25006");
        assert_eq!(code(new, "SELECT pg_promote()").await, "55000");
        old.reach(new).await;
        for node in &nodes {
            assert_eq!(node.rows("SELECT n FROM t ORDER BY n").await, acknowledged);
        }
    }
}

#[tokio::test]
async fn primaries_that_start_at_once_on_empty_storage_found_one_database() {
    let site = Site::new();
    let processes = std::thread::scope(|scope| {
        let site = &site;
        let start = |name| scope.spawn(move || Process::spawn(&mut site.command(name, "")));
        ["a", "b", "c"]
            .map(start)
            .map(|thread| thread.join().unwrap())
    });
    tokio::time::sleep(Duration::from_secs(1)).await;
    let mut outcomes = Vec::new();
    for (n, process) in processes.into_iter().enumerate() {
        let node = Node::of(process).await;
        let outcome = node.try_rows(&format!("CREATE TABLE t{n} (n int)")).await;
        outcomes.push(outcome.err().map(|error| error.code().code().to_owned()));
    }
    let refused = Some("25006".to_owned());
    assert_eq!(
        outcomes.into_iter().sorted().collect_vec(),
        [None, refused.clone(), refused]
    );
}

#[tokio::test]
async fn a_primary_that_sleeps_past_a_trim_neither_commits_nor_sweeps() {
    let site = Site::new();
    let old = site.start("a", "--max-lag 600").await;
    old.run(SALES).await;
    let (open, temporary) = (old.connect().await, old.connect().await);
    temporary
        .run("CREATE TEMPORARY TABLE own AS SELECT 1 AS n")
        .await;
    open.run("BEGIN; DELETE FROM sales").await;
    old.process.send("STOP");
    let new = site.primary("b").await;
    let takeover = new.commit().await;
    new.run("CREATE TABLE kept AS SELECT 7 AS n").await;
    site.trim(&new, takeover + 1).await;
    assert!(site.path(&format!("shared/log/{takeover:020}")).exists());
    let wake = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        old.process.send("CONT");
    };
    assert_eq!(tokio::join!(code(&open, "COMMIT"), wake).0, "25006");

    old.reach(&new).await;
    assert_eq!(old.rows(ROLE).await, ["replica"]);
    assert_eq!(code(&temporary, "SELECT * FROM own").await, "55000");
    assert_eq!(temporary.rows("SELECT n FROM kept").await, ["7"]);
    site.sweep(&new).await;
    let fresh = site.replica("c").await;
    assert_eq!(fresh.rows("SELECT n FROM kept").await, ["7"]);
    assert_eq!(fresh.rows(BY_SHOP).await, SHOPS);
}

#[tokio::test]
async fn a_transaction_from_before_a_fencing_cannot_commit_after_a_promotion() {
    let site = Site::new();
    let first = site.primary("a").await;
    first.run(SALES).await;
    let open = first.connect().await;
    open.run("BEGIN; INSERT INTO sales VALUES (NULL, 0, 1); SELECT 1")
        .await;
    let staged = site.files();
    let _second = site.primary("b").await;
    first.wait_for(ROLE, &["replica"]).await;
    first.run("SELECT pg_promote()").await;
    assert_eq!(code(&open, "COMMIT").await, "40001");
    assert_eq!(first.rows(BY_SHOP).await, SHOPS);
    eventually("its file went", || site.files().len() < staged.len()).await;
}

#[tokio::test]
async fn jobs_and_schedules_resume_on_the_new_primary() {
    let site = Site::new();
    let primary = site.primary("a").await;
    primary.run(SALES).await;
    primary.run("CREATE TABLE big AS SELECT n % 50000 AS a, n % 7 AS b FROM generate_series(1, 400000) n;
        CREATE CUBE slow FROM big DIMENSIONS (a, b) MEASURES (count(DISTINCT a))").await;
    let replica = site.replica("b").await;
    primary.run("BUILD CUBE slow IN BACKGROUND").await;
    let job = primary.rows("BUILD CUBE c IN BACKGROUND").await.remove(0);
    let last = primary.commit().await;
    drop(primary);
    replica.reach_commit(last).await;
    let state = format!("SELECT state FROM orthant.jobs WHERE job_id = {job}");
    assert_eq!(replica.rows(&state).await, ["queued"]);

    replica.run("SELECT pg_promote()").await;
    assert_eq!(replica.rows("SHOW transaction_read_only").await, ["off"]);
    replica.wait_for(&state, &["succeeded"]).await;
    assert_eq!(replica.routed("cube", BY_SHOP).await, SHOPS);
    replica
        .run(
            "ALTER CUBE c SET (auto_refresh = '1s'); INSERT INTO sales VALUES ('2026-01-09', 0, 1)",
        )
        .await;
    let refreshed = format!(
        "SELECT count(*) > 0 FROM orthant.jobs WHERE kind = 'refresh' AND state = 'succeeded' AND job_id > {job}"
    );
    replica.wait_for(&refreshed, &["t"]).await;
    assert_eq!(replica.routed("cube", BY_SHOP).await[0], "0|201");
}
