//! Validates a JSON object and indexes its top-level members, in one pass.
//!
//! Records of one stream are much alike. So for each name the scanner remembers the bytes that led
//! from the end of its value to the start of the next, such as `,"amount":`. If they come again, one
//! comparison takes the place of scanning, hashing and looking up a key.

use std::borrow::Cow;
use std::sync::Arc;

use super::values::{self, A_KEY, A_VALUE, Scan, Stop, Why, expected, literal, peek, space};
use crate::formats::MAX_FIELDS;
use crate::formats::row::{BlockBuilder, Kind, NameId, Span};

const GUESS_BYTES: usize = 32;

#[derive(Default)]
pub(in crate::formats) struct Scanner {
    /// What comes at the start of a record, and then what comes after each name's value.
    guesses: Vec<Guess>,
    /// The generation of the names that the guesses refer to.
    generation: u64,
}

/// A valid object, whose spans have been pushed.
pub(super) struct Object {
    pub(super) len: usize,
    pub(super) lines: u64,
    pub(super) in_order: bool,
}

impl Scanner {
    /// Scans the object whose opening brace is the first byte.
    #[inline]
    pub(super) fn object(&mut self, bytes: &[u8], block: &mut BlockBuilder) -> Scan<Object> {
        if self.generation != block.generation {
            *self = Self { guesses: Vec::new(), generation: block.generation };
        }
        self.members(bytes, block).inspect_err(|_| block.abandon(0))
    }

    #[inline(always)]
    fn members(&mut self, bytes: &[u8], block: &mut BlockBuilder) -> Scan<Object> {
        let (mut at, mut lines, mut count, mut in_order) = (0, 0, 0, true);
        let mut slot = 0;
        loop {
            let name = match self.guesses.get(slot) {
                Some(guess) if guess.holds(bytes, at) => {
                    at += usize::from(guess.len);
                    guess.name
                }
                _ if peek(bytes, at) == b'}' => return Ok(Object { len: at + 1, lines, in_order }),
                _ => match self.key(bytes, at, slot, count, block)? {
                    Next::Member { name, value, breaks } => {
                        (at, lines) = (value, lines + breaks);
                        name
                    }
                    Next::End { len, breaks } => return Ok(Object { len, lines: lines + breaks, in_order }),
                },
            };
            if count == MAX_FIELDS {
                return Err(Stop { at, why: Why::TooWide });
            }
            let (start, end, kind);
            (start, end, kind, at) = match peek(bytes, at) {
                b'0'..=b'9' => {
                    let end = values::unsigned(bytes, at)?;
                    (at, end, Kind::Number, end)
                }
                b'"' => {
                    let (after, escaped) = values::string(bytes, at + 1)?;
                    (at + 1, after - 1, if escaped { Kind::EscapedText } else { Kind::Text }, after)
                }
                _ => {
                    let (span, breaks) = rarer_value(bytes, at)?;
                    lines += breaks;
                    span
                }
            };
            block.spans.push(Span { start: start as u32, end: end as u32, name, kind });
            in_order &= usize::from(name) == count;
            count += 1;
            slot = usize::from(name) + 1;
        }
    }

    /// Reads from the end of a value, or the record's opening brace, to the next value.
    #[inline(never)]
    fn key(
        &mut self,
        bytes: &[u8],
        from: usize,
        slot: usize,
        count: usize,
        block: &mut BlockBuilder,
    ) -> Scan<Next> {
        let mut breaks = 0;
        let mut at = space(bytes, if count == 0 { from + 1 } else { from }, &mut breaks);
        match peek(bytes, at) {
            b'}' => return Ok(Next::End { len: at + 1, breaks }),
            _ if count == 0 => {}
            b',' => at = space(bytes, at + 1, &mut breaks),
            _ => return expected(&"`,` or `}`", at),
        }
        if count == MAX_FIELDS {
            return Err(Stop { at, why: Why::TooWide });
        }
        let (after, escaped) = values::string(bytes, literal(bytes, at, b"\"", A_KEY)?)?;
        let quoted = &bytes[at..after];
        let name = match escaped {
            true => serde_json::from_slice::<String>(quoted).ok().map(Cow::Owned),
            false => str::from_utf8(&quoted[1..quoted.len() - 1]).ok().map(Cow::Borrowed),
        };
        let name = name.ok_or(Stop { at, why: Why::NotUtf8 })?;
        let after_colon = literal(bytes, space(bytes, after, &mut breaks), b":", &"`:`")?;
        let value = space(bytes, after_colon, &mut breaks);

        let name = block.names.exact(&name).unwrap_or_else(|| Arc::make_mut(&mut block.names).push(&name));
        if breaks == 0 && value - from <= GUESS_BYTES {
            if self.guesses.len() <= slot {
                self.guesses.resize(slot + 1, Guess::NONE);
            }
            self.guesses[slot] = Guess::new(&bytes[from..value], name);
        }
        Ok(Next::Member { name, value, breaks })
    }
}

enum Next {
    Member { name: NameId, value: usize, breaks: u64 },
    End { len: usize, breaks: u64 },
}

/// Any value's start, end and kind, the index after it, and the line breaks up to there.
#[inline(never)]
fn rarer_value(bytes: &[u8], from: usize) -> Scan<((usize, usize, Kind, usize), u64)> {
    let mut breaks = 0;
    let at = space(bytes, from, &mut breaks);
    let (end, kind) = match peek(bytes, at) {
        b'"' => {
            let (after, escaped) = values::string(bytes, at + 1)?;
            return Ok((
                (at + 1, after - 1, if escaped { Kind::EscapedText } else { Kind::Text }, after),
                breaks,
            ));
        }
        b'0'..=b'9' => (values::unsigned(bytes, at)?, Kind::Number),
        b'-' => (values::unsigned(bytes, at + 1)?, Kind::Number),
        b'{' | b'[' => (values::nested(bytes, at, 1, &mut breaks)?, Kind::Nested),
        b't' => (literal(bytes, at, b"true", A_VALUE)?, Kind::True),
        b'f' => (literal(bytes, at, b"false", A_VALUE)?, Kind::False),
        _ => (literal(bytes, at, b"null", A_VALUE)?, Kind::Null),
    };
    Ok(((at, end, kind, end), breaks))
}

/// The bytes that are expected before a value, and the name that they spell.
#[derive(Clone, Copy)]
struct Guess {
    bytes: [u8; GUESS_BYTES],
    mask: [u8; GUESS_BYTES],
    len: u8,
    name: NameId,
}

impl Guess {
    /// Holds for no input: nothing is left under its mask to equal its bytes.
    const NONE: Self = Self { bytes: [0xff; GUESS_BYTES], mask: [0; GUESS_BYTES], len: u8::MAX, name: 0 };

    fn new(text: &[u8], name: NameId) -> Self {
        let mut guess = Self { bytes: [0; GUESS_BYTES], mask: [0; GUESS_BYTES], len: text.len() as u8, name };
        guess.bytes[..text.len()].copy_from_slice(text);
        guess.mask[..text.len()].fill(0xff);
        guess
    }

    #[inline(always)]
    fn holds(&self, bytes: &[u8], at: usize) -> bool {
        match bytes.get(at..at + GUESS_BYTES) {
            // Without an early exit, this compiles to a few vector instructions.
            Some(next) => {
                (0..GUESS_BYTES).fold(true, |same, i| same & (next[i] & self.mask[i] == self.bytes[i]))
            }
            None => self.bytes.get(..usize::from(self.len)).is_some_and(|text| bytes[at..].starts_with(text)),
        }
    }
}
