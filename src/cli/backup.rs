//! `orthant backup` and `orthant restore`.

use std::path::PathBuf;

use bytesize::ByteSize;

use super::Settings;
use super::backup_socket::Hold;
use crate::catalog::Image;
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
    fn resolve(self) -> Result<PathBuf> {
        let settings = Settings {
            data: self.data,
            config: self.config,
            ..Settings::default()
        };
        Ok(settings.resolve()?.database.data)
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
        let data = self.data.resolve()?;
        let copied = match Hold::take(&data)? {
            Some((image, hold)) => back_up(&data, image, &self.out, |file| hold.report(file))
                .map_err(|error| hold.explain(error))?,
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
        let data = self.data.resolve()?;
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
