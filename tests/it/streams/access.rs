//! Who may make, change and see a stream, and whom it writes as.

use super::{Cluster, FAILURE, STATE};
use crate::harness::{Client, PASSWORD, Server};

#[tokio::test]
async fn a_stream_belongs_to_the_owner_of_its_table() {
    let (cluster, server) = (Cluster::new(1, 1), Server::start());
    let admin = server.connect().await;
    let setup = format!(
        "CREATE USER ann PASSWORD '{PASSWORD}'; CREATE USER bob PASSWORD '{PASSWORD}';
        CREATE TABLE events (id int8, writer text DEFAULT current_user);
        ALTER TABLE events OWNER TO ann; GRANT INSERT ON events TO bob;
        GRANT CREATE ON SCHEMA public TO ann, bob; GRANT pg_read_server_files TO bob;
        ALTER DEFAULT PRIVILEGES FOR ROLE ann GRANT SELECT ON TABLES TO bob"
    );
    admin.run(&setup).await;
    let ann = Client::connect(server.config().user("ann")).await.unwrap();
    let bob = Client::connect(server.config().user("bob")).await.unwrap();
    admin
        .run("ALTER ROLE ann SET default_transaction_read_only = on")
        .await;
    ann.fails("42501", &cluster.create("")).await;
    bob.fails("42501", &cluster.create("")).await;
    admin.run("GRANT pg_read_server_files TO ann").await;
    ann.run(&cluster.create("")).await;
    admin.run("REVOKE pg_read_server_files FROM ann").await;
    cluster.send_ids(0..1);
    ann.awaits("SELECT * FROM events", &["0|ann"]).await;

    ann.fails("42501", &format!("ALTER STREAM s {}", cluster.source("")))
        .await;
    for refused in [
        "ALTER STREAM s PAUSE",
        "DROP STREAM IF EXISTS s",
        "SELECT * FROM s_rejects",
    ] {
        bob.fails("42501", refused).await;
    }
    assert!(bob.rows(STATE).await.is_empty());
    assert!(
        bob.rows("SELECT * FROM orthant.stream_partitions")
            .await
            .is_empty()
    );
    ann.run("GRANT SELECT ON events TO bob").await;
    bob.awaits(STATE, &["running|0"]).await;

    ann.run("ALTER TABLE events ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
        .await;
    cluster.send_ids(1..2);
    ann.awaits(FAILURE, &["failing|0A000"]).await;
    assert!(bob.rows(STATE).await.is_empty());
    ann.run("ALTER TABLE events NO FORCE ROW LEVEL SECURITY")
        .await;
    ann.awaits_ids(2).await;

    admin.run("ALTER TABLE events OWNER TO bob").await;
    ann.fails("42501", "SELECT * FROM s_rejects").await;
    admin.run("ALTER TABLE events OWNER TO ann").await;

    admin.fails("2BP01", "DROP ROLE ann").await;
    admin
        .run("REASSIGN OWNED BY ann TO bob; DROP OWNED BY ann; DROP ROLE ann")
        .await;
    cluster.send_ids(2..3);
    bob.awaits("SELECT writer FROM events WHERE id = 2", &["bob"])
        .await;
    bob.run("SELECT * FROM s_rejects").await;
    admin.fails("2BP01", "DROP OWNED BY bob").await;
    admin.run("DROP OWNED BY bob CASCADE").await;
    assert!(admin.rows(STATE).await.is_empty());
}
