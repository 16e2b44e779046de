//! Reads a CSV or JSON Lines file as people save it, for `COPY` and for external tables.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::arrow::array::ArrayRef;
use itertools::Itertools;

use super::cells::{Fault, Syntax};
use super::chunk::Chunk;
use super::conventions::{Conventions, Evidence, Spelled};
use super::dialect::bad_format;
use super::header::fields;
use super::input::{Source, in_parallel};
use super::json::Objects;
use super::layout::Layout;
use super::options::Options;
use super::parse::{Fit, Parsed, Parser, Request, Wanted};
use super::spelling::Topic;
use crate::catalog::{TextFormat, TextSource};
use crate::storage::DataFile;
use crate::types::{PgType, Result, SqlState, Tz};

/// A chunk's columns. With an error comes the chunk, in case a survey lets it be read after all.
type Attempt = (Result<Parsed>, Option<Chunk>);

/// The columns of a file, a chunk at a time. This blocks.
pub struct FileReader {
    file: Arc<DataFile>,
    options: Options,
    /// Where the rows start, after the lines that the options skip.
    start: usize,
    parser: Arc<Parser>,
    attempts: Box<dyn Iterator<Item = Result<Attempt>> + Send>,
    remarks: Vec<String>,
    blank_rows: u64,
    has_rows: bool,
}

impl FileReader {
    /// Reads the rows that `COPY` loads. A header must have every column.
    pub fn for_copy(file: &Arc<DataFile>, options: Options, request: Request) -> Result<Self> {
        Self::open(file, options, request, Fit::Round)
    }

    /// Reads one of an external table's files. A column that it lacks is NULL.
    pub fn for_table(file: &Arc<DataFile>, source: &TextSource) -> Result<Self> {
        let mut options = Options::parse(source.format, &source.options, Tz::UTC)?;
        options.header.get_or_insert(true);
        let wanted = |(name, pg_type): &(String, PgType)| Wanted::plain(name, *pg_type);
        let request = Request {
            columns: source.columns.iter().map(wanted).collect(),
            subject: format!("File {:?}", file.path),
            zone: options.zone,
        };
        let fit = if source.is_inferred {
            Fit::RefuseAsInferred
        } else {
            Fit::Refuse
        };
        Self::open(file, options, request, fit)
    }

    fn open(
        file: &Arc<DataFile>,
        options: Options,
        mut request: Request,
        fit: Fit,
    ) -> Result<Self> {
        let mut source = Source::open(file, &options)?;
        let (columns, mut remarks) = (&request.columns, Vec::new());
        let (syntax, fields, start) = match options.format {
            TextFormat::Json => (
                Syntax::Json(Objects::of(columns)),
                (0..columns.len()).map(Some).collect(),
                0,
            ),
            TextFormat::Csv => {
                let (head, names) = (
                    &source.cutter.rest,
                    columns.iter().map(|column| &*column.name).collect_vec(),
                );
                let mut layout =
                    Layout::of(head, &options, &names).map_err(|fault| source.error(fault))?;
                if layout.has_title {
                    let line = head.line_at(layout.header_start);
                    remarks.push(format!(
                        "the header is on line {line}, and the lines above it are left out"
                    ));
                } else if options.header.is_none() && layout.header.is_some() {
                    remarks.push("the first row is taken as the header".into());
                }
                let fields = fields(
                    &mut layout,
                    &names,
                    fit == Fit::Round,
                    options.must_match,
                    &mut remarks,
                )
                .map_err(|error| source.error(Fault::at(layout.header_start, error)))?;
                (Syntax::Lines(layout.lines), fields, layout.start)
            }
        };
        source.cutter.rest.skip(start);
        let syntax = Arc::new(syntax);
        let mut chunks = source.chunks(syntax.clone());
        let first = chunks
            .next()
            .ok_or_else(|| SqlState::INTERNAL.error("a file has no chunk"))??;
        let spelled = |(column, field): (&Wanted, &Option<usize>)| {
            Some(Spelled {
                field: (*field)?,
                topic: Topic::of(column.pg_type)?,
                is_integer: matches!(column.pg_type, PgType::Int2 | PgType::Int4 | PgType::Int8),
            })
        };
        let spelled = columns.iter().zip(&fields).map(spelled).collect();
        request.zone = options.zone;
        let parser = Arc::new(Parser {
            conventions: Some(Conventions::new(spelled, &options, &syntax, &first)),
            request,
            syntax,
            fields,
            fit,
        });
        let shared = parser.clone();
        let attempts = in_parallel([Ok(first)].into_iter().chain(chunks), move |chunk| {
            let parsed = shared.parse(&chunk);
            let kept = parsed.is_err().then_some(chunk);
            Ok((parsed, kept))
        });
        Ok(Self {
            file: file.clone(),
            options,
            start,
            parser,
            attempts: Box::new(attempts),
            remarks,
            blank_rows: 0,
            has_rows: false,
        })
    }

    /// Whether a CSV file has a field for this column, or a JSON object so far has had a member.
    pub fn has_column(&self, column: usize) -> bool {
        match &*self.parser.syntax {
            Syntax::Lines(_) => self.parser.fields[column].is_some(),
            Syntax::Json(objects) => objects.seen[column].load(Ordering::Relaxed),
        }
    }

    /// What has been left out so far, for the user to be told.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.remarks.clone();
        if self.blank_rows > 0 {
            let count = self.blank_rows;
            remarks.push(format!(
                "blank rows left out: {count}; the option keep_blank_rows loads them as NULLs"
            ));
        }
        let absent = self
            .absent()
            .map(|name| format!("no object has a key for column \"{name}\""));
        remarks.into_iter().chain(absent).collect()
    }

    /// The columns that no row has had, if there have been rows.
    fn absent(&self) -> impl Iterator<Item = &String> {
        let columns = self.parser.request.columns.iter().enumerate();
        columns
            .filter(|(at, _)| self.has_rows && !self.has_column(*at))
            .map(|(_, column)| &column.name)
    }

    fn settle(&mut self, (parsed, chunk): Attempt) -> Result<Vec<ArrayRef>> {
        let parsed = match (chunk, &self.parser.conventions) {
            (Some(chunk), Some(conventions))
                if conventions.wants_survey.load(Ordering::Relaxed) =>
            {
                if !conventions.is_surveyed() {
                    conventions.finish_survey(&self.survey()?);
                }
                self.parser.parse(&chunk)?
            }
            _ => parsed?,
        };
        self.blank_rows += parsed.blank_rows;
        self.has_rows |= parsed.arrays.iter().any(|array| !array.is_empty());
        Ok(parsed.arrays)
    }

    /// What the whole file shows of how its columns are spelled.
    fn survey(&self) -> Result<Vec<Option<Evidence>>> {
        let (mut source, parser) = (
            Source::open(&self.file, &self.options)?,
            self.parser.clone(),
        );
        source.cutter.rest.skip(self.start);
        let mut chunks = source.pass(parser.syntax.clone(), move |chunk| {
            match parser
                .conventions
                .as_ref()
                .map(|file| file.gather(&parser.syntax, chunk))
            {
                Some((_, Some(fault))) => Err(fault),
                gathered => Ok(gathered.unwrap_or_default().0),
            }
        });
        let first = chunks.next().transpose()?.unwrap_or_default();
        chunks.fold_ok(first, |mut all, more| {
            let pairs = all.iter_mut().flatten().zip(more.into_iter().flatten());
            pairs.for_each(|(all, more)| all.merge(more));
            all
        })
    }
}

impl Iterator for FileReader {
    type Item = Result<Vec<ArrayRef>>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(attempt) = self.attempts.next() {
            return Some(attempt.and_then(|attempt| self.settle(attempt)));
        }
        let Request {
            columns, subject, ..
        } = &self.parser.request;
        let error =
            bad_format("no object has a key for any of the columns").detail(format!("{subject}."));
        let is_unrelated = self.absent().count() == columns.len();
        self.has_rows &= !is_unrelated;
        is_unrelated.then_some(Err(error))
    }
}
