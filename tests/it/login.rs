//! Negotiation, SCRAM and startup options.

use crate::harness::{Client, Server};
use crate::raw::{Raw, VERSION_3_0};

#[tokio::test]
async fn an_unknown_user_fails_like_a_wrong_password() {
    let server = Server::start();
    let wrong = Client::connect(server.config().password("wrong"))
        .await
        .err()
        .unwrap();
    let unknown = Client::connect(server.config().user("nobody"))
        .await
        .err()
        .unwrap();
    assert_eq!(
        (wrong.code().code(), unknown.code().code()),
        ("28P01", "28P01")
    );
    assert_eq!(
        wrong.message().replace("admin", "nobody"),
        unknown.message()
    );

    let salt_and_iterations = |user: &str| {
        let mut raw = Raw::open(&server);
        raw.packet(VERSION_3_0, format!("user\0{user}\0\0").as_bytes());
        let reply = String::from_utf8(raw.start_scram(b"n,,n=,r=nonce")).unwrap();
        reply.split_once(",s=").unwrap().1.to_owned()
    };
    assert_eq!(salt_and_iterations("nobody"), salt_and_iterations("nobody"));
    assert_ne!(
        salt_and_iterations("nobody"),
        salt_and_iterations("another")
    );
    assert_eq!(
        salt_and_iterations("nobody").len(),
        salt_and_iterations("admin").len()
    );
}

#[tokio::test]
async fn startup_options_are_applied_or_refused() {
    let server = Server::start();
    let options = "-c timezone=Asia/Tokyo --orthant.routing=off";
    let client = Client::connect(server.config().options(options).application_name("a chart"))
        .await
        .unwrap();
    let shown = client
        .rows("SHOW timezone; SHOW orthant.routing; SHOW application_name")
        .await;
    assert_eq!(shown, ["Asia/Tokyo", "off", "a chart"]);

    let code = async |config| {
        Client::connect(&config)
            .await
            .err()
            .unwrap()
            .code()
            .code()
            .to_owned()
    };
    assert_eq!(
        code(server.config().options("-c nonsense=1").clone()).await,
        "42704"
    );
    assert_eq!(code(server.config().options("-x").clone()).await, "42601");
    assert_eq!(code(server.config().dbname("other").clone()).await, "3D000");
}

#[test]
fn encryption_and_newer_protocols_are_declined() {
    let server = Server::start();
    let mut raw = Raw::open(&server);
    for request in [80877104, 80877103] {
        assert_eq!(raw.packet(request, b"").byte(), Some(b'N'));
    }
    raw.packet(VERSION_3_0 + 2, b"user\0admin\0_pq_.x\0on\0\0");
    assert_eq!(
        raw.receive().unwrap(),
        (b'v', b"\0\x03\0\0\0\0\0\x01_pq_.x\0".to_vec())
    );
    assert_eq!(raw.receive().unwrap().0, b'R');
}

#[test]
fn bad_openings_close_the_connection() {
    let server = Server::start();
    let open = || Raw::open(&server);
    assert_eq!(
        open().write(&20_000_u32.to_be_bytes()).replies(),
        "E(08P01)"
    );
    assert_eq!(open().packet(2 << 16, b"").replies(), "E(0A000)");
    assert_eq!(open().packet(VERSION_3_0, b"\0").replies(), "E(28000)");
    assert_eq!(
        open().packet(VERSION_3_0, b"user\0\xff\0\0").replies(),
        "E(22021)"
    );
    assert_eq!(
        open()
            .packet(VERSION_3_0, b"user\0admin\0\0")
            .query("SELECT 1")
            .replies(),
        "R E(08P01)"
    );
    assert_eq!(
        open()
            .packet(VERSION_3_0, b"user\0admin\0\0")
            .write(b"p\0\x10\0\0")
            .replies(),
        "R E(08P01)"
    );
}
