//! Runs a server on a temporary folder, and talks to it.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use itertools::Itertools;
use tempfile::TempDir;
use tokio::sync::mpsc;
use tokio_postgres::error::DbError;
use tokio_postgres::{AsyncMessage, Config, NoTls, SimpleQueryMessage};

pub const PASSWORD: &str = "correct horse";

/// A server process, killed when dropped.
pub struct Server {
    process: Process,
    dir: TempDir,
    args: Vec<String>,
}

/// A running `orthant serve`, killed when dropped.
pub struct Process {
    child: Child,
    pub address: SocketAddr,
    pub http_address: SocketAddr,
}

/// `orthant` in `dir`, untouched by the caller's variables.
pub fn orthant_command(dir: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_orthant"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("ORTHANT_")) {
        command.env_remove(name);
    }
    command.current_dir(dir);
    #[cfg(feature = "kafka")]
    keep_descriptors_back(&mut command);
    command
}

/// A child would inherit the connections of mock brokers, and hold them open through an outage.
#[cfg(feature = "kafka")]
fn keep_descriptors_back(command: &mut Command) {
    let mark = || {
        for descriptor in 3..4096 {
            // SAFETY: the call takes no pointer, and fails for a descriptor that is not open.
            unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
        Ok(())
    };
    // SAFETY: `fcntl` may be called between `fork` and `exec`.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, mark) };
}

/// What a command that must fail prints.
pub fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

/// `orthant serve` on free ports.
pub fn serve_command(dir: &Path) -> Command {
    let mut command = orthant_command(dir);
    command.env("ORTHANT_PASSWORD", PASSWORD);
    command.args(["serve", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
    command
}

impl Process {
    /// Starts the command, and waits until it listens.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let addresses = lines.filter_map(|line| line.unwrap().rsplit_once(" on ")?.1.parse().ok());
        let (address, http_address) = addresses
            .take(2)
            .collect_tuple()
            .expect("the server did not start");
        Self {
            child,
            address,
            http_address,
        }
    }

    /// Settings that log in as `admin`.
    pub fn config(&self) -> Config {
        let mut config = Config::new();
        config.hostaddr(self.address.ip()).port(self.address.port());
        config.user("admin").password(PASSWORD).dbname("orthant");
        config
    }

    /// Sends a signal such as `STOP`.
    pub fn send(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(args: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        std::fs::create_dir(dir.path().join("allowed")).unwrap();
        let args = ["--data", "data", "--allow-path", "allowed"]
            .iter()
            .chain(args);
        let args = args.map(|arg| arg.to_string()).collect_vec();
        let process = Process::spawn(serve_command(dir.path()).args(&args));
        Self { process, dir, args }
    }

    /// The temporary folder. The server's data is in `data` under it.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// A folder that SQL may read.
    pub fn allowed(&self) -> PathBuf {
        self.dir().join("allowed")
    }

    /// Stops the server as `kill -9` does.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// Kills the server if it still runs, and starts another on the same folder.
    pub fn restart(&mut self) {
        self.kill();
        self.process = Process::spawn(serve_command(self.dir()).args(&self.args));
    }

    /// Sends a signal such as `TERM`, and waits for the server to exit.
    pub fn signal(&mut self, name: &str) -> ExitStatus {
        self.process.send(name);
        self.process.child.wait().unwrap()
    }

    pub async fn connect(&self) -> Client {
        Client::connect(&self.config()).await.unwrap()
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

/// A session. It also has every method of [`tokio_postgres::Client`].
pub struct Client {
    pub inner: tokio_postgres::Client,
    notices: mpsc::UnboundedReceiver<DbError>,
}

impl Client {
    pub async fn connect(config: &Config) -> Result<Self, DbError> {
        let (inner, mut connection) = config.connect(NoTls).await.map_err(from_server)?;
        let (sender, notices) = mpsc::unbounded_channel();
        let mut messages =
            futures::stream::poll_fn(move |context| connection.poll_message(context));
        tokio::spawn(async move {
            while let Some(Ok(message)) = messages.next().await {
                if let AsyncMessage::Notice(notice) = message {
                    let _ = sender.send(notice);
                }
            }
        });
        Ok(Self { inner, notices })
    }

    /// Runs statements that must succeed.
    pub async fn run(&self, sql: &str) {
        self.rows(sql).await;
    }

    /// Each row's cells joined by `|`, with NULL as `NULL`.
    pub async fn rows(&self, sql: &str) -> Vec<String> {
        self.try_rows(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}\n{error}"))
    }

    pub async fn try_rows(&self, sql: &str) -> Result<Vec<String>, DbError> {
        let messages = self.simple_query(sql).await.map_err(from_server)?;
        let rows = messages.iter().filter_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(
                (0..row.len())
                    .map(|cell| row.get(cell).unwrap_or("NULL"))
                    .join("|"),
            ),
            _ => None,
        });
        Ok(rows.collect())
    }

    /// Runs statements that must fail.
    pub async fn error(&self, sql: &str) -> DbError {
        self.try_rows(sql).await.expect_err(sql)
    }

    /// Runs `COPY ... FROM STDIN`, and returns the number of rows.
    pub async fn copy_in(&self, sql: &str, data: impl AsRef<[u8]>) -> Result<u64, DbError> {
        let mut sink = Box::pin(self.inner.copy_in(sql).await.map_err(from_server)?);
        for chunk in data.as_ref().chunks(1 << 16) {
            sink.send(Bytes::copy_from_slice(chunk))
                .await
                .map_err(from_server)?;
        }
        sink.as_mut().finish().await.map_err(from_server)
    }

    /// The messages of the notices received since the last call.
    pub fn notices(&mut self) -> Vec<String> {
        let notices = std::iter::from_fn(|| self.notices.try_recv().ok());
        notices.map(|notice| notice.message().to_owned()).collect()
    }
}

impl Deref for Client {
    type Target = tokio_postgres::Client;

    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

/// The server's own error. Any other, such as a lost connection, fails the test.
pub fn from_server(error: tokio_postgres::Error) -> DbError {
    error
        .as_db_error()
        .unwrap_or_else(|| panic!("{error:?}"))
        .clone()
}
