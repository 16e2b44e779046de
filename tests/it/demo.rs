//! `orthant demo`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::harness::{Client, orthant_command};
use crate::http::Web;

/// A small demo that keeps its temporary files in `folder`.
fn demo(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_orthant"));
    command
        .args(["demo", "--scale", "0.001"])
        .env("TMPDIR", folder);
    command
}

struct KilledOnDrop(Child);

impl Drop for KilledOnDrop {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn exit_stops_after_the_timings() {
    let folder = tempfile::tempdir().unwrap();
    let output = demo(folder.path()).arg("--exit").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(printed.matches("the same answer").count(), 3, "{printed}");
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn the_printed_url_logs_in_until_an_interrupt() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = demo(folder.path());
    command
        .args(["--listen", "127.0.0.1:0"])
        .stdout(Stdio::piped());
    let mut process = KilledOnDrop(command.spawn().unwrap());
    let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
    let password = lines.find_map(|line| {
        Some(
            line.unwrap()
                .split_once("with the password ")?
                .1
                .replace(':', ""),
        )
    });
    let console = lines.find_map(|line| {
        line.unwrap()
            .strip_prefix("  http://")?
            .trim_end_matches('/')
            .parse()
            .ok()
    });
    let url = lines.find_map(|line| Some(line.unwrap().strip_prefix("  psql ")?.to_owned()));
    assert!(lines.any(|line| line.unwrap().starts_with("HTTP on")));

    let browser = Web::new(console.unwrap()).logged_in("admin", &password.unwrap());
    assert!(
        browser
            .get("/")
            .text(200)
            .contains("With and without cubes")
    );

    let client = Client::connect(&url.unwrap().parse().unwrap())
        .await
        .unwrap();
    let route = client
        .rows("EXPLAIN CUBE SELECT device, sum(revenue) FROM events GROUP BY 1")
        .await;
    assert!(route[0].starts_with("cube|sales|"), "{route:?}");

    let interrupt = format!("kill -INT {}", process.0.id());
    assert!(
        Command::new("sh")
            .args(["-c", &interrupt])
            .status()
            .unwrap()
            .success()
    );
    assert!(process.0.wait().unwrap().success());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_cube_is_proposed_for_the_users_files() {
    let folder = tempfile::tempdir().unwrap();
    let sales = (0..500).map(|n| {
        format!(
            "{n};2026-01-{:02};{};web {};{}.50\n",
            n % 28 + 1,
            n % 7,
            n % 2,
            n % 90
        )
    });
    let stores = (0..7).map(|n| format!("{{\"id\": {n}, \"city\": \"city {}\"}}\n", n % 3));
    let files = [
        (
            "Sales 2026.csv",
            "id;day;store_id;Channel;amount\n".to_owned() + &sales.collect::<String>(),
        ),
        ("stores.jsonl", stores.collect()),
        ("notes.docx", String::new()),
    ];
    for (name, text) in &files {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let run = |names: &[&str]| {
        orthant_command(folder.path())
            .args(["demo", "--exit"])
            .args(names)
            .output()
            .unwrap()
    };
    let output = run(&["stores.jsonl", "Sales 2026.csv"]);
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    for expected in [
        "ON sales_2026.store_id = stores.id",
        "sales_2026.channel, stores.city, sales_2026.store_id)",
        "sum(sales_2026.amount))",
    ] {
        assert!(printed.contains(expected), "{printed}");
    }
    assert_eq!(printed.matches("the same answer").count(), 2, "{printed}");
    for (name, cause) in [
        ("notes.docx", "going by its name"),
        ("missing.csv", "cannot read"),
    ] {
        assert!(
            String::from_utf8(run(&[name]).stderr)
                .unwrap()
                .contains(cause)
        );
    }
}

#[test]
fn a_file_is_followed_by_its_options() {
    let folder = tempfile::tempdir().unwrap();
    let rows = (0..200).map(|n| {
        format!(
            "01/{:02}/2026,{},{}\n",
            n % 12 + 1,
            n % 3,
            ["1.5", "NA"][n / 199]
        )
    });
    let sales = format!("day,store_id,amount\n{}", rows.collect::<String>());
    std::fs::write(folder.path().join("sales.csv"), sales).unwrap();
    std::fs::write(folder.path().join("x=1.csv"), "id,city\n0,a\n1,b\n2,c\n").unwrap();
    let run = |arguments: &[&str]| {
        let mut command = orthant_command(folder.path());
        let output = command
            .args(["demo", "--exit"])
            .args(arguments)
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        (output.status.success(), printed)
    };
    for (arguments, succeeds, expected) in [
        (&["sales.csv"][..], false, "FILE NAME=VALUE"),
        (
            &["sales.csv", "x=1.csv", "date_order=dmy"],
            false,
            "ambiguous",
        ),
        (&["sales.csv", "dates=dmy"], false, "\"dates\""),
        (&["sales.csv", "date_order=dmy", "x=1.csv"], true, "\"NA\""),
        (
            &["sales.csv", "date_order=dmy", "null=NA"],
            true,
            "sum(sales.amount)",
        ),
    ] {
        let (success, printed) = run(arguments);
        assert!(
            success == succeeds && printed.contains(expected),
            "{arguments:?}\n{printed}"
        );
    }
}
