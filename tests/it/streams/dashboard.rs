//! A dashboard that polls a replica while a stream fills the table, and the cube and the rows change.

use serde_json::json;

use super::{Cluster, STATE, TABLE};
use crate::access::new_user;
use crate::harness::{PASSWORD, Server};
use crate::http::Web;

const CHART: &str = "SELECT note, count(*), max(id) FROM events GROUP BY 1 ORDER BY 1";

#[tokio::test]
async fn a_dashboard_on_a_replica_follows_the_stream() {
    let (cluster, storage) = (Cluster::new(1, 2), tempfile::tempdir().unwrap());
    let url = format!("file://{}", storage.path().display());
    let [primary, replica] =
        ["primary", "replica"].map(|role| Server::start_with(&["--storage", &url, "--role", role]));
    let (admin, follower) = (primary.connect().await, replica.connect().await);
    new_user(&primary, &admin, "wall").await;
    admin
        .run(&format!(
            "{TABLE};
            CREATE CUBE live FROM events DIMENSIONS (note) MEASURES (count(*));
            BUILD CUBE live;
            GRANT SELECT ON events TO wall;
            ALTER TABLE events ENABLE ROW LEVEL SECURITY;
            CREATE POLICY two ON events USING (note IN ('n0', 'n1'));
            {}",
            cluster.create("")
        ))
        .await;
    let wall = Web::new(replica.http_address).basic("wall", PASSWORD);
    cluster.send_ids(0..70);
    follower.awaits(STATE, &["standby|NULL"]).await;
    follower.awaits_ids(70).await;
    assert_eq!(wall.rows(CHART), json!([["n0", 10, 63], ["n1", 10, 64]]));

    // A transaction keeps its snapshot through new messages and a new definition.
    let steady = replica.connect().await;
    steady.run("BEGIN ISOLATION LEVEL REPEATABLE READ").await;
    let before = steady.same_as_raw(CHART).await;
    admin
        .run("ALTER CUBE live ADD MEASURE max(id); BUILD CUBE live")
        .await;
    cluster.send_ids(70..140);
    follower.awaits_ids(140).await;
    let reply = wall.query(CHART).expect(200);
    assert_eq!(reply["rows"], json!([["n0", 20, 133], ["n1", 20, 134]]));
    assert!(["cube", "hybrid"].contains(&reply["route"].as_str().unwrap()));
    assert_eq!(steady.same_as_raw(CHART).await, before);

    // Messages land beside an open correction, which leaves them alone.
    admin
        .run("BEGIN; DELETE FROM events WHERE note = 'n1'")
        .await;
    cluster.send_ids(140..210);
    follower.awaits_ids(210).await;
    admin.run("COMMIT; BUILD CUBE live").await;
    follower
        .awaits("SELECT count(*) FROM events", &["190"])
        .await;
    assert_eq!(wall.rows(CHART), json!([["n0", 30, 203], ["n1", 10, 204]]));
    follower.same_as_raw(CHART).await;
}
