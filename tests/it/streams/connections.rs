//! Outages, TLS and logins.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use rcgen::generate_simple_self_signed;
use tempfile::TempDir;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use super::gateway::Gateway;
use super::{Cluster, FAILURE, STATE, TABLE, streaming};
use crate::harness::{Client, Process, Server, serve_command};

#[tokio::test]
async fn an_outage_shows_and_heals() {
    let cluster = Cluster::new(2, 2);
    let (mut server, client) = streaming(&cluster, TABLE).await;
    cluster.send_ids(0..10);
    client.awaits_ids(10).await;
    cluster.mock().broker_down(-1).unwrap();
    client.awaits(FAILURE, &["failing|58030"]).await;
    assert!(client.stream_error().await.contains("cannot be reached"));
    cluster.mock().broker_up(-1).unwrap();
    cluster.send_ids(10..20);
    client.awaits_ids(20).await;
    client.awaits(FAILURE, &["running|NULL"]).await;

    // With one broker down from the start, the other's partition is still read.
    for partition in [0, 1] {
        cluster
            .mock()
            .partition_leader("events", partition, Some(partition + 1))
            .unwrap();
    }
    server.kill();
    cluster.send_ids(20..22);
    cluster.mock().broker_down(2).unwrap();
    server.restart();
    let client = server.connect().await;
    client.awaits_ids(21).await;
    client.awaits(FAILURE, &["failing|58030"]).await;
    cluster.mock().broker_up(2).unwrap();
    client.awaits_ids(22).await;
    client.awaits(STATE, &["running|0"]).await;
    assert!(server.signal("TERM").success());
}

#[tokio::test]
async fn a_stream_waits_for_its_topic() {
    let mut cluster = Cluster::new(1, 1);
    cluster.topic = "later".into();
    let (_server, mut client) = streaming(&cluster, TABLE).await;
    assert!(client.notices()[0].contains("no topic \"later\""));
    client.awaits(FAILURE, &["failing|42704"]).await;
    let latest = format!(
        "CREATE STREAM l INTO events {}",
        cluster.source(", start = 'latest'")
    );
    client.fails("42704", &latest).await;
    cluster.mock().create_topic("later", 1, 1).unwrap();
    cluster.send_ids(0..5);
    client.awaits_ids(5).await;
    client.awaits(STATE, &["running|0"]).await;
}

/// Writes `NAME.pem` and `NAME.key`.
fn certify(
    folder: &Path,
    name: &str,
    host: &str,
) -> (CertificateDer<'static>, PrivateKeyDer<'static>) {
    let made = generate_simple_self_signed([host.to_owned()]).unwrap();
    fs::write(folder.join(format!("{name}.pem")), made.cert.pem()).unwrap();
    fs::write(
        folder.join(format!("{name}.key")),
        made.signing_key.serialize_pem(),
    )
    .unwrap();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    (made.cert.der().clone(), key)
}

/// One that has a certificate for `host`, and wants the client's.
fn encrypted(folder: &Path, host: &str) -> Gateway {
    let (own, key) = certify(folder, "broker", host);
    #[expect(deprecated, reason = "it is the one provider that is built")]
    let (mut clients, provider) = (RootCertStore::empty(), Arc::new(ring::default_provider()));
    clients.add(certify(folder, "client", "client").0).unwrap();
    let verifier = WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone());
    let config = ServerConfig::builder_with_provider(provider);
    let config = (config.with_safe_default_protocol_versions().unwrap())
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(vec![own], key);
    Gateway {
        tls: Some(Arc::new(config.unwrap()).into()),
        ..Gateway::default()
    }
}

const CLIENT_FILES: &str = ", tls_cert = 'allowed/client.pem', tls_key = 'allowed/client.key'";
const TRUST: &str = ", tls_ca = 'allowed/broker.pem'";

#[tokio::test]
async fn both_sides_are_verified_under_tls() {
    let (mut cluster, server) = (Cluster::new(1, 1), Server::start());
    cluster.send_ids(0..5);
    let mut gateway = encrypted(&server.allowed(), "127.0.0.1");
    gateway.login = Some("\0ann\0pw");
    gateway.open(&mut cluster).await;
    let mut client = server.connect().await;
    client.run(TABLE).await;
    let login = ", sasl_mechanism = 'plain', sasl_username = 'ann', sasl_password = 'pw'";
    client
        .run(&cluster.create(&format!("{CLIENT_FILES}{login}")))
        .await;
    let warning = client.notices().remove(0);
    assert!(warning.contains("certificate verify failed"), "{warning}");

    let trusting = cluster.source(&format!("{TRUST}{CLIENT_FILES}{login}"));
    client.run(&format!("ALTER STREAM s {trusting}")).await;
    client.awaits_ids(5).await;
}

#[tokio::test]
async fn a_certificate_for_another_host_is_refused() {
    let (mut cluster, server) = (Cluster::new(1, 1), Server::start());
    encrypted(&server.allowed(), "other.invalid")
        .open(&mut cluster)
        .await;
    let client = server.connect().await;
    client.run(TABLE).await;
    let create = cluster.create(&format!("{TRUST}{CLIENT_FILES}, start = 'latest'"));
    let error = client.error(&create).await;
    assert!(
        error
            .detail()
            .unwrap()
            .contains("certificate verify failed"),
        "{error}"
    );
}

#[tokio::test]
async fn a_password_is_used_and_never_shown() {
    let (mut cluster, dir) = (Cluster::new(1, 1), TempDir::new().unwrap());
    cluster.send_ids(0..5);
    let gateway = Gateway {
        login: Some("\0ann\0right-hush"),
        ..Gateway::default()
    };
    gateway.open(&mut cluster).await;
    let log = dir.path().join("log");
    let mut serve = serve_command(dir.path());
    serve.env(
        "ORTHANT_LOG",
        "orthant=trace,rdkafka=trace,librdkafka=trace",
    );
    let process = Process::spawn(serve.stderr(File::create(&log).unwrap()));
    let mut client = Client::connect(&process.config()).await.unwrap();
    client.run(TABLE).await;
    let login =
        |rest| format!(", sasl_mechanism = 'plain', sasl_username = 'ann', sasl_password {rest}");

    let mut shown = Vec::new();
    for bad in [
        "'hush'",
        "= 'a' hush",
        "= 'hush', tls = 'hush'",
        "= 'hush', tls = false, start = 'hush'",
        // Nothing says that it may travel unencrypted.
        "= 'hush'",
    ] {
        shown.push(format!(
            "{:?}",
            client.error(&cluster.create(&login(bad))).await
        ));
    }
    client
        .run(&cluster.create(&login("= 'wrong-hush', tls = false")))
        .await;
    client.awaits(FAILURE, &["failing|28000"]).await;
    shown.extend(client.rows("SELECT * FROM orthant.streams").await);
    let right = cluster.source(&login("= 'right-hush', tls = false"));
    client.run(&format!("ALTER STREAM s {right}")).await;
    client.awaits_ids(5).await;

    for view in ["streams", "query_log", "query_shapes", "jobs"] {
        shown.extend(client.rows(&format!("SELECT * FROM orthant.{view}")).await);
    }
    shown.extend(client.notices());
    let log = fs::read_to_string(log).unwrap();
    assert!(log.contains("refuse the stream's login"), "{log}");
    for text in shown.iter().chain([&log]) {
        assert!(!text.contains("hush"), "{text}");
    }
}
