//! What the console's pages hold. `tests/external/test_console.py` uses them in a browser.

use super::{BY_DAY, shop};
use crate::harness::PASSWORD;

const PAGES: [&str; 8] = [
    "/",
    "/query",
    "/cubes",
    "/design",
    "/operations",
    "/operations?range=24h",
    "/operations/jobs",
    "/operations/streams",
];

#[tokio::test]
async fn names_and_values_stay_text() {
    let (_server, client, web) = shop().await;
    let (name, quoted) = ("<i x=\"'>", r#""<i x=""'>""#);
    client
        .run(&format!(
            "CREATE TABLE {quoted} AS SELECT $${name}$$ || n AS {quoted}, n FROM generate_series(1, 3) AS n;
            CREATE CUBE {quoted} FROM {quoted} DIMENSIONS ({quoted}) MEASURES (sum(n));
            CREATE USER {quoted} SUPERUSER PASSWORD 'x'"
        ))
        .await;
    client.run(&format!("BUILD CUBE {quoted}")).await;
    let browser = web.logged_in(name, "x").at_home();
    let encoded = "%3Ci%20x%3D%22%27%3E";
    let sql = format!("SELECT {quoted}, max(n) AS {quoted} FROM {quoted} GROUP BY 1");
    let dimension = format!("dimension {quoted}.{quoted}");
    let draft = [("fact", quoted), ("name", name), ("pick", &dimension)];
    let mut replies = vec![
        browser.form("/query/run", &[("sql", &sql)]),
        browser.form("/query/run", &[("sql", &format!("SELECT {quoted}"))]),
        browser.form("/design", &draft),
        browser.form("/design/advice", &[]),
        browser.form("/login", &[("user", name), ("next", name)]),
        browser.get(&format!("/cubes/{encoded}")),
        browser.get(&format!("/cubes/{encoded}2")),
        browser.get(&format!("/cubes?search={encoded}")),
        browser.get(&format!("/query/columns?schema=public&table={encoded}")),
    ];
    assert!(replies[0].body.contains("<svg") && replies[2].body.contains("CREATE CUBE"));
    replies.extend(PAGES.map(|page| browser.get(page)));
    for reply in replies {
        assert!(
            reply.status < 500 && reply.body.contains("&lt;i x="),
            "{reply:?}"
        );
        assert!(
            !reply.body.contains("<i x") && !reply.body.contains("<style"),
            "{reply:?}"
        );
        assert!(
            reply
                .header("content-security-policy")
                .unwrap()
                .starts_with("default-src 'none'")
        );
    }
}

#[tokio::test]
async fn a_role_sees_only_what_sql_would_show_it() {
    let (_server, client, web) = shop().await;
    client
        .run("CREATE TABLE payroll AS SELECT 1 AS a; SELECT a AS private_alias FROM payroll")
        .await;
    let (admin, ann) = (
        web.logged_in("admin", PASSWORD),
        web.logged_in("ann", "pass:wörd").at_home(),
    );
    let all = |web: &super::Web| {
        PAGES
            .map(|page| web.get(page).text(200).to_owned())
            .concat()
    };
    let (seen_by_admin, seen_by_ann) = (all(&admin), all(&ann));
    for secret in ["payroll", "private_alias", "by_store"] {
        assert!(
            seen_by_admin.contains(secret) && !seen_by_ann.contains(secret),
            "{secret}"
        );
    }
    let result = ann.form("/query/run", &[("sql", BY_DAY)]);
    assert!(result.text(200).contains(">10.50<") && !result.body.contains("14.50"));
    assert_eq!(ann.get("/cubes/by_store").status, 404);
    assert_eq!(ann.form("/cubes/by_store/drop", &[]).status, 403);
    assert!(
        ann.form("/design/advice", &[])
            .text(200)
            .contains("for superusers")
    );
}

#[tokio::test]
async fn a_page_is_bounded_and_a_download_is_whole_and_changes_nothing() {
    let (_server, client, web) = shop().await;
    let browser = web.logged_in("admin", PASSWORD).at_home();
    let endless = browser.form(
        "/query/run",
        &[("sql", "SELECT * FROM generate_series(1, 100000000000)")],
    );
    assert!(endless.text(200).contains("the first 1,000 rows"));
    let file = browser.form(
        "/query/csv",
        &[("sql", "SELECT '=a' AS b FROM generate_series(1, 5000)")],
    );
    assert_eq!(
        file.text(200),
        format!("\u{feff}b\r\n{}", "\"'=a\"\r\n".repeat(5000))
    );
    assert!(
        file.header("content-disposition")
            .unwrap()
            .starts_with("attachment")
    );
    for sql in [
        "DELETE FROM sales; SELECT 1",
        "BEGIN READ WRITE; DELETE FROM sales; COMMIT; SELECT 1",
    ] {
        let again = browser.form("/query/csv", &[("sql", sql)]);
        assert!(again.text(400).contains("25006"), "{sql}");
    }
    assert_eq!(client.rows("SELECT count(*) FROM sales").await, ["3"]);
}

#[tokio::test]
async fn only_text_that_reads_can_be_downloaded() {
    let (server, _client, web) = shop().await;
    let browser = web.logged_in("admin", PASSWORD).at_home();
    let page = |sql: &str| {
        browser
            .form("/query/run", &[("sql", sql)])
            .text(200)
            .to_owned()
    };
    let target = server.allowed().join("out");
    let path = target.display();
    for write in [
        format!("COPY sales TO '{path}'"),
        format!("EXPORT CUBE by_store TO '{path}'"),
        "WITH one AS (SELECT 1) DELETE FROM sales".into(),
        "PREPARE p AS DELETE FROM sales; EXECUTE p".into(),
        "SELECT 1 AS a INTO other".into(),
    ] {
        let again = browser.form("/query/csv", &[("sql", &format!("{write}; SELECT 1"))]);
        assert!(again.text(400).contains("25006"), "{write}");
        assert!(!target.exists(), "{write}");
    }
    assert!(!page(&format!("COPY sales TO '{path}'; SELECT 1")).contains("Download CSV"));
    for read in [
        "SET TimeZone = 'Asia/Tokyo'; SELECT now()",
        "BEGIN; COMMIT; SHOW ALL",
        "PREPARE p AS SELECT 1; EXECUTE p",
        "EXPLAIN SELECT 1",
        "SHOW CREATE CUBE by_store",
    ] {
        assert!(page(read).contains("Download CSV"), "{read}");
        assert_eq!(browser.form("/query/csv", &[("sql", read)]).status, 200);
    }
}

#[tokio::test]
async fn the_designer_guesses_a_join_and_takes_only_known_names() {
    let (_server, client, web) = shop().await;
    client.run("ALTER TABLE sales ADD store_id int; CREATE TABLE stores AS SELECT 1 AS id, 'Ely' AS town").await;
    let draft = [
        ("fact", "sales"),
        ("lookup", "stores"),
        ("name", "by town"),
        ("pick", "dimension stores.town"),
        ("pick", "sum sales.amount"),
        ("pick", "sum sales.item"),
        ("pick", "dimension 1); DROP TABLE sales; --"),
    ];
    let browser = web.logged_in("admin", PASSWORD).at_home();
    assert!(
        browser
            .form("/design/create", &draft)
            .text(200)
            .contains("/cubes/by%20town")
    );
    let statement = client.rows(r#"SHOW CREATE CUBE "by town""#).await.concat();
    let expected = "FROM sales\n  LEFT JOIN stores ON sales.store_id = stores.id\n\
        DIMENSIONS (town)\nMEASURES (sum(amount))\nSEGMENT BY day";
    assert!(statement.contains(expected), "{statement}");
}
