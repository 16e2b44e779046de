//! Basic authentication, cookies, and requests from other sites.

use std::io::Read;

use serde_json::json;

use super::{Web, ann, shop};
use crate::harness::PASSWORD;

#[tokio::test]
async fn a_remembered_password_lasts_no_longer_than_the_real_one() {
    let (server, client, _) = shop().await;
    let (nobody, ann) = (Web::new(server.http_address), ann(&server));
    let refused = nobody.query("SELECT 1");
    assert_eq!(refused.failure(), "401 28000");
    assert!(
        refused
            .header("www-authenticate")
            .unwrap()
            .starts_with("Basic")
    );
    assert_eq!(
        nobody
            .with("Authorization", "Basic !")
            .query("SELECT 1")
            .status,
        401
    );
    assert_eq!(
        nobody.basic("nobody", "x").query("SELECT 1").failure(),
        "401 28P01"
    );

    let restore = "ALTER ROLE ann LOGIN PASSWORD 'pass:wörd' VALID UNTIL '2999-01-01'";
    for change in [
        "PASSWORD 'other'",
        "PASSWORD NULL",
        "NOLOGIN",
        "VALID UNTIL '2020-01-01'",
        "RENAME TO bea",
    ] {
        client.run(restore).await;
        let browser = nobody.logged_in("ann", "pass:wörd");
        assert_eq!(ann.rows("SELECT current_user"), json!([["ann"]]));
        assert_eq!(browser.get("/cubes").status, 200);
        client.run(&format!("ALTER ROLE ann {change}")).await;
        assert_eq!(ann.query("SELECT 1").status, 401, "{change}");
        let expected = if change.starts_with("RENAME") {
            200
        } else {
            303
        };
        assert_eq!(browser.get("/cubes").status, expected, "{change}");
    }

    client.run("CREATE USER cy PASSWORD 'x'").await;
    let browser = nobody.logged_in("cy", "x");
    assert_eq!(nobody.basic("cy", "y").query("SELECT 1").status, 401);
    client
        .run("DROP ROLE cy; CREATE USER cy PASSWORD 'x'")
        .await;
    assert_eq!(browser.get("/").status, 303);
}

#[tokio::test]
async fn guesses_take_turns_even_while_the_right_password_is_remembered() {
    let (server, _client, web) = shop().await;
    web.rows("SELECT 1");
    let guesser = Web::new(server.http_address).basic("admin", "guess");
    let mut waiting: Vec<_> = (0..20)
        .map(|_| guesser.begin("GET", "/api/cubes", ""))
        .collect();
    super::eventually("the refusals", || {
        Web::new(server.http_address).metric("orthant_logins_refused_total") == Some(20.0)
    });
    assert_eq!(web.query("SELECT 1").failure(), "429 53300");
    let on_the_wire = crate::harness::Client::connect(&server.config()).await;
    assert_eq!(on_the_wire.err().unwrap().code().code(), "53300");
    let mut start = [0; 10];
    waiting[0].read_exact(&mut start).unwrap();
    assert_eq!(&start, b"HTTP/1.1 4");
}

#[tokio::test]
async fn a_cookie_is_guarded_and_ends_at_logout() {
    let (server, _client, web) = shop().await;
    let nobody = Web::new(server.http_address);
    assert_eq!(
        nobody.get("/cubes?page=2").header("location"),
        Some("/login?next=%2Fcubes%3Fpage%3D2")
    );
    assert_eq!(web.get("/cubes").status, 303);
    let log_in = |web: &Web, password, next| {
        web.form(
            "/login",
            &[("user", "admin"), ("password", password), ("next", next)],
        )
    };
    let refused = log_in(&nobody, "wrong", "");
    assert!(
        refused.text(403).contains("authentication failed")
            && refused.header("set-cookie").is_none()
    );
    for (next, expected) in [
        ("/cubes", "/cubes"),
        ("//b.test", "/"),
        ("/\\b.test", "/"),
        ("/\t/b.test", "/"),
        ("http://b.test", "/"),
    ] {
        assert_eq!(
            log_in(&nobody, PASSWORD, next).header("location"),
            Some(expected)
        );
    }
    let plain = log_in(&nobody, PASSWORD, "");
    let cookie = plain.header("set-cookie").unwrap();
    assert!(
        cookie.ends_with("HttpOnly; SameSite=Lax; Path=/; Max-Age=43200"),
        "{cookie}"
    );
    let proxied = nobody.with("Origin", &format!("https://{}", nobody.address));
    assert!(
        log_in(&proxied, PASSWORD, "")
            .header("set-cookie")
            .unwrap()
            .contains("Secure")
    );

    let browser = nobody.logged_in("admin", PASSWORD).at_home();
    assert_eq!(browser.query("SELECT 1").status, 401);
    assert_eq!(browser.get("/logout").status, 405);
    assert_eq!(browser.get("/").status, 200);
    browser.form("/logout", &[]);
    assert_eq!(browser.get("/").status, 303);
}

#[tokio::test]
async fn another_site_changes_nothing() {
    let (_server, client, web) = shop().await;
    let browser = web.logged_in("admin", PASSWORD);
    let foreign = [
        ("Origin", "http://b.test"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
        ("Sec-Fetch-Site", "cross-site"),
        ("Sec-Fetch-Site", "same-site"),
    ];
    for (name, value) in foreign {
        let (api, browser) = (web.with(name, value), browser.with(name, value));
        assert_eq!(api.query("DROP CUBE by_store").failure(), "403 42501");
        assert_eq!(api.send("DELETE", "/api/cubes/by_store", "").status, 403);
        for path in [
            "/cubes/by_store/drop",
            "/query/run",
            "/query/csv",
            "/logout",
            "/login",
        ] {
            assert_eq!(
                browser.form(path, &[("sql", "DROP CUBE by_store")]).status,
                403,
                "{path}"
            );
        }
    }
    assert_eq!(browser.form("/cubes/by_store/drop", &[]).status, 403);
    assert_eq!(browser.get("/cubes/by_store/drop").status, 405);
    assert_eq!(
        client.rows("SELECT count(*) FROM orthant.cubes").await,
        ["1"]
    );
    browser
        .at_home()
        .form("/cubes/by_store/drop", &[])
        .text(200);
    assert_eq!(
        client.rows("SELECT count(*) FROM orthant.cubes").await,
        ["0"]
    );
}
