//! TLS on both ports, and where it is required.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::Arc;

use rcgen::{CertificateParams, KeyPair, date_time_ymd};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_postgres::{Config, NoTls};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::harness::{Client, PASSWORD, Process, orthant_command, refusal, serve_command};

const FILES: [&str; 4] = ["--tls-cert", "cert.pem", "--tls-key", "key.pem"];
const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// Writes a certificate for `localhost` that ends in `year`, and its key.
fn certify(dir: &Path, year: i32) -> CertificateDer<'static> {
    let (key, mut wanted) = (
        KeyPair::generate().unwrap(),
        CertificateParams::new(["localhost".into()]).unwrap(),
    );
    wanted.not_after = date_time_ymd(year, 1, 1);
    let certificate = wanted.self_signed(&key).unwrap();
    fs::write(dir.join("cert.pem"), certificate.pem()).unwrap();
    fs::write(dir.join("key.pem"), key.serialize_pem()).unwrap();
    certificate.der().clone()
}

fn on_every_address(dir: &Path, flags: &[&str]) -> std::process::Command {
    let mut command = orthant_command(dir);
    command.env("ORTHANT_PASSWORD", PASSWORD);
    command
        .args(["serve", "--listen", "0.0.0.0:0", "--http", "127.0.0.1:0"])
        .args(flags);
    command
}

fn local(address: SocketAddr) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, address.port()).into()
}

fn config(process: &Process) -> Config {
    let mut config = Config::new();
    config.host("127.0.0.1").port(process.address.port());
    config.user("admin").password(PASSWORD).dbname("orthant");
    config
}

async fn encrypt(stream: TcpStream, trusted: &CertificateDer<'static>) -> TlsStream<TcpStream> {
    let mut roots = RootCertStore::empty();
    roots.add(trusted.clone()).unwrap();
    #[expect(deprecated, reason = "it is the one provider that is built")]
    let config = ClientConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connector = TlsConnector::from(Arc::new(config));
    connector
        .connect("localhost".try_into().unwrap(), stream)
        .await
        .unwrap()
}

#[tokio::test]
async fn both_ports_speak_it_and_off_loopback_it_is_required() {
    let dir = TempDir::new().unwrap();
    let certificate = certify(dir.path(), 2999);
    let process = Process::spawn(&mut on_every_address(dir.path(), &FILES));

    let mut stream = TcpStream::connect(local(process.address)).await.unwrap();
    stream.write_all(&SSL_REQUEST).await.unwrap();
    assert_eq!(stream.read_u8().await.unwrap(), b'S');
    let stream = encrypt(stream, &certificate).await;
    let (client, connection) = config(&process).connect_raw(stream, NoTls).await.unwrap();
    tokio::spawn(connection);
    let rows = client
        .query(
            "SELECT repeat('x', 100) FROM generate_series(1, 20000)",
            &[],
        )
        .await;
    assert_eq!(rows.unwrap().len(), 20_000);

    let _silent = TcpStream::connect(process.http_address).await.unwrap();
    let mut web = encrypt(
        TcpStream::connect(process.http_address).await.unwrap(),
        &certificate,
    )
    .await;
    let form = format!("user=admin&password={PASSWORD}");
    let requests = format!(
        "POST /login HTTP/1.1\r\nContent-Length: {}\r\n\r\n{form}GET /health HTTP/1.0\r\n\r\n",
        form.len()
    );
    web.write_all(requests.as_bytes()).await.unwrap();
    let mut reply = String::new();
    web.read_to_string(&mut reply).await.unwrap();
    assert!(reply.ends_with("ok\n"), "{reply}");
    assert!(reply.contains("; Secure;"), "{reply}");

    let plain = Client::connect(&config(&process)).await.err().unwrap();
    assert_eq!(plain.code().code(), "28000");
    let mut stuffed = TcpStream::connect(local(process.address)).await.unwrap();
    stuffed
        .write_all(&[&SSL_REQUEST[..], b"more"].concat())
        .await
        .unwrap();
    assert_eq!(stuffed.read_u8().await.unwrap(), b'E');
}

#[tokio::test]
async fn going_without_it_must_be_asked_for() {
    let dir = TempDir::new().unwrap();
    assert!(refusal(&mut on_every_address(dir.path(), &[])).contains("--allow-plaintext"));
    let process = Process::spawn(&mut on_every_address(dir.path(), &["--allow-plaintext"]));
    let client = Client::connect(&config(&process)).await.unwrap();
    assert_eq!(client.rows("SELECT 1").await, ["1"]);
}

#[test]
fn a_bad_certificate_stops_the_start() {
    let (dir, other) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let said = |flags: &[&str]| refusal(serve_command(dir.path()).args(flags));
    assert!(said(&FILES).contains("No such file"));
    assert!(said(&FILES[..2]).contains("--tls-key"));
    certify(dir.path(), 2020);
    assert!(said(&FILES).contains("2020"));
    certify(dir.path(), 2999);
    certify(other.path(), 2999);
    fs::copy(other.path().join("key.pem"), dir.path().join("key.pem")).unwrap();
    assert!(said(&FILES).contains("KeyMismatch"));
    fs::write(dir.path().join("cert.pem"), "words").unwrap();
    assert!(said(&FILES).contains("no certificate"));
}
