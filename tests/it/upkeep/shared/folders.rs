//! Which folders go with which storage, and the ways between the two.

use super::super::formats::{assert_whole, format_1};
use super::super::{flip, orthant, serve, succeed, write_contents};
use super::*;
use crate::harness::refusal;

fn assert_refused(command: &mut Command, expected: &str) {
    let said = refusal(command);
    assert!(said.contains(expected), "{said}");
}

#[tokio::test]
async fn a_folder_goes_with_one_storage() {
    let (site, other) = (Site::new(), Site::new());
    let plain = |flags: &str| {
        let mut command = serve_command(site.0.path());
        command.args(flags.split(' '));
        command
    };
    assert_refused(
        &mut site.command("b", "--role replica"),
        "holds no database",
    );
    let primary = site.primary("a").await;
    primary.run(SALES).await;
    assert_refused(&mut site.command("a", ""), "in use");
    let taken = format!("--data x --storage {} --role primary", site.url());
    let mut clash = orthant(site.0.path(), &format!("serve {taken} --http 127.0.0.1:0"));
    assert_refused(
        clash.arg(format!("--listen={}", primary.process.address)),
        "could not listen",
    );
    primary
        .run("COMMENT ON TABLE sales IS 'it is still the primary'")
        .await;
    drop(primary);

    let elsewhere = format!("--data a --storage {}", other.url());
    assert_refused(&mut plain("--data a"), &format!("--storage {}", site.url()));
    assert_refused(&mut plain(&elsewhere), "belongs to other storage");
    drop(other.primary("a").await);
    assert_refused(&mut plain(&elsewhere), "belongs to other storage");
    drop(serve(site.0.path(), "local").await);
    assert_refused(&mut site.command("local", ""), "hold a database");
    assert_refused(&mut site.command("shared/inner", ""), "must be apart");
    assert_refused(&mut site.command("b", "--max-lag 0"), "must be from 2");
    for flags in ["--role replica", "--max-lag 5", "--promote-after 5"] {
        assert_refused(&mut plain(flags), "needs --storage");
    }
    for url in [
        "shared",
        "gs://bucket",
        "file://host/x",
        "s3://key:hidden@bucket/x",
    ] {
        let said = refusal(&mut plain(&format!("--data b --storage {url}")));
        assert!(
            said.contains("not valid") && !said.contains("hidden"),
            "{said}"
        );
    }

    let fresh = site.start("fresh", "--allow-path .").await;
    assert_eq!(fresh.rows(BY_SHOP).await, SHOPS);
    let peek = format!(
        "CREATE EXTERNAL TABLE e STORED AS PARQUET LOCATION '{}'",
        site.files()[0].display()
    );
    assert_eq!(code(&fresh, &peek).await, "42501");
    let poke = format!("COPY sales TO '{}'", site.path("shared/identity").display());
    assert_eq!(code(&fresh, &poke).await, "42501");
}

#[tokio::test]
async fn a_folder_of_the_first_format_moves_up_and_is_migrated_in_the_log() {
    let site = Site::new();
    write_contents(&site.path("a"), &format_1());
    let primary = site.primary("a").await;
    assert_whole(&primary).await;
    fs::remove_dir_all(site.path("a/files")).unwrap();
    fs::remove_dir_all(site.path("a/catalog")).unwrap();
    assert_whole(&*site.replica("b").await).await;
    drop(primary);
    assert_whole(&*site.primary("a").await).await;
}

#[tokio::test]
async fn a_backup_of_any_server_restores_to_a_folder_or_to_new_storage() {
    let (site, other) = (Site::new(), Site::new());
    let primary = site.primary("a").await;
    primary.run(SALES).await;
    primary.run("BUILD CUBE c").await;
    let run = |args: &str| succeed(&mut orthant(site.0.path(), args));
    let replica = site.replica("b").await;
    run("backup --data a --out of-primary");
    run("backup --data b --out of-replica");
    drop(replica);
    run("backup --data b --out of-stopped");
    for name in ["of-primary", "of-replica"] {
        run(&format!("restore --from {name} --data {name}-data"));
        let (_process, client) = serve(site.0.path(), &format!("{name}-data")).await;
        assert_eq!(client.routed("cube", BY_SHOP).await, SHOPS);
    }
    run(&format!(
        "restore --from of-stopped --data {}",
        other.path("a").display()
    ));
    let _moved = other.primary("a").await;
    assert_eq!(
        other.replica("b").await.routed("cube", BY_SHOP).await,
        SHOPS
    );
    assert_eq!(primary.rows(ROLE).await, ["primary"]);
}

#[tokio::test]
async fn a_replica_that_cannot_follow_the_log_gives_no_backup() {
    let site = Site::new();
    let (primary, _replica) = (site.primary("a").await, site.replica("b").await);
    let next = site.path(&format!("shared/log/{:020}", primary.commit().await + 1));
    drop(primary);
    fs::write(&next, "unreadable").unwrap();
    let backup = || orthant(site.0.path(), "backup --data b --out copy");
    assert!(refusal(&mut backup()).contains("sent no catalog"));
    fs::remove_file(next).unwrap();
    succeed(&mut backup());
}

#[tokio::test]
async fn damaged_or_newer_storage_is_refused_and_keeps_its_files() {
    let site = Site::new();
    let primary = site.primary("a").await;
    primary.run(SALES).await;
    let last = primary.commit().await;
    drop(primary);
    let (files, entry) = (site.files(), |n: u64| {
        site.path(&format!("shared/log/{n:020}"))
    });
    let whole = fs::read(entry(last)).unwrap();
    flip(&entry(last), 0.5);
    assert_refused(&mut site.command("a", ""), "is damaged");
    let newer = zstd::encode_all(&br#"{"format": 999, "body": "of any shape"}"#[..], 1);
    fs::write(entry(last), newer.unwrap()).unwrap();
    assert_refused(&mut site.command("a", ""), "newer version");
    fs::write(entry(last), whole).unwrap();
    for (path, expected) in [
        (entry(last - 1), "is missing"),
        (site.path("shared/identity"), "no catalog"),
    ] {
        fs::rename(&path, site.path("aside")).unwrap();
        assert_refused(&mut site.command("b", ""), expected);
        fs::rename(site.path("aside"), &path).unwrap();
        fs::remove_dir_all(site.path("b")).unwrap();
    }
    assert_eq!(site.files(), files);
    assert_eq!(site.primary("a").await.rows(BY_SHOP).await, SHOPS);
}

#[tokio::test]
async fn settings_come_from_variables_and_the_file_and_a_clean_stop_pins_nothing() {
    let site = Site::new();
    let primary = site.primary("a").await;
    let toml = format!(
        "storage = {:?}\nmax-lag = 600\npromote_after = 600",
        site.url()
    );
    fs::write(site.path("b.toml"), toml).unwrap();
    let mut command = serve_command(site.0.path());
    command.args(["--data", "b", "--config", "b.toml"]);
    let replica = Node::of(Process::spawn(command.env("ORTHANT_ROLE", "replica"))).await;
    assert_eq!(replica.rows(ROLE).await, ["replica"]);
    let count = "SELECT count(*) FROM orthant.servers";
    primary.wait_for(count, &["2"]).await;
    replica.process.send("TERM");
    primary.wait_for(count, &["1"]).await;
}
