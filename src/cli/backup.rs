//! `orthant backup` and `orthant restore`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;

use super::Settings;
use super::backup_socket::Hold;
use crate::catalog::{Binding, Image};
use crate::exec::{Config, Database, ServerRole, Sharing};
use crate::limits::DEFAULT_MAX_LAG_SECONDS;
use crate::storage::{Copied, back_up, restore};
use crate::types::{Result, SqlState};

/// The data folder, named as it is for `orthant serve`.
#[derive(clap::Args)]
struct DataFolder {
    /// The server's data folder [default: ./orthant-data]
    #[arg(long, env = "ORTHANT_DATA", value_name = "DIR")]
    data: Option<PathBuf>,

    /// The server's TOML file, which may name the data folder
    #[arg(long, env = "ORTHANT_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
}

impl DataFolder {
    fn resolve(self) -> Result<Config> {
        let settings = Settings {
            data: self.data,
            config: self.config,
            ..Settings::default()
        };
        Ok(settings.resolve()?.database)
    }
}

#[derive(clap::Args)]
pub(super) struct Backup {
    /// A new or empty folder for the backup
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    #[command(flatten)]
    data: DataFolder,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let config = self.data.resolve()?;
        let data = config.data.clone();
        let copied = match Hold::take(&data)? {
            Some((image, hold)) => back_up(&data, image, &self.out, |file| hold.report(file))
                .map_err(|error| hold.explain(error))?,
            None if let Some(bound) = Binding::read(&data)? => {
                as_replica(config, bound.url, &self.out)?
            }
            None => {
                let (image, _lock) = Image::of_stopped(&data).map_err(|error| match error.state {
                    SqlState::OBJECT_IN_USE => error
                        .detail("That process offers no backups. It may be starting, or be a backup itself.")
                        .hint("Try again, or stop the server first."),
                    _ => error,
                })?;
                back_up(&data, image, &self.out, |_| {})?
            }
        };
        println!("Backed up {} to {}", describe(&copied), self.out.display());
        Ok(())
    }
}

/// Stands in for a stopped server on shared storage, so that the primary keeps the files meanwhile.
fn as_replica(mut config: Config, url: String, out: &Path) -> Result<Copied> {
    config.sharing = Some(Sharing {
        url,
        role: ServerRole::Replica,
        max_lag: Duration::from_secs(DEFAULT_MAX_LAG_SECONDS),
        promote_after: None,
    });
    let database = Database::open(config)?;
    let (image, _snapshot) = database.catalog.image()?;
    let copied = back_up(&database.config.data, image, out, |_| {});
    database.close();
    copied
}

#[derive(clap::Args)]
pub(super) struct Restore {
    /// The folder of the backup
    #[arg(long, value_name = "DIR")]
    from: PathBuf,

    #[command(flatten)]
    data: DataFolder,
}

impl Restore {
    pub fn run(self) -> Result<()> {
        let data = self.data.resolve()?.data;
        let copied = restore(&self.from, &data)?;
        println!("Restored {} to {}", describe(&copied), data.display());
        Ok(())
    }
}

fn describe(
    Copied {
        commit,
        files,
        bytes,
    }: &Copied,
) -> String {
    format!("commit {commit} (files: {files}, {})", ByteSize(*bytes))
}
