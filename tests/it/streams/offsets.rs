//! Where a stream starts and goes on from, and what it does when that is gone.

use std::sync::atomic::Ordering::SeqCst;

use rdkafka::producer::Producer;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use super::cluster::{PATIENCE, producer_config};
use super::gateway::Gateway;
use super::{Cluster, FAILURE, IDS, STATE, TABLE, pause, streaming};
use crate::harness::{Client, Process, Server, orthant_command, serve_command};

const PARTITIONS: &str = "SELECT kafka_partition, next_offset, end_offset, lag
    FROM orthant.stream_partitions ORDER BY 1";

#[tokio::test]
async fn a_paused_stream_stays_so_and_shows_its_lag() {
    let cluster = Cluster::new(1, 2);
    let (mut server, client) = streaming(&cluster, TABLE).await;
    cluster.send_ids(0..10);
    client.awaits_ids(10).await;
    client.run("ALTER STREAM s PAUSE").await;
    cluster.send_ids(10..15);
    client.awaits(STATE, &["paused|5"]).await;

    server.restart();
    let client = server.connect().await;
    client.awaits(PARTITIONS, &["0|5|8|3", "1|5|7|2"]).await;
    assert_eq!(client.rows(IDS).await, ["10|10|9"]);
    client.run("ALTER STREAM s RESUME").await;
    client.awaits_ids(15).await;
    client.awaits(STATE, &["running|0"]).await;

    client.run("DROP STREAM s").await;
    cluster.send_ids(15..20);
    pause(600).await;
    assert_eq!(client.rows(IDS).await, ["15|15|14"]);
}

#[tokio::test]
async fn latest_means_the_time_of_the_statement() {
    let (cluster, server) = (Cluster::new(1, 2), Server::start());
    let client = server.connect().await;
    cluster.send_ids(100..110);
    client
        .run(&format!(
            "BEGIN; {TABLE}; {}",
            cluster.create(", start = 'latest'")
        ))
        .await;
    cluster.send_ids(0..4);
    client.run("COMMIT").await;
    client.awaits_ids(4).await;
}

#[tokio::test]
async fn a_restored_backup_goes_on_from_its_own_offsets() {
    let cluster = Cluster::new(1, 2);
    let (server, client) = streaming(&cluster, TABLE).await;
    let orthant = |args: &str| {
        let output = orthant_command(server.dir())
            .args(args.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    cluster.send_ids(0..10);
    client.awaits_ids(10).await;
    cluster.send_ids(10..5000);
    orthant("backup --data data --out backup");
    cluster.send_ids(5000..6000);
    client.awaits_ids(6000).await;

    orthant("restore --from backup --data new");
    let process = Process::spawn(serve_command(server.dir()).args(["--data", "new"]));
    let restored = Client::connect(&process.config()).await.unwrap();
    restored.awaits_ids(6000).await;
}

#[tokio::test]
async fn deleted_messages_stop_the_stream_until_it_is_told_to_skip() {
    let cluster = Cluster::new(1, 1);
    cluster.send_ids(100..103);
    cluster.delete_before(3);
    let (_server, client) = streaming(&cluster, TABLE).await;
    cluster.send_ids(0..5);
    client.awaits_ids(5).await;
    // Asking while nothing is missing gives no leave for later.
    client.run("ALTER STREAM s SKIP MISSING").await;
    client.awaits(STATE, &["running|0"]).await;
    cluster.send_ids(5..6);
    client.awaits_ids(6).await;

    client.run("ALTER STREAM s PAUSE").await;
    cluster.send_ids(200..204);
    cluster.send_ids(6..9);
    cluster.delete_before(13);
    client.run("ALTER STREAM s RESUME").await;
    client.awaits(FAILURE, &["failing|72000"]).await;
    let (error, gap) = (
        client.stream_error().await,
        "offsets 9 to 12 of partition 0 were deleted",
    );
    assert!(
        error.contains(gap) && error.contains("SKIP MISSING"),
        "{error}"
    );
    pause(1500).await;
    assert_eq!(client.rows(FAILURE).await, ["failing|72000"]);
    assert_eq!(client.rows(IDS).await, ["6|6|5"]);

    client.run("ALTER STREAM s SKIP MISSING").await;
    client.awaits_ids(9).await;
    let rejects = client
        .rows("SELECT kafka_offset, error_code, reason FROM s_rejects")
        .await;
    assert_eq!(rejects, [format!("9|72000|{gap} before they were read")]);
}

#[tokio::test]
async fn a_topic_that_ends_too_early_is_an_error() {
    let (old, new) = (Cluster::new(1, 1), Cluster::new(1, 1));
    let (_server, client) = streaming(&old, TABLE).await;
    old.send_ids(0..5);
    client.awaits_ids(5).await;
    new.send_ids(5..7);
    client
        .run(&format!("ALTER STREAM s {}", new.source("")))
        .await;
    client.awaits(FAILURE, &["failing|72000"]).await;
    let told = "SELECT error LIKE '%ends at offset 2%' FROM orthant.streams";
    client.awaits(told, &["t"]).await;

    new.send_ids(7..20);
    pause(2500).await;
    assert_eq!(client.rows(FAILURE).await, ["failing|72000"]);
    client.run("ALTER STREAM s SKIP MISSING").await;
    client.awaits(IDS, &["18|18|19"]).await;
}

#[tokio::test]
async fn a_stream_needs_no_right_to_a_group() {
    let cluster = Cluster::new(1, 1);
    let refusals = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED; 1000];
    cluster
        .mock()
        .request_errors(RDKafkaApiKey::FindCoordinator, &refusals);
    let (_server, client) = streaming(&cluster, TABLE).await;
    cluster.send_ids(0..5);
    client.awaits_ids(5).await;
    client.awaits(STATE, &["running|0"]).await;
}

#[tokio::test]
async fn errors_of_fetches_lose_and_repeat_nothing() {
    let cluster = Cluster::new(1, 2);
    let (_server, client) = streaming(&cluster, TABLE).await;
    let errors = [
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE,
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION,
        RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
    ];
    for (round, error) in (0..).zip(errors) {
        cluster.send_ids(round * 20..round * 20 + 10);
        cluster
            .mock()
            .request_errors(RDKafkaApiKey::Fetch, &[error]);
        cluster.send_ids(round * 20 + 10..round * 20 + 20);
        client.awaits_ids(round * 20 + 20).await;
    }
    client.awaits(STATE, &["running|0"]).await;
}

#[tokio::test]
async fn a_new_partition_is_read_and_only_committed_messages_are_asked_for() {
    let mut cluster = Cluster::new(1, 2);
    cluster.send_ids(0..10);
    let gateway = Gateway {
        hides_partition: true.into(),
        ..Gateway::default()
    };
    let gateway = gateway.open(&mut cluster).await;
    let (_server, client) = streaming(&cluster, TABLE).await;
    client.awaits(PARTITIONS, &["0|5|5|0"]).await;
    gateway.hides_partition.store(false, SeqCst);
    client.awaits_ids(10).await;
    client.awaits(PARTITIONS, &["0|5|5|0", "1|5|5|0"]).await;
    let [uncommitted, committed] = gateway.fetches.each_ref().map(|count| count.load(SeqCst));
    assert!(uncommitted == 0 && committed > 0);
}

#[tokio::test]
async fn a_damaged_batch_is_not_stepped_over() {
    let mut cluster = Cluster::new(1, 1);
    for ids in [0..5, 5..10, 10..15] {
        cluster.send_ids(ids);
    }
    let gateway = Gateway {
        damages: true.into(),
        ..Gateway::default()
    };
    let gateway = gateway.open(&mut cluster).await;
    let (_server, client) = streaming(&cluster, TABLE).await;
    client.awaits(FAILURE, &["failing|XX001"]).await;
    let error = client.stream_error().await;
    assert!(
        error.contains("damaged") && error.contains("SKIP MISSING"),
        "{error}"
    );
    pause(1500).await;
    assert_eq!(client.rows(IDS).await, ["5|5|4"]);
    gateway.damages.store(false, SeqCst);
    client.awaits_ids(15).await;
    client.awaits(STATE, &["running|0"]).await;
}

#[tokio::test]
async fn an_aborted_transaction_is_left_out_and_markers_are_no_lag() {
    let mut config = producer_config();
    config
        .set("transactional.id", "test")
        .set("linger.ms", "100");
    let mut cluster = Cluster::with(config, 1, 1);
    cluster.producer.init_transactions(PATIENCE).unwrap();
    for (ids, is_kept) in [(0..5, true), (100..105, false), (5..10, true)] {
        cluster.producer.begin_transaction().unwrap();
        cluster.send_ids(ids);
        match is_kept {
            true => cluster.producer.commit_transaction(PATIENCE).unwrap(),
            false => cluster.producer.abort_transaction(PATIENCE).unwrap(),
        }
    }
    let gateway = Gateway {
        aborted: Some(6..12),
        ..Gateway::default()
    };
    gateway.open(&mut cluster).await;
    let (_server, client) = streaming(&cluster, TABLE).await;
    client.awaits(PARTITIONS, &["0|18|18|0"]).await;
    assert_eq!(client.rows(IDS).await, ["10|10|9"]);
}

#[tokio::test]
async fn a_broker_that_answers_with_the_next_batch_loses_nothing() {
    let mut config = producer_config();
    config.set("linger.ms", "500");
    let (old, mut new) = (Cluster::new(1, 1), Cluster::with(config, 1, 1));
    let (_server, client) = streaming(&old, TABLE).await;
    old.send_ids(0..1500);
    client.awaits_ids(1500).await;
    for ids in [0..10, 10..1510, 1510..1520] {
        new.send_ids(ids);
    }
    let gateway = Gateway {
        skips_batches: true,
        ..Gateway::default()
    };
    gateway.open(&mut new).await;
    client
        .run(&format!("ALTER STREAM s {}", new.source("")))
        .await;
    client.awaits_ids(1520).await;
}
