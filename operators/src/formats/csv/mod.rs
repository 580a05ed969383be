//! CSV with a header, as spreadsheets and database clients save it.

mod header;
mod scanner;
mod spelling;
#[cfg(test)]
mod tests;

use flott_runtime::{Error, Result};

pub(super) use self::header::read as read_header;
use self::scanner::Scanned;
use self::spelling::Spelling;
use super::problem::Problem;
use super::row::{BlockBuilder, Header, Place};
use super::text::{BYTE_ORDER_MARK, Edge, Step, Syntax, TextDecoder};
use super::{Decoder, Format, MAX_RECORD_BYTES, Row};

/// How many of a file's rows are searched for cells with two readings.
const QUESTIONED_ROWS: u32 = 1000;

/// CSV with a header, as [`Row`]s.
///
/// The delimiter is whichever of comma, semicolon, tab and `|` the header has most of. Rows with no
/// text in any cell are skipped, unless the input has [no header](Csv::columns).
/// If the header has a space after each delimiter, the spaces around
/// unquoted cells are padding. A row with more or fewer cells than the header is unreadable.
#[derive(Clone, Debug, Default)]
pub struct Csv {
    delimiter: Option<u8>,
    columns: Option<Vec<String>>,
    required: Vec<String>,
    spelling: Spelling,
}

impl Csv {
    /// The format with its default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// States the delimiter: a tab, or ASCII punctuation other than the double quote.
    #[must_use]
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// States that numbers are written as `1.234,50`. Such a cell is read, and passed on, as `1234.50`.
    #[must_use]
    pub fn decimal_comma(mut self) -> Self {
        self.spelling.decimal_sign = Some(b',');
        self
    }

    /// States that numbers are written as `1234.50`. They are read so anyway, but between semicolons `1.234` is
    /// otherwise warned of.
    #[must_use]
    pub fn decimal_point(mut self) -> Self {
        self.spelling.decimal_sign = Some(b'.');
        self
    }

    /// States the text that stands for NULL where it has no quotes, besides an empty cell. Unless some text or the
    /// empty one is stated, `NULL` and `\N` are read as text and warned of.
    #[must_use]
    pub fn null(mut self, text: impl Into<String>) -> Self {
        self.spelling.null = Some(text.into());
        self
    }

    /// Names the columns of input that has no header, such as messages. Its delimiter is a comma
    /// unless another is stated.
    #[must_use]
    pub fn columns(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { columns: Some(names.into_iter().map(Into::into).collect()), ..self }
    }

    /// Refuses a file whose header lacks one of these columns, naming the nearest that it has.
    ///
    /// The columns also tell the header from a title above it, which is then skipped.
    #[must_use]
    pub fn require(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.required.extend(names.into_iter().map(Into::into));
        self
    }
}

impl Format for Csv {
    type Record = Row;

    fn decoder(&self, name: &str) -> Box<dyn Decoder<Row>> {
        let syntax = CsvSyntax { settings: self.clone(), header: None, questioned_rows: 0 };
        Box::new(TextDecoder::new(name, syntax))
    }
}

struct CsvSyntax {
    settings: Csv,
    /// The header's line and delimiter, once the block has its names.
    header: Option<(String, u8)>,
    questioned_rows: u32,
}

impl Syntax for CsvSyntax {
    type Memory = Option<(String, u8)>;

    const ALLOWS_CARRIAGE_RETURNS: bool = true;

    #[inline]
    fn step(&mut self, bytes: &[u8], edge: Edge, place: Place, block: &mut BlockBuilder) -> Step {
        let Some((header, delimiter)) = &self.header else { return self.start(bytes, edge, place, block) };
        let row = match scan(bytes, edge, block) {
            Ok(Some(row)) => row,
            Ok(None) => return Step::Incomplete,
            Err(problem) => return Step::bad_line(problem),
        };
        let text = &bytes[..row.text_len];
        // Files that were joined repeat their header.
        let is_header = block.names.len() > 1
            && self.settings.columns.is_none()
            && text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text) == header.as_bytes();
        // Spreadsheets leave rows of empty cells behind. Where a program wrote the file, such a row is one of NULLs.
        let is_blank = match self.settings.columns {
            Some(_) => text.is_empty() || (block.names.len() > 1 && text.iter().all(|&byte| byte == b' ')),
            None => is_empty(text, block),
        };
        if is_header || is_blank {
            block.abandon(0);
            return Step::Skip(row.len);
        }
        if let Err(problem) = self.check_single_column(text, block).and_then(|()| fit(text, block)) {
            block.abandon(0);
            // Lines that only a stray quote joined to this one get their own chance.
            let problem = if row.is_multiline { Problem::UnclosedQuote } else { problem };
            return Step::bad_line(self.reword(problem));
        }
        let spelling = &self.settings.spelling;
        if self.questioned_rows < QUESTIONED_ROWS {
            self.questioned_rows += 1;
            let origin = block.origin(place);
            spelling.question(text, block.open_spans(), *delimiter, &origin);
        }
        let accepted = if spelling.is_plain() {
            block.accept(text, place, true)
        } else {
            read_respelt(spelling, text, place, block)
        };
        match accepted {
            Ok(()) => Step::Record { len: row.len, lines: row.lines },
            Err(problem) => Step::Bad { through: row.len - 1, problem },
        }
    }

    fn message(
        &mut self,
        bytes: &[u8],
        place: Place,
        block: &mut BlockBuilder,
    ) -> Result<Result<(), Problem>> {
        if self.header.is_none() {
            self.use_given_columns(block).map_err(Error::settings)?;
        }
        let spelling = &self.settings.spelling;
        let read = if spelling.is_plain() {
            read_whole(bytes, place, block)
        } else {
            scan(bytes, Edge::End, block).and_then(|_| read_respelt(spelling, bytes, place, block))
        };
        Ok(read.map_err(|problem| self.reword(problem)))
    }

    fn end(&self) -> Result<(), Problem> {
        Ok(())
    }

    fn memory(&self) -> Self::Memory {
        self.header.clone()
    }

    fn recall(&mut self, memory: Self::Memory, block: &mut BlockBuilder) -> Result<(), Problem> {
        if let Some((line, delimiter)) = &memory {
            block.names = header::read(line.as_bytes(), *delimiter)?.into();
        }
        self.header = memory;
        Ok(())
    }
}

impl CsvSyntax {
    #[cold]
    fn start(&mut self, bytes: &[u8], edge: Edge, place: Place, block: &mut BlockBuilder) -> Step {
        if let Some(delimiter) = self.settings.delimiter.filter(|&byte| !header::is_delimiter(byte)) {
            return Step::fatal(Problem::BadDelimiter(delimiter.into()));
        }
        if self.settings.columns.is_some() {
            return self.use_given_columns(block).map_or_else(Step::fatal, |()| Step::Skip(0));
        }
        let found = match header::find(bytes, edge, &self.settings) {
            Ok(found) => found,
            Err(step) => return step,
        };
        if found.title_lines > 0 {
            let header = block.origin(Place::at(place.offset + found.title_lines));
            tracing::info!("{header}: this is the header; the lines above it are skipped as a title");
        }
        self.header = found.names.header.as_ref().map(|header| (header.line.clone(), header.delimiter));
        block.names = found.names.into();
        Step::Skip(found.len)
    }

    fn use_given_columns(&mut self, block: &mut BlockBuilder) -> Result<(), Problem> {
        let columns = self.settings.columns.as_ref().ok_or(Problem::NoColumns)?;
        let delimiter = self.settings.delimiter.unwrap_or(b',');
        let quoted: Vec<_> =
            columns.iter().map(|name| format!("\"{}\"", name.replace('"', "\"\""))).collect();
        self.recall(Some((quoted.join(&char::from(delimiter).to_string()), delimiter)), block)?;
        header::check(&block.names, &self.settings.required).map_err(|problem| self.reword(problem))
    }

    /// Where the columns were given, a message must not speak of a header.
    #[cold]
    fn reword(&self, problem: Problem) -> Problem {
        match problem {
            _ if self.settings.columns.is_none() => problem,
            Problem::Ragged { found, expected, .. } => {
                let delimiter = char::from(self.settings.delimiter.unwrap_or(b','));
                Problem::NotAsDeclared { found, expected, delimiter }
            }
            Problem::MissingColumn { name, .. } => Problem::Undeclared(name),
            _ => problem,
        }
    }

    /// A title has no delimiter to detect, so the rows below it could pass for single cells.
    #[inline]
    fn check_single_column(&self, text: &[u8], block: &BlockBuilder) -> Result<(), Problem> {
        let Csv { delimiter, columns, .. } = &self.settings;
        let is_guess = header_of(block).width == 1 && delimiter.is_none() && columns.is_none();
        if is_guess && !text.starts_with(b"\"") && text.iter().any(|byte| header::DELIMITERS.contains(byte)) {
            return Err(Problem::NotOneColumn);
        }
        Ok(())
    }
}

#[inline]
fn header_of(block: &BlockBuilder) -> &Header {
    block.names.header.as_ref().expect("rows are read after their header")
}

#[inline]
fn scan(bytes: &[u8], edge: Edge, block: &mut BlockBuilder) -> Result<Option<Scanned>, Problem> {
    let Header { delimiter, width, is_padded, .. } = *header_of(block);
    let scanned = scanner::row(bytes, edge, delimiter, width, &mut block.spans);
    if !matches!(scanned, Ok(Some(_))) {
        block.abandon(0);
    } else if is_padded {
        block.open_spans().iter_mut().for_each(|span| scanner::trim(bytes, span));
    }
    scanned
}

/// Adds the row that has been scanned, in the plain spelling.
fn read_respelt(
    spelling: &Spelling,
    text: &[u8],
    place: Place,
    block: &mut BlockBuilder,
) -> Result<(), Problem> {
    let row = spelling.made_plain(text, block.open_spans());
    block.abandon(0);
    read_whole(&row, place, block)
}

#[inline]
fn is_empty(text: &[u8], block: &mut BlockBuilder) -> bool {
    block.open_spans().iter().all(|span| scanner::is_blank(text, span))
}

/// Checks a row's cells against the header, and drops the empty ones under no name.
#[inline]
fn fit(text: &[u8], block: &mut BlockBuilder) -> Result<(), Problem> {
    let (named, width) = (block.names.len(), header_of(block).width);
    let spans = block.open_spans();
    let found = spans.len();
    if found == named {
        return Ok(());
    }
    if found < named {
        return Err(Problem::Ragged {
            found,
            expected: named,
            cure: "write a delimiter for each empty cell",
        });
    }
    if found > width {
        let cure = "quote any cell that holds the delimiter, and delete any title above the header";
        return Err(Problem::Ragged { found, expected: width, cure });
    }
    if let Some(extra) = spans[named..].iter().position(|span| !scanner::is_blank(text, span)) {
        return Err(Problem::Unnamed(named + extra + 1));
    }
    block.abandon(named);
    Ok(())
}

/// Adds the one row that `bytes` hold, under the block's header.
pub(super) fn read_whole(bytes: &[u8], place: Place, block: &mut BlockBuilder) -> Result<(), Problem> {
    if bytes.len() > MAX_RECORD_BYTES {
        return Err(Problem::TooLong);
    }
    let row = scan(bytes, Edge::End, block)?.ok_or(Problem::UnclosedQuote)?;
    let text = &bytes[..row.text_len];
    let fits =
        if bytes[row.len..].trim_ascii().is_empty() { fit(text, block) } else { Err(Problem::SeveralRows) };
    fits.inspect_err(|_| block.abandon(0))?;
    block.accept(text, place, true)
}
