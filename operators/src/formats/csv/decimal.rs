//! Numbers that are written as `1.234,50`.

use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::formats::row::Span;

/// Without a fraction, three dots make an IP address likelier than a number.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^ *[+-]?(\d+,\d+|[1-9]\d{0,2}(\.\d{3})+,\d+|[1-9]\d{0,2}(\.\d{3}){1,2}) *$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The row `text`, whose cells are `spans`, with each such number written as `1234.50`.
pub(super) fn with_points(text: &[u8], spans: &[Span]) -> Vec<u8> {
    let (mut row, mut copied) = (Vec::with_capacity(text.len()), 0);
    for cell in spans.iter().map(|span| span.start as usize..span.end as usize) {
        if NUMBER.is_match(&text[cell.clone()]) {
            row.extend_from_slice(&text[copied..cell.start]);
            copied = cell.end;
            let ungrouped = text[cell].iter().filter(|byte| **byte != b'.');
            row.extend(ungrouped.map(|&byte| if byte == b',' { b'.' } else { byte }));
        }
    }
    row.extend_from_slice(&text[copied..]);
    row
}
