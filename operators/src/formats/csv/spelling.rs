//! Cells whose meaning depends on the program that wrote them: `NULL`, and numbers such as `1.234,50`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use regex::bytes::Regex;

use crate::formats::Origin;
use crate::formats::row::Span;

/// Without a fraction, three dots make an IP address likelier than a number.
static COMMA_NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?-u)^ *[+-]?(\d+,\d+|[1-9]\d{0,2}(\.\d{3})+,\d+|[1-9]\d{0,2}(\.\d{3}){1,2}) *$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// What has been stated of a format's cells.
#[derive(Clone, Debug, Default)]
pub(super) struct Spelling {
    pub(super) decimal_sign: Option<u8>,
    pub(super) null: Option<String>,
    /// Shared by the format's decoders, so that a folder of like files gets one warning.
    warned: Arc<Warned>,
}

#[derive(Debug, Default)]
struct Warned {
    of_null: AtomicBool,
    of_thousands: AtomicBool,
}

impl Spelling {
    /// Whether rows can be passed on as they are written.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.decimal_sign != Some(b',') && self.null.as_ref().is_none_or(String::is_empty)
    }

    /// The row `text`, whose cells are `spans`, with its numbers written as `1234.50` and its NULLs as nothing.
    pub(super) fn made_plain(&self, text: &[u8], spans: &[Span]) -> Vec<u8> {
        let (mut row, mut copied) = (Vec::with_capacity(text.len()), 0);
        for span in spans {
            let cell = cell(text, span);
            let is_null =
                self.null.as_ref().is_some_and(|null| null.as_bytes() == cell) && !is_quoted(text, span);
            if is_null || (self.decimal_sign == Some(b',') && COMMA_NUMBER.is_match(cell)) {
                row.extend_from_slice(&text[copied..span.start as usize]);
                copied = span.end as usize;
                let kept = cell.iter().filter(|byte| !is_null && **byte != b'.');
                row.extend(kept.map(|&byte| if byte == b',' { b'.' } else { byte }));
            }
        }
        row.extend_from_slice(&text[copied..]);
        row
    }

    /// Warns of a cell that has two readings, if nothing has been stated that decides between them.
    pub(super) fn question(&self, text: &[u8], spans: &[Span], delimiter: u8, origin: &Origin) {
        let is_first = |warned: &AtomicBool| !warned.swap(true, Ordering::Relaxed);
        // Spreadsheets part cells by semicolons where the comma is the decimal sign.
        let may_group = self.decimal_sign.is_none() && delimiter == b';';
        for span in spans {
            match cell(text, span) {
                cell @ (b"NULL" | br"\N")
                    if self.null.is_none() && !is_quoted(text, span) && is_first(&self.warned.of_null) =>
                {
                    let cell = String::from_utf8_lossy(cell);
                    tracing::warn!(
                        "{origin}: {cell} is read as text. If it stands for a missing value, give the format as \
                         'csv?null={cell}', and otherwise as 'csv?null='"
                    );
                }
                cell @ [.., b'.', _, _, _]
                    if may_group && COMMA_NUMBER.is_match(cell) && is_first(&self.warned.of_thousands) =>
                {
                    let cell = String::from_utf8_lossy(cell);
                    tracing::warn!(
                        "{origin}: the point in {cell} is read as a decimal sign. If it groups thousands, give the \
                         format as 'csv?decimal=,', and otherwise as 'csv?decimal=.'"
                    );
                }
                _ => {}
            }
        }
    }
}

fn cell<'a>(text: &'a [u8], span: &Span) -> &'a [u8] {
    &text[span.start as usize..span.end as usize]
}

fn is_quoted(text: &[u8], span: &Span) -> bool {
    text[..span.start as usize].ends_with(b"\"")
}
