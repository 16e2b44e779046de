//! `orthant generate`: writes benchmark data.

use std::path::PathBuf;

use crate::generate::{Dataset, Scale};
use crate::types::Result;

/// What to generate, and where.
#[derive(clap::Args)]
pub(super) struct Generate {
    dataset: Dataset,

    /// The size, which may be a fraction such as 0.01
    #[arg(long, value_name = "N", default_value = "1")]
    scale: Scale,

    /// Folder for the files, one for each table; files with their names are replaced
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// The same seed and scale give the same rows
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

impl Generate {
    pub fn run(self) -> Result<()> {
        let files = self.dataset.generate(self.scale, self.seed, &self.out);
        let folder = self.out.display();
        for file in files.map_err(|error| error.detail(format!("While writing to {folder}.")))? {
            println!("{}: {} rows", file.path.display(), file.rows);
        }
        Ok(())
    }
}
