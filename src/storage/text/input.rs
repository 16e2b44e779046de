//! The contents of a file, decompressed and as UTF-8, and passes over its chunks.

use std::io::Read;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr2, memmem};

use super::cells::{Fault, Syntax};
use super::chunk::{Chunk, Cutter, line_break};
use super::options::Options;
use super::parse::located;
use crate::backend::unreadable;
use crate::storage::workers::InOrder;
use crate::storage::{Compression, DataFile, OpenFile};
use crate::types::{Error, Result, SqlState};

/// The bytes of one version of a file.
pub struct Input {
    pub(super) file: Arc<DataFile>,
    open: OpenFile,
    bytes: Box<dyn Read + Send>,
}

impl Input {
    /// The file, decompressed as its name says.
    pub fn binary(file: &Arc<DataFile>) -> Result<Self> {
        let failed = |error| unreadable(&file.path, error);
        let open = file.open()?;
        let bytes = Compression::of(&file.path).0.reader(open.stream(0));
        Ok(Self {
            file: file.clone(),
            bytes: bytes.map_err(failed)?,
            open,
        })
    }

    /// As [`Self::binary`], from the encoding that its byte-order mark or else `options` name.
    pub fn text(file: &Arc<DataFile>, options: &Options) -> Result<Self> {
        let input = Self::binary(file)?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder
            .encoding(options.encoding)
            .bom_override(true)
            .strip_bom(true)
            .utf8_passthru(true);
        let decoded: Box<dyn Read + Send> = Box::new(decoder.build(input.bytes));
        Ok(Self {
            bytes: match options.encoding {
                Some(_) => Box::new(Unreplaced(decoded, Vec::new())),
                None => decoded,
            },
            ..input
        })
    }

    /// Appends `length` bytes, and tells whether the file ended before that.
    pub fn append(&mut self, length: usize, to: &mut Vec<u8>) -> Result<bool> {
        to.reserve(length);
        let read = self.bytes.by_ref().take(length as u64).read_to_end(to);
        self.file.check_unchanged(&self.open)?;
        let failed = |error| self.open.explain(unreadable(&self.file.path, error));
        Ok(read.map_err(failed)? < length)
    }
}

/// The decoder writes U+FFFD for bytes that its encoding does not have. This turns that into a byte
/// that UTF-8 does not have, so that it is refused with the number of its line.
struct Unreplaced(Box<dyn Read + Send>, Vec<u8>);

impl Read for Unreplaced {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        let length = self.0.read(out)?;
        let (read, seen) = (&mut out[..length], &mut self.1);
        // The character may have started in the read before.
        let earlier = seen.len();
        seen.extend_from_slice(read);
        if let Some(at) = memmem::find(seen, "\u{fffd}".as_bytes()) {
            read[at.saturating_sub(earlier)] = u8::MAX;
        }
        seen.drain(..seen.len().saturating_sub(2));
        Ok(length)
    }
}

/// A text file that is being cut into chunks.
pub(super) struct Source {
    input: Input,
    pub cutter: Cutter,
}

impl Source {
    /// Opens the file, and reads its first bytes after the lines to skip.
    pub fn open(file: &Arc<DataFile>, options: &Options) -> Result<Self> {
        let mut source = Self {
            input: Input::text(file, options)?,
            cutter: Cutter::new(),
        };
        source.fill()?;
        let (rest, mut start) = (&source.cutter.rest, 0);
        for _ in 0..options.skip.unwrap_or(0) {
            match memchr2(b'\n', b'\r', &rest.bytes[start..]) {
                Some(end) => start += end + line_break(&rest.bytes[start + end..]).len(),
                None if rest.is_last => {
                    start = rest.bytes.len();
                    break;
                }
                None => {
                    return Err(SqlState::LIMIT_EXCEEDED.error(format!(
                        "the lines to skip in {:?} are longer than {start} bytes",
                        file.path
                    )));
                }
            }
        }
        source.cutter.rest.skip(start);
        source.fill()?;
        Ok(source)
    }

    fn fill(&mut self) -> Result<()> {
        if !self.cutter.rest.is_last {
            let room = self.cutter.room();
            self.cutter.rest.is_last = self.input.append(room, &mut self.cutter.rest.bytes)?;
        }
        Ok(())
    }

    /// What errors call the file.
    pub fn subject(&self) -> String {
        format!("File {:?}", self.input.file.path)
    }

    /// The error for a fault in the bytes that have not been cut off yet.
    pub fn error(&self, fault: Fault) -> Error {
        located(
            *fault.error,
            &self.subject(),
            self.cutter.rest.line_at(fault.offset),
            None,
        )
    }

    /// The chunks, of which there is at least one.
    pub fn chunks(mut self, syntax: Arc<Syntax>) -> impl Iterator<Item = Result<Chunk>> + Send {
        let mut has_ended = false;
        std::iter::from_fn(move || {
            let cut = |source: &mut Self| {
                source.fill()?;
                source.cutter.cut(|data| syntax.last_break(data))
            };
            let chunk = (!has_ended).then(|| cut(&mut self))?;
            has_ended = !matches!(&chunk, Ok(chunk) if !chunk.is_last);
            Some(chunk)
        })
    }

    /// What `work` makes of each chunk, in order. It works on several at once.
    pub fn pass<T: Send + 'static>(
        self,
        syntax: Arc<Syntax>,
        work: impl Fn(&Chunk) -> Result<T, Fault> + Send + Sync + 'static,
    ) -> impl Iterator<Item = Result<T>> {
        let subject = self.subject();
        in_parallel(self.chunks(syntax), move |chunk| {
            work(&chunk)
                .map_err(|fault| located(*fault.error, &subject, chunk.line_at(fault.offset), None))
        })
    }
}

pub(super) fn in_parallel<T: Send + 'static>(
    mut chunks: impl Iterator<Item = Result<Chunk>> + Send,
    work: impl Fn(Chunk) -> Result<T> + Send + Sync + 'static,
) -> impl Iterator<Item = Result<T>> + Send {
    let (work, mut jobs) = (Arc::new(work), InOrder::new());
    std::iter::from_fn(move || {
        while !jobs.is_full()
            && let Some(chunk) = chunks.next()
        {
            let work = work.clone();
            jobs.start(move || work(chunk?));
        }
        jobs.finish_oldest()
    })
}
