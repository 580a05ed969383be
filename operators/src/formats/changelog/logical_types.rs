//! The decimals, dates and times that Debezium encodes as bytes and counts.
//!
//! Only the schema tells them from ordinary text and numbers, so without one nothing is guessed.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::error::ChangelogError;
use super::json::{Object, is_number, quoted, unquoted};

/// Decimals have at most this many digits on either side of the point, as PostgreSQL's declared ones do.
const MAX_DIGITS: usize = 1000;

const SECOND: i128 = 1_000_000_000;
const MILLISECOND: i128 = 1_000_000;
const MICROSECOND: i128 = 1_000;

/// A Kafka Connect schema, as far as it explains values. A column's `default` is left out on purpose:
/// a NULL stays NULL.
#[derive(Debug, Deserialize)]
pub(super) struct Schema {
    field: Option<String>,
    name: Option<String>,
    parameters: Option<Parameters>,
    fields: Option<Vec<Schema>>,
}

#[derive(Debug, Deserialize)]
struct Parameters {
    scale: Option<String>,
}

impl Schema {
    pub(super) fn field(&self, name: &str) -> Option<&Self> {
        self.fields.iter().flatten().find(|schema| schema.field.as_deref() == Some(name))
    }

    fn encoding(&self) -> Option<Encoding> {
        let name = self.name.as_deref()?;
        let scale = || self.parameters.as_ref()?.scale.as_ref()?.parse().ok();
        let connect = name.strip_prefix("org.apache.kafka.connect.data.");
        Some(match connect.or_else(|| name.strip_prefix("io.debezium.time.")).unwrap_or(name) {
            "Decimal" => Encoding::Decimal { scale: scale() },
            "io.debezium.data.VariableScaleDecimal" => Encoding::ScaledDecimal,
            "Date" => Encoding::Date,
            "Time" => Encoding::Time { unit: MILLISECOND },
            "MicroTime" => Encoding::Time { unit: MICROSECOND },
            "NanoTime" => Encoding::Time { unit: 1 },
            "Timestamp" => Encoding::DateTime { unit: MILLISECOND },
            "MicroTimestamp" => Encoding::DateTime { unit: MICROSECOND },
            "NanoTimestamp" => Encoding::DateTime { unit: 1 },
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
enum Encoding {
    /// The unscaled integer's bytes in base64.
    Decimal { scale: Option<i32> },
    /// An object of such bytes and their scale.
    ScaledDecimal,
    /// Days since 1970.
    Date,
    /// Units of this many nanoseconds since midnight.
    Time { unit: i128 },
    /// Such units since 1970 on a wall clock, in no time zone.
    DateTime { unit: i128 },
}

/// Rewrites the encoded values of `row` as plain numbers and SQL text.
pub(super) fn decode_row<'a>(
    mut row: Object<'a>,
    schema: Option<&Schema>,
    decimals: &[(String, i32)],
) -> Result<Object<'a>, ChangelogError> {
    for (name, value) in row.members.iter_mut().filter(|(_, value)| value != "null") {
        let encoding = match schema.and_then(|schema| schema.field(name)) {
            Some(column) => column.encoding(),
            None => decimals
                .iter()
                .find(|(column, _)| column == name)
                .map(|&(_, scale)| Encoding::Decimal { scale: Some(scale) }),
        };
        let (decoded, kind) = match encoding {
            None => continue,
            // With `decimal.format=NUMERIC` the schema is the same, and the value a plain number.
            Some(Encoding::Decimal { .. }) if !value.starts_with('"') => continue,
            Some(Encoding::Decimal { scale: None }) => {
                return Err(ChangelogError::UnknownScale(name.to_string()));
            }
            Some(Encoding::Decimal { scale: Some(scale) }) => {
                (decimal(value, scale).or_else(|| decimal_text(value)), "base64 decimal")
            }
            Some(Encoding::ScaledDecimal) => (scaled_decimal(value), "decimal"),
            Some(Encoding::Date) => (date(value), "date"),
            Some(Encoding::Time { unit }) => (time(value, unit), "time"),
            Some(Encoding::DateTime { unit }) => (date_time(value, unit), "timestamp"),
        };
        *value = Cow::Owned(decoded.ok_or_else(|| ChangelogError::Value { column: name.to_string(), kind })?);
    }
    Ok(row)
}

/// A decimal as `decimal.handling.mode=string` writes it. Its point or minus sign is not base64.
fn decimal_text(json: &str) -> Option<String> {
    unquoted(json).filter(|text| is_number(text)).map(Cow::into_owned)
}

fn scaled_decimal(json: &str) -> Option<String> {
    let parts: Object = serde_json::from_str(json).ok()?;
    let value = parts.get("value")?;
    if value.starts_with('"') {
        decimal(value, parts.get("scale")?.parse().ok()?)
    } else {
        Some(value.to_string())
    }
}

/// The number whose unscaled value is the big-endian two's complement integer in the base64 string `json`.
fn decimal(json: &str, scale: i32) -> Option<String> {
    let mut bytes = STANDARD.decode(unquoted(json)?.as_bytes()).ok()?;
    let places = scale.unsigned_abs() as usize;
    if bytes.len() > MAX_DIGITS || places > MAX_DIGITS {
        return None;
    }
    let negative = *bytes.first()? >= 0x80;
    if negative {
        let mut carry = true;
        for byte in bytes.iter_mut().rev() {
            (*byte, carry) = (!*byte).overflowing_add(carry.into());
        }
    }

    // The text is built from its end, by long division of the bytes.
    let mut reversed = Vec::new();
    while bytes.iter().any(|&byte| byte != 0) {
        let mut remainder = 0;
        for byte in &mut bytes {
            let dividend = remainder << 8 | u16::from(*byte);
            (*byte, remainder) = ((dividend / 10) as u8, dividend % 10);
        }
        reversed.push(char::from(b'0' + remainder as u8));
    }
    if scale > 0 {
        reversed.resize(reversed.len().max(places + 1), '0');
        reversed.insert(places, '.');
    } else if reversed.is_empty() {
        reversed.push('0');
    } else {
        reversed.splice(..0, std::iter::repeat_n('0', places));
    }
    reversed.extend(negative.then_some('-'));
    Some(reversed.iter().rev().collect())
}

fn nanoseconds(json: &str, unit: i128) -> Option<i128> {
    Some(i128::from(json.parse::<i64>().ok()?) * unit)
}

fn wall_clock(nanoseconds: i128) -> Option<DateTime> {
    let epoch = TimeZone::UTC.to_datetime(Timestamp::UNIX_EPOCH);
    let seconds = i64::try_from(nanoseconds.div_euclid(SECOND)).ok()?;
    // Civil arithmetic reaches the customary "for ever", 9999-12-31, which an instant does not.
    epoch.checked_add(jiff::SignedDuration::from_secs(seconds)).ok()
}

fn date(json: &str) -> Option<String> {
    Some(quoted(&wall_clock(nanoseconds(json, 86_400 * SECOND)?)?.date().to_string()))
}

fn date_time(json: &str, unit: i128) -> Option<String> {
    let nanoseconds = nanoseconds(json, unit)?;
    let whole = wall_clock(nanoseconds)?.strftime("%Y-%m-%d %H:%M:%S");
    Some(format!("\"{whole}{}\"", fraction(nanoseconds.rem_euclid(SECOND))))
}

/// MySQL's TIME is a span, which may be negative or longer than a day.
fn time(json: &str, unit: i128) -> Option<String> {
    let nanoseconds = nanoseconds(json, unit)?;
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let (seconds, fraction) = (nanoseconds.abs() / SECOND, fraction(nanoseconds.abs() % SECOND));
    Some(format!("\"{sign}{:02}:{:02}:{:02}{fraction}\"", seconds / 3600, seconds / 60 % 60, seconds % 60))
}

/// A second's fraction with its point and without trailing zeros, or nothing.
fn fraction(nanoseconds: i128) -> String {
    format!(".{nanoseconds:09}").trim_end_matches('0').trim_end_matches('.').to_owned()
}
