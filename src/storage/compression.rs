//! Compressed files, known by the ends of their names.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use bzip2::{read::MultiBzDecoder, write::BzEncoder};
use flate2::{read::MultiGzDecoder, write::GzEncoder};
use liblzma::{read::XzDecoder, write::XzEncoder};

/// The level that the `xz` command uses.
const XZ_LEVEL: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
    Bzip2,
    Xz,
}

impl Compression {
    /// How a file is compressed, and the extension of what is inside, in lower case.
    pub fn of(path: &Path) -> (Self, String) {
        let extension = |path: &Path| {
            path.extension()
                .unwrap_or_default()
                .to_string_lossy()
                .to_lowercase()
        };
        let compression = match extension(path).as_str() {
            "gz" | "gzip" => Self::Gzip,
            "zst" | "zstd" => Self::Zstd,
            "bz2" => Self::Bzip2,
            "xz" => Self::Xz,
            other => return (Self::None, other.to_owned()),
        };
        (compression, extension(&path.with_extension("")))
    }

    /// The contents of a file, which may be several compressed files end to end.
    pub(super) fn reader(
        self,
        file: impl Read + Send + 'static,
    ) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::None => Box::new(file),
            Self::Gzip => Box::new(MultiGzDecoder::new(file)),
            Self::Zstd => Box::new(zstd::Decoder::new(file)?),
            Self::Bzip2 => Box::new(MultiBzDecoder::new(file)),
            Self::Xz => Box::new(XzDecoder::new_multi_decoder(file)),
        })
    }

    pub(super) fn writer(self, file: File) -> io::Result<Box<dyn Compressor>> {
        Ok(match self {
            Self::None => Box::new(file),
            Self::Gzip => Box::new(GzEncoder::new(file, flate2::Compression::default())),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Box::new(encoder)
            }
            Self::Bzip2 => Box::new(BzEncoder::new(file, bzip2::Compression::default())),
            Self::Xz => Box::new(XzEncoder::new(file, XZ_LEVEL)),
        })
    }
}

pub(super) trait Compressor: Write + Send {
    /// Writes what is held back, and the end of the compressed form.
    fn end(&mut self) -> io::Result<()>;
}

impl Compressor for File {
    fn end(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Compressor for GzEncoder<File> {
    fn end(&mut self) -> io::Result<()> {
        self.try_finish()
    }
}

impl Compressor for zstd::Encoder<'static, File> {
    fn end(&mut self) -> io::Result<()> {
        self.do_finish()
    }
}

impl Compressor for BzEncoder<File> {
    fn end(&mut self) -> io::Result<()> {
        self.try_finish()
    }
}

impl Compressor for XzEncoder<File> {
    fn end(&mut self) -> io::Result<()> {
        self.try_finish()
    }
}
