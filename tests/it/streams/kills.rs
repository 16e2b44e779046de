//! Kills the server and takes brokers down at random moments, while messages arrive.
//!
//! `ORTHANT_TEST_KILLS` is the number of kills, each with 20,000 messages, and `ORTHANT_TEST_SEED`
//! seeds the choices. `ORTHANT_TEST_BROKERS` is where the ignored test finds a real cluster.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::cluster::producer_config;
use super::{Cluster, STATE, pause, streaming};
use crate::harness::{Client, Server};

const BURSTS_PER_KILL: u64 = 4;
const BURST: u64 = 5000;
const PARTITIONS: i32 = 16;

const SETUP: &str = "CREATE TABLE events (id int8 NOT NULL, note text);
    CREATE CUBE c FROM events DIMENSIONS (note) MEASURES (sum(id)) WITH (auto_refresh = '1s')";

fn variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// One message in a thousand is bad.
fn message(id: u64) -> String {
    match id % 1000 {
        999 => format!("{id}"),
        _ => format!(r#"{{"id":{id},"note":"n{}"}}"#, id % 7),
    }
}

/// How many messages have landed, once they are shown to be exactly those before the offsets.
async fn landed(client: &Client) -> u64 {
    let check = format!(
        "WITH landed AS (SELECT id FROM events UNION ALL SELECT message::int8 FROM s_rejects)
        SELECT count(*), count(DISTINCT id), count(*) FILTER (WHERE id / {PARTITIONS} < next_offset),
            (SELECT coalesce(sum(next_offset), 0) FROM orthant.stream_partitions),
            (SELECT row_count + rejected FROM orthant.streams)
        FROM landed LEFT JOIN orthant.stream_partitions ON id % {PARTITIONS} = kafka_partition"
    );
    let row = client.rows(&check).await.remove(0);
    let count = row.split('|').next().unwrap();
    assert!(row.split('|').all(|other| other == count), "{row}");
    count.parse().unwrap()
}

async fn survive(cluster: &Cluster, has_outages: bool) {
    let kills = variable("ORTHANT_TEST_KILLS", 3);
    let mut random = StdRng::seed_from_u64(variable("ORTHANT_TEST_SEED", 1));
    let (mut server, mut client) = streaming(cluster, SETUP).await;
    client.run("BUILD CUBE c").await;
    let (mut sent, mut before, mut midway) = (0, 0, 0);
    for _ in 0..kills {
        // The last burst's outage lasts through the kill.
        let outage = has_outages.then(|| {
            (
                random.random_range(0..BURSTS_PER_KILL),
                [-1, 1, 2, 3][random.random_range(0..4)],
            )
        });
        for burst in 0..BURSTS_PER_KILL {
            cluster.send_each(sent..sent + BURST, message);
            sent += BURST;
            pause(random.random_range(0..300)).await;
            let down = outage
                .filter(|(at, _)| *at == burst)
                .map(|(_, broker)| broker);
            if let Some(broker) = down {
                cluster.mock().broker_down(broker).unwrap();
                pause(random.random_range(0..500)).await;
            }
            if burst + 1 == BURSTS_PER_KILL {
                server.restart();
                client = server.connect().await;
                let now = landed(&client).await;
                assert!(now >= before);
                midway += u64::from(before < now && now < sent);
                before = now;
            }
            if let Some(broker) = down {
                cluster.mock().broker_up(broker).unwrap();
            }
        }
    }
    cluster.send_each(sent..sent + BURST, message);
    sent += BURST;
    let counts = format!("{}|{}", sent - sent / 1000, sent / 1000);
    client
        .awaits(
            "SELECT row_count, rejected FROM orthant.streams",
            &[&counts],
        )
        .await;
    client.awaits(STATE, &["running|0"]).await;
    assert_eq!(landed(&client).await, sent);
    client
        .same_as_raw("SELECT note, count(*), sum(id) FROM events GROUP BY note")
        .await;
    println!(
        "{sent} messages; {midway} of {kills} kills came with some new ones landed, and some not"
    );
}

#[tokio::test]
async fn each_message_lands_once_across_kills_and_outages() {
    survive(&Cluster::new(3, PARTITIONS), true).await;
}

fn brokers() -> String {
    std::env::var("ORTHANT_TEST_BROKERS").expect("ORTHANT_TEST_BROKERS")
}

#[tokio::test]
#[ignore = "it needs a broker"]
async fn each_message_of_a_real_broker_lands_once_across_kills() {
    survive(
        &Cluster::at(producer_config(), &brokers(), PARTITIONS).await,
        false,
    )
    .await;
}

#[tokio::test]
async fn each_message_lands_once_as_servers_take_over_from_each_other() {
    let (cluster, storage) = (Cluster::new(1, PARTITIONS), tempfile::tempdir().unwrap());
    let url = format!("file://{}", storage.path().display());
    let mut servers =
        ["primary", "replica"].map(|role| Server::start_with(&["--storage", &url, "--role", role]));
    let clients = [servers[0].connect().await, servers[1].connect().await];
    clients[0].run(SETUP).await;
    clients[0].run(&cluster.create("")).await;
    for turn in 1..=3 {
        cluster.send_each((turn - 1) * BURST..turn * BURST, message);
        pause(500 * turn).await;
        if turn == 3 {
            servers[0].kill();
        }
        let next = &clients[turn as usize % 2];
        next.run("SELECT pg_promote()").await;
        landed(next).await;
    }
    cluster.send_each(3 * BURST..4 * BURST, message);
    let total = "SELECT row_count + rejected FROM orthant.streams";
    clients[1].awaits(total, &[&(4 * BURST).to_string()]).await;
    assert_eq!(landed(&clients[1]).await, 4 * BURST);
}
