//! Cuts one CSV row into cells.

use std::borrow::Cow;

use memchr::memchr;

use crate::formats::MAX_FIELDS;
use crate::formats::problem::Problem;
use crate::formats::row::{Kind, NameId, Span};
use crate::formats::text::{Edge, count_lines};

/// A row whose cells have been pushed.
pub(super) struct Scanned {
    /// The length of its text.
    pub(super) text_len: usize,
    /// The length with its line end.
    pub(super) len: usize,
    /// The line breaks in `len`.
    pub(super) lines: u64,
    /// Whether a cell has a line break in it.
    pub(super) is_multiline: bool,
}

/// Pushes a span for each cell of the row that `bytes` start with, or gives nothing if the row's end
/// has yet to come. A row of several lines may have at most `width` cells.
///
/// A quote counts only at the start of a cell, spaces aside; anywhere else it is an inch mark.
#[inline]
pub(super) fn row(
    bytes: &[u8],
    edge: Edge,
    delimiter: u8,
    width: usize,
    spans: &mut Vec<Span>,
) -> Result<Option<Scanned>, Problem> {
    let ran_out = |problem| if edge == Edge::MoreToCome { Ok(None) } else { Err(problem) };
    let (mut at, mut lines) = (0, 0);
    for name in 0..MAX_FIELDS {
        let (mut start, mut end, mut kind) = (at, 0, Kind::Cell);
        let opening = skip_spaces(bytes, at);
        let is_quoted = bytes.get(opening) == Some(&b'"');
        if is_quoted {
            (start, at) = (opening + 1, opening + 1);
            loop {
                let Some(quote) = memchr(b'"', &bytes[at..]) else { return ran_out(Problem::UnclosedQuote) };
                (end, at) = (at + quote, at + quote + 1);
                if bytes.get(at) != Some(&b'"') {
                    break;
                }
                (at, kind) = (at + 1, Kind::EscapedCell);
            }
            lines += count_lines(&bytes[start..end]);
            at = skip_spaces(bytes, at);
            at += bytes[at..].iter().take_while(|&&byte| byte == b'\r').count();
            // Such a row has run into the next ones. Stopping here keeps a file of them linear.
            if lines > 0 && name >= width {
                return Err(Problem::UnclosedQuote);
            }
        } else {
            at = cell_end(bytes, at, delimiter);
        }
        let next = bytes.get(at).copied();
        let is_last = next != Some(delimiter);
        let mut text_len = at;
        while is_last && text_len > start && bytes[text_len - 1] == b'\r' {
            text_len -= 1;
        }
        if !is_quoted {
            end = text_len;
        }
        kind = if start == end { Kind::Null } else { kind };
        spans.push(Span { start: start as u32, end: end as u32, name: name as NameId, kind });
        if is_last {
            let is_multiline = lines > 0;
            return match next {
                Some(b'\n') => Ok(Some(Scanned { text_len, len: at + 1, lines: lines + 1, is_multiline })),
                Some(_) => Err(Problem::UnclosedQuote),
                None if edge == Edge::End => Ok(Some(Scanned { text_len, len: at, lines, is_multiline })),
                None => ran_out(Problem::TooLong),
            };
        }
        at += 1;
    }
    Err(Problem::TooWide)
}

/// The text of a cell of the row `line`.
pub(super) fn cell<'a>(line: &'a [u8], span: &Span) -> Cow<'a, str> {
    let text = String::from_utf8_lossy(&line[span.start as usize..span.end as usize]);
    if span.kind == Kind::EscapedCell { text.replace("\"\"", "\"").into() } else { text }
}

/// Leaves the outer spaces of an unquoted cell out of its span.
pub(super) fn trim(line: &[u8], span: &mut Span) {
    let (start, end) = (span.start as usize, span.end as usize);
    if !line[..start].ends_with(b"\"") {
        let start = skip_spaces(&line[..end], start);
        let end = end - line[start..end].iter().rev().take_while(|&&byte| byte == b' ').count();
        (span.start, span.end) = (start as u32, end as u32);
        span.kind = if start == end { Kind::Null } else { span.kind };
    }
}

/// Whether a space follows the delimiter before this cell.
pub(super) fn is_padded(line: &[u8], span: &Span) -> bool {
    let (before, cell) = line.split_at(span.start as usize);
    if before.ends_with(b"\"") { before.ends_with(b" \"") } else { cell.starts_with(b" ") }
}

pub(super) fn is_blank(line: &[u8], span: &Span) -> bool {
    line[span.start as usize..span.end as usize].iter().all(u8::is_ascii_whitespace)
}

#[inline(always)]
fn skip_spaces(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at) == Some(&b' ') {
        at += 1;
    }
    at
}

/// The index of the next delimiter or line feed, or the end. Cells are too short for `memchr2` to pay.
#[inline(always)]
fn cell_end(bytes: &[u8], mut at: usize, delimiter: u8) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    while let Some(eight) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(*eight);
        let equal = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES);
        let found = (equal(delimiter) | equal(b'\n')) & !word & (ONES * 0x80);
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + bytes[at..].iter().take_while(|&&byte| byte != delimiter && byte != b'\n').count()
}
