//! A build without the feature `cluster`.

use tempfile::TempDir;

use crate::harness::{orthant_command, refusal, serve_command};

#[test]
fn each_role_names_the_missing_feature() {
    let dir = TempDir::new().unwrap();
    let storage = format!("file://{}/storage", dir.path().display());
    let joining = ["--scheduler", "http://127.0.0.1:0", "--storage", &storage];
    let refusals = [
        refusal(orthant_command(dir.path()).args(["scheduler", "--listen", "127.0.0.1:0"])),
        refusal(orthant_command(dir.path()).arg("worker").args(joining)),
        refusal(serve_command(dir.path()).args(joining)),
    ];
    for message in refusals {
        assert!(message.contains("--features cluster"), "{message}");
    }
}
