//! Who may join a cluster.

use tempfile::TempDir;

use super::{Fleet, Member, load_sales};
use crate::harness::{orthant_command, refusal, serve_command};

fn write_key(dir: &TempDir, file: &str) {
    let made = rcgen::generate_simple_self_signed(["orthant".to_owned()]).unwrap();
    std::fs::write(
        dir.path().join(file),
        made.cert.pem() + &made.signing_key.serialize_pem(),
    )
    .unwrap();
}

#[test]
fn settings_that_cannot_be_right_stop_the_start() {
    let dir = TempDir::new().unwrap();
    let storage = format!("file://{}/storage", dir.path().display());
    let worker = |url| vec!["worker", "--storage", &storage, "--scheduler", url];
    let cases = [
        (vec!["scheduler", "--listen", "0.0.0.0:0"], "--cluster-key"),
        (
            [worker("http://127.0.0.1:0"), vec!["--listen", "0.0.0.0:0"]].concat(),
            "--cluster-key",
        ),
        (worker("https://127.0.0.1:0"), "--cluster-key"),
        (worker("127.0.0.1"), "http://HOST:PORT"),
        (
            vec![
                "scheduler",
                "--listen",
                "127.0.0.1:0",
                "--cluster-key",
                "absent.pem",
            ],
            "absent.pem",
        ),
    ];
    for (args, expected) in cases {
        let message = refusal(orthant_command(dir.path()).args(&args));
        assert!(message.contains(expected), "{args:?}: {message}");
    }
    let message = refusal(serve_command(dir.path()).args(["--scheduler", "http://127.0.0.1:0"]));
    assert!(message.contains("--storage"), "{message}");
    let message = refusal(serve_command(dir.path()).args(["--task-rows", "5"]));
    assert!(message.contains("--scheduler"), "{message}");
}

#[tokio::test]
async fn only_holders_of_the_key_take_part() {
    let dir = TempDir::new().unwrap();
    write_key(&dir, "key.pem");
    write_key(&dir, "other.pem");
    // It trusts the cluster, and so is turned away by the scheduler alone.
    let own = std::fs::read_to_string(dir.path().join("key.pem")).unwrap();
    let other = std::fs::read_to_string(dir.path().join("other.pem")).unwrap();
    let certificate = own.split("-----BEGIN PRIVATE").next().unwrap();
    std::fs::write(dir.path().join("other.pem"), other + certificate).unwrap();

    let mut fleet = Fleet::without_workers(dir, 500, &["--cluster-key", "key.pem"]);
    let (url, storage) = (&fleet.joining[1], &fleet.joining[3]);
    let stranger = [
        "worker",
        "--cores",
        "50",
        "--storage",
        storage,
        "--scheduler",
    ];
    let _strangers = [
        Member::start(
            &fleet.dir,
            &[&stranger[..], &[url, "--cluster-key", "other.pem"]].concat(),
        ),
        Member::start(
            &fleet.dir,
            &[&stranger[..], &[&url.replace("https", "http")]].concat(),
        ),
    ];
    fleet.add_worker(&[]);
    fleet.add_worker(&[]);
    fleet.wait_for_cores(2);
    let client = fleet.connect().await;
    load_sales(&client).await;
    client
        .run("CREATE CUBE c FROM sales DIMENSIONS (buyer) MEASURES (sum(qty))")
        .await;
    client.run("BUILD CUBE c").await;
    client
        .routed("cube", "SELECT buyer, sum(qty) FROM sales GROUP BY 1")
        .await;
    assert!(!fleet.log().contains("cores=5"), "{}", fleet.log());
}
