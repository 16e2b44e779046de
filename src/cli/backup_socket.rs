//! How `orthant backup` reaches a running server: a Unix socket in the data folder.
//!
//! The server sends its catalog as a line of JSON, and keeps that snapshot's files until the
//! client hangs up. The client copies them itself, so the server never writes to a path that it is
//! given. The client may answer with the name of a file that it found damaged.

use std::fs;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::{SocketAddr, UnixStream};
use std::path::Path;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::task::{JoinSet, block_in_place};
use tokio_util::sync::CancellationToken;

use crate::catalog::{FileName, Image};
use crate::exec::Database;
use crate::limits::{ACCEPT_RETRY_DELAY, MAX_FILE_NAME_BYTES};
use crate::types::{Error, Result, SqlState};

const SOCKET: &str = "backup.sock";

/// Calls `reach` with a path to the socket. A socket's address holds only some 100 bytes, so a
/// deep folder is reached through a link.
fn with_address<T>(data: &Path, reach: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    if SocketAddr::from_pathname(data.join(SOCKET)).is_ok() {
        return reach(&data.join(SOCKET));
    }
    let scratch = tempfile::tempdir()?;
    let link = scratch.path().join("data");
    symlink(std::path::absolute(data)?, &link)?;
    reach(&link.join(SOCKET))
}

/// Listens at once, and returns what answers until `shutdown` is cancelled.
pub(super) fn listen(
    database: Arc<Database>,
    shutdown: CancellationToken,
) -> io::Result<impl Future<Output = ()>> {
    let path = database.config.data.join(SOCKET);
    // This process has the folder's lock, so a socket that is there was left by a crash.
    let _ = fs::remove_file(&path);
    let listener = with_address(&database.config.data, |path| UnixListener::bind(path))?;
    let owner = fs::metadata(&path)?.uid();
    Ok(async move {
        let mut clients = JoinSet::new();
        while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
            while clients.try_join_next().is_some() {}
            let Ok((stream, _)) = accepted else {
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            };
            let database = database.clone();
            clients.spawn(async move {
                if let Err(error) = attend(stream, &database, owner).await {
                    tracing::warn!("a backup failed: {error}");
                }
            });
        }
        clients.shutdown().await;
        let _ = fs::remove_file(path);
    })
}

async fn attend(mut stream: tokio::net::UnixStream, database: &Database, owner: u32) -> Result<()> {
    if ![0, owner].contains(&stream.peer_cred()?.uid()) {
        return Err(SqlState::INSUFFICIENT_PRIVILEGE.error("it was not run as the server's user"));
    }
    let (line, snapshot) = block_in_place(|| {
        database.catalog.catch_up()?;
        let (image, snapshot) = database.catalog.image()?;
        let json = serde_json::to_string(&image).map_err(io::Error::from)?;
        Ok::<_, Error>((json + "\n", snapshot))
    })?;
    stream.write_all(line.as_bytes()).await?;
    drop(line);
    let mut reported = String::new();
    let mut answer = stream.take(MAX_FILE_NAME_BYTES);
    answer.read_to_string(&mut reported).await?;
    // A read of its own makes the store remember the damage.
    let damaged = snapshot.file_names().find(|name| *name.0 == reported);
    damaged.map_or(Ok(()), |name| {
        block_in_place(|| database.store.verify(name))
    })
}

/// Makes a running server keep a snapshot's files, until it is dropped.
pub(super) struct Hold(UnixStream);

impl Hold {
    /// The catalog of the server that runs on `data`, if one does.
    pub fn take(data: &Path) -> Result<Option<(Image, Self)>> {
        let unanswered = |cause: &dyn std::fmt::Display| {
            SqlState::IO_ERROR
                .error(format!("could not reach the server of {data:?}: {cause}"))
                .hint("Run the backup as the server's user. The server's log may say more.")
        };
        let stream = match with_address(data, |path| UnixStream::connect(path)) {
            Ok(stream) => stream,
            Err(error) => match error.kind() {
                ErrorKind::NotFound | ErrorKind::ConnectionRefused => return Ok(None),
                _ => return Err(unanswered(&error)),
            },
        };
        let mut line = String::new();
        BufReader::new(&stream).read_line(&mut line)?;
        let image = serde_json::from_str(&line).map_err(|_| unanswered(&"it sent no catalog"))?;
        Ok(Some((image, Self(stream))))
    }

    /// Tells the server of a damaged file, which it may be able to build again.
    pub fn report(&self, file: &FileName) {
        let _ = (&self.0).write_all(file.0.as_bytes());
    }

    /// A server that has stopped keeps no files, so one that is missing then is not damage.
    pub fn explain(&self, error: Error) -> Error {
        let read = self
            .0
            .set_nonblocking(true)
            .and_then(|()| (&self.0).read(&mut [0]));
        let is_held = read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        if is_held || error.state != SqlState::DATA_CORRUPTED {
            return error;
        }
        SqlState::ADMIN_SHUTDOWN
            .error("the server stopped during the backup")
            .hint("Run the backup again.")
    }
}
