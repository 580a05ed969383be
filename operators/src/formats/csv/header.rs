//! Finds a CSV file's header and its delimiter.

use super::Csv;
use super::scanner::{self, Scanned};
use crate::formats::MAX_FIELDS;
use crate::formats::problem::Problem;
use crate::formats::row::{Header, Names};
use crate::formats::text::{Edge, Step, count_lines};

/// The delimiters that are detected. A header with none of them gets the first.
pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";

/// How many rows may be passed over as a title.
const MAX_TITLE_ROWS: usize = 10;

/// A title has no more cells with text than this, as in `Exported,2024-05-01`.
const MAX_TITLE_CELLS: usize = 2;

/// The first row with text in it, taken as a header.
struct Candidate {
    /// Where the row starts and ends.
    start: usize,
    end: usize,
    filled_cells: usize,
    names: Result<Names, Problem>,
}

/// A header, and the length of the text up to its end.
pub(super) struct Found {
    pub(super) names: Names,
    pub(super) len: usize,
    /// How many lines of a title were passed over.
    pub(super) title_lines: u64,
}

/// Finds the header at the start of a file.
///
/// Nothing tells a title from a header but the columns that are required. So a row is passed over
/// only if it is narrow, has none of them, and a row soon after it has them all.
pub(super) fn find(bytes: &[u8], edge: Edge, settings: &Csv) -> Result<Found, Step> {
    let (delimiter, mut at) = match bytes {
        // Excel's way to state the delimiter.
        [b's', b'e', b'p', b'=', delimiter, b'\r' | b'\n', ..] if is_delimiter(*delimiter) => {
            (Some(*delimiter), 5)
        }
        _ => (settings.delimiter, 0),
    };
    let fatal = |start: usize, problem| Step::Fatal { below: count_lines(&bytes[..start]), problem };
    // Should no header follow, the likeliest of the rows passed over is refused: the first with several cells.
    let (mut first_single, mut first_wider) = (None, None);
    for _ in 0..=MAX_TITLE_ROWS {
        let row = match candidate(bytes, at, edge, delimiter) {
            Ok(Some(row)) => row,
            Ok(None) => break,
            Err(Step::Incomplete) => return Err(Step::Incomplete),
            Err(refusal) => return Err(first_wider.unwrap_or(refusal)),
        };
        let names = match row.names {
            Ok(names) => names,
            Err(problem) => return Err(first_wider.unwrap_or_else(|| fatal(row.start, problem))),
        };
        let Err(problem) = check(&names, &settings.required) else {
            let has_title = first_single.is_some() || first_wider.is_some();
            let title_lines = if has_title { count_lines(&bytes[..row.start]) } else { 0 };
            return Ok(Found { names, len: row.end, title_lines });
        };
        let refusal = fatal(row.start, problem);
        if settings.required.iter().any(|name| names.find(name).is_some()) {
            return Err(refusal);
        }
        match row.filled_cells {
            1 => first_single.get_or_insert(refusal),
            cells if cells <= MAX_TITLE_CELLS => first_wider.get_or_insert(refusal),
            _ => return Err(first_wider.unwrap_or(refusal)),
        };
        at = row.end;
    }
    Err(first_wider.or(first_single).unwrap_or(Step::Skip(bytes.len())))
}

fn candidate(
    bytes: &[u8],
    mut start: usize,
    edge: Edge,
    delimiter: Option<u8>,
) -> Result<Option<Candidate>, Step> {
    let mut spans = Vec::new();
    loop {
        let rest = &bytes[start..];
        if rest.is_empty() && edge == Edge::End {
            return Ok(None);
        }
        spans.clear();
        let known = delimiter.map_or_else(|| detect_delimiter(rest, edge), |delimiter| Ok(Some(delimiter)));
        let scanned = known.and_then(|delimiter| {
            let Some(delimiter) = delimiter else { return Ok(None) };
            Ok(scanner::row(rest, edge, delimiter, MAX_FIELDS, &mut spans)?.map(|row| (row, delimiter)))
        });
        let (Scanned { text_len, len, .. }, delimiter) = match scanned {
            Ok(Some(scanned)) => scanned,
            Ok(None) => return Err(Step::Incomplete),
            Err(problem) => return Err(Step::Fatal { below: count_lines(&bytes[..start]), problem }),
        };
        let filled_cells = spans.iter().filter(|span| !scanner::is_blank(rest, span)).count();
        if filled_cells > 0 {
            let names = read(&rest[..text_len], delimiter);
            return Ok(Some(Candidate { start, end: start + len, filled_cells, names }));
        }
        start += len;
    }
}

pub(super) fn is_delimiter(byte: u8) -> bool {
    byte == b'\t' || (byte.is_ascii_punctuation() && byte != b'"')
}

/// The delimiter that the first row has most of, outside quotes, or nothing if the row's end has yet to come.
fn detect_delimiter(bytes: &[u8], edge: Edge) -> Result<Option<u8>, Problem> {
    if let [b'{', b'"' | b'\n' | b'\r', ..] | [b'[', b'{' | b'\n' | b'\r', ..] = bytes {
        return Err(Problem::NotCsv);
    }
    let mut counts = DELIMITERS.map(|delimiter| (delimiter, 0_usize));
    let (mut is_quoted, mut may_open, mut is_whole) = (false, true, edge != Edge::MoreToCome);
    for (at, &byte) in bytes.iter().enumerate() {
        match byte {
            b'"' if is_quoted || may_open => (is_quoted, may_open) = (!is_quoted, true),
            _ if is_quoted => {}
            b' ' => {}
            b'\n' => {
                is_whole = true;
                break;
            }
            b'\r' if !matches!(bytes.get(at + 1), None | Some(b'\n' | b'\r')) => {
                return Err(Problem::CarriageReturns);
            }
            _ => {
                let count = counts.iter_mut().find(|(delimiter, _)| *delimiter == byte);
                may_open = count.map(|(_, count)| *count += 1).is_some();
            }
        }
    }
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    match counts {
        _ if !is_whole => Ok(None),
        [(first, most), (second, next), ..] if most > 0 && most == next => {
            Err(Problem::UnclearDelimiter(first.into(), second.into()))
        }
        [(delimiter, _), ..] => Ok(Some(delimiter)),
    }
}

/// The names in a header line. Nameless columns at its end are dropped, and others get a number.
pub(in crate::formats) fn read(line: &[u8], delimiter: u8) -> Result<Names, Problem> {
    let text = str::from_utf8(line).map_err(|_| Problem::NotUtf8)?;
    if !is_delimiter(delimiter) {
        return Err(Problem::BadDelimiter(delimiter.into()));
    }
    let mut spans = Vec::new();
    scanner::row(line, Edge::End, delimiter, MAX_FIELDS, &mut spans)?;
    let named = spans.iter().rposition(|span| !scanner::is_blank(line, span)).map_or(0, |last| last + 1);
    let (mut names, mut json_keys) = (Names::default(), Vec::new());
    for (number, span) in (1..).zip(&spans[..named]) {
        let name = match scanner::cell(line, span).trim() {
            "" => format!("column_{number}"),
            name => name.to_owned(),
        };
        if names.exact(&name).is_some() {
            return Err(Problem::DuplicateColumn(name));
        }
        names.push(&name);
        json_keys.push(format!("{}:", serde_json::Value::from(name)));
    }
    let is_padded = named > 1 && spans[1..named].iter().all(|span| scanner::is_padded(line, span));
    names.header =
        Some(Header { line: text.to_owned(), delimiter, width: spans.len(), is_padded, json_keys });
    Ok(names)
}

/// Refuses a header that lacks a required column.
pub(super) fn check(names: &Names, required: &[String]) -> Result<(), Problem> {
    const SHOWN: usize = 12;
    let Some(missing) = required.iter().find(|name| names.find(name).is_none()) else { return Ok(()) };
    let wanted = missing.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&wanted, &name.to_lowercase());
    let nearest = names.iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = match nearest {
        Some((likeness, name)) if likeness >= 0.7 => format!("the nearest is `{name}`"),
        _ => {
            let shown: Vec<_> = names.iter().take(SHOWN).map(|name| format!("`{name:.60}`")).collect();
            let more = if names.len() > SHOWN { " and more" } else { "" };
            let may_be_title = required.iter().all(|name| names.find(name).is_none());
            let cure = if may_be_title { ". If this is a title above the header, delete it" } else { "" };
            format!("it has {}{more}{cure}", shown.join(", "))
        }
    };
    Err(Problem::MissingColumn { name: missing.clone(), hint })
}
