//! Logging in as roles, and changing between them.

use std::time::Instant;

use orthant::limits::{FIRST_LOGIN_DELAY, FREE_LOGIN_FAILURES};

use super::{TOTAL, shop};
use crate::harness::{Client, PASSWORD, Server};

async fn login(server: &Server, password: &str) -> Result<Client, String> {
    let client = Client::connect(server.config().user("ann").password(password)).await;
    client.map_err(|error| error.code().code().to_owned())
}

#[tokio::test]
async fn attributes_decide_who_logs_in() {
    let (server, admin, ann) = shop().await;
    for (change, undo, code) in [
        ("ALTER ROLE ann NOLOGIN", "ALTER ROLE ann LOGIN", "28000"),
        (
            "ALTER ROLE ann VALID UNTIL '2020-01-01'",
            "ALTER ROLE ann VALID UNTIL 'infinity'",
            "28P01",
        ),
        (
            "ALTER ROLE ann CONNECTION LIMIT 1",
            "ALTER ROLE ann CONNECTION LIMIT -1",
            "53300",
        ),
        (
            "REVOKE CONNECT ON DATABASE orthant FROM PUBLIC",
            "GRANT CONNECT ON DATABASE orthant TO ann",
            "42501",
        ),
        (
            "ALTER ROLE ann PASSWORD NULL",
            &format!("ALTER ROLE ann PASSWORD '{PASSWORD}'"),
            "28P01",
        ),
    ] {
        admin.run(change).await;
        assert_eq!(
            login(&server, PASSWORD).await.err().unwrap(),
            code,
            "{change}"
        );
        admin.run(undo).await;
        login(&server, PASSWORD).await.unwrap();
    }
    let hashed = postgres_protocol::password::scram_sha_256(b"another");
    ann.run(&format!(
        "ALTER USER ann PASSWORD '{hashed}'; ALTER ROLE CURRENT_USER SET app.store TO 7"
    ))
    .await;
    assert_eq!(login(&server, PASSWORD).await.err().unwrap(), "28P01");
    let again = login(&server, "another").await.unwrap();
    assert_eq!(
        again
            .rows("SELECT current_setting('APP.store'), current_setting('is_superuser')")
            .await,
        ["7|off"]
    );
    let as_admin = Client::connect(
        server
            .config()
            .user("ann")
            .password("another")
            .options("-c role=admin"),
    )
    .await;
    assert_eq!(as_admin.err().unwrap().code().code(), "42501");

    admin
        .run("DROP OWNED BY ann; DROP ROLE ann; CREATE ROLE ann SUPERUSER")
        .await;
    ann.fails("28000", TOTAL).await;
    for (code, sql) in [
        ("55006", "DROP ROLE admin"),
        ("0A000", "ALTER ROLE admin NOSUPERUSER"),
        ("0A000", "CREATE ROLE r CREATEDB"),
        ("0A000", "GRANT SELECT ON sales TO ann WITH GRANT OPTION"),
        ("0A000", "GRANT SELECT (id) ON sales TO ann"),
        ("0LP01", "GRANT USAGE ON sales TO ann"),
        ("42710", "CREATE ROLE ann"),
        ("42939", "CREATE ROLE pg_own"),
        ("42704", "GRANT SELECT ON sales TO nobody"),
    ] {
        admin.fails(code, sql).await;
    }
}

#[tokio::test]
async fn set_role_follows_membership() {
    let (_server, admin, ann) = shop().await;
    admin.run("CREATE ROLE readers IN ROLE pg_read_all_data; GRANT readers TO ann; ALTER ROLE ann NOINHERIT").await;
    admin.fails("0LP01", "GRANT ann TO readers").await;
    ann.denied(TOTAL).await;
    let who = "SELECT current_user, session_user";
    assert_eq!(
        ann.rows(&format!("SET LOCAL ROLE readers; {who}; {TOTAL}"))
            .await,
        ["readers|ann", "1203"]
    );
    ann.denied(TOTAL).await;
    assert_eq!(
        ann.rows(&format!("SET ROLE readers; RESET ALL; {who}"))
            .await,
        ["readers|ann"]
    );
    admin.run("REVOKE readers FROM ann").await;
    ann.denied(TOTAL).await;
    ann.run("DISCARD ALL").await;
    assert_eq!(ann.rows(who).await, ["ann|ann"]);
}

#[tokio::test]
async fn guesses_take_turns() {
    let (server, _admin, _ann) = shop().await;
    for _ in 0..FREE_LOGIN_FAILURES {
        assert!(login(&server, "wrong").await.is_err());
    }
    let began = Instant::now();
    let guesses = futures::future::join_all((0..2).map(|_| login(&server, "wrong"))).await;
    assert!(guesses.iter().all(Result::is_err));
    login(&server, PASSWORD).await.unwrap();
    assert!(began.elapsed() >= FIRST_LOGIN_DELAY * (1 + 2 + 4));
}
