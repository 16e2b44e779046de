//! The data folder under damage, failing disks, kills, backups and old formats.

mod backup;
mod damage;
mod disk;
mod embedded;
mod faults;
mod formats;
mod kills;
mod shared;
mod sweep;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use itertools::Itertools;

use crate::harness::{Client, Process, orthant_command, serve_command};

/// The files under a folder, by their paths from it.
pub type Contents = BTreeMap<PathBuf, Vec<u8>>;

pub fn contents(folder: &Path) -> Contents {
    let mut all = Contents::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            let inner = contents(&entry.path()).into_iter();
            all.extend(inner.map(|(path, bytes)| (name.join(path), bytes)));
        } else if let Ok(bytes) = fs::read(entry.path()) {
            all.insert(name, bytes);
        }
    }
    all
}

pub fn write_contents(folder: &Path, contents: &Contents) {
    for (path, bytes) in contents {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

/// The data files of a data folder or a backup, in order of name.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder.join("files")).unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .sorted()
        .collect()
}

fn name_of(file: &Path) -> &str {
    file.file_name().unwrap().to_str().unwrap()
}

fn names_in(folder: &Path) -> Vec<String> {
    files_in(folder)
        .iter()
        .map(|file| name_of(file).to_owned())
        .collect()
}

/// Changes the byte that lies `share` of the way through a file.
pub fn flip(path: &Path, share: f64) {
    let mut bytes = fs::read(path).unwrap();
    let at = ((bytes.len() - 1) as f64 * share) as usize;
    bytes[at] ^= 0x10;
    fs::write(path, bytes).unwrap();
}

/// `orthant` in `dir`, with arguments that have no spaces.
fn orthant(dir: &Path, args: &str) -> Command {
    let mut command = orthant_command(dir);
    command.args(args.split(' '));
    command
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

/// Starts a server on the folder `data` under `dir`.
async fn serve(dir: &Path, data: &str) -> (Process, Client) {
    let process = Process::spawn(serve_command(dir).args(["--data", data]));
    let client = Client::connect(&process.config()).await.unwrap();
    (process, client)
}

/// Waits for something that the server does in the background.
async fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..3000 {
        if holds() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("it never came to pass that {what}");
}
