//! Event times.

use std::ops::Range;
use std::sync::{Arc, Once};

use flott_operators::formats::Field;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

use super::calendar::{self, CalendarError, MILLISECOND, SECOND, WrittenTime};
use super::spelling::pattern_with_year_last;
use crate::expr::{Number, Value};

/// The numbers that spreadsheets give the days from 2000 to 2049.
const EXCEL_DAYS: Range<i64> = 36_526..54_789;

/// Numbers that are in early 1970 or after 2600 as milliseconds, and so more likely in these formats.
const LOOKALIKES: [(Range<i64>, &str); 4] = [
    (EXCEL_DAYS, "excel"),
    (20_000_101..20_500_101, "yyyyMMdd"),
    (946_684_800..2_524_608_000, "epoch-seconds"),
    (20_000_101_000_000..20_500_101_000_000, "yyyyMMddHHmmss"),
];

/// The format that a count of milliseconds is more likely in, if there is one.
pub(crate) fn lookalike(millis: i64) -> Option<&'static str> {
    LOOKALIKES.iter().find(|(range, _)| range.contains(&millis)).map(|(_, format)| *format)
}

/// Reads a field as a time, as `--time-format` and `--time-zone` say.
#[derive(Clone, Debug, Default)]
pub(crate) struct TimeReader {
    format: Format,
    /// The zone of text without an offset, if it is not UTC.
    zone: Option<TimeZone>,
    lookalike_warning: Option<Arc<Once>>,
    is_for_table: bool,
}

#[derive(Clone, Debug, Default)]
enum Format {
    /// Epoch milliseconds, or ISO 8601 or SQL text.
    #[default]
    Usual,
    /// As usual, but a number counts units of this many nanoseconds.
    Epoch(i64),
    /// As usual, but a number counts days as spreadsheets do.
    Excel,
    Pattern {
        given: String,
        strftime: String,
    },
}

/// A field that holds no time.
#[derive(Debug, thiserror::Error)]
pub(crate) enum TimeError {
    #[error("the time is missing")]
    Missing,
    #[error("{0} has its year last, so the order of day and month must be stated, as in --time-format '{1}'")]
    YearLast(Value<'static>, String),
    #[error(
        "{0} is not a time in epoch milliseconds, ISO 8601 or SQL's form; describe it with --time-format"
    )]
    Unreadable(Value<'static>),
    #[error("{0} is not a time in the --time-format {1:?}")]
    Mismatch(Value<'static>, String),
    #[error(
        "{0} is outside the years 0 to 9999; give its unit with --time-format epoch-micros or epoch-nanos"
    )]
    OutOfRange(Value<'static>),
    #[error(
        "{0} looks like a spreadsheet's count of days; say so with --time-format excel, or else epoch-millis"
    )]
    DayNumber(Value<'static>),
}

impl TimeReader {
    /// `format` is `epoch-seconds`, `epoch-millis`, `epoch-micros`, `epoch-nanos`, `excel`, a strftime pattern or a
    /// Java pattern.
    pub(crate) fn new(format: Option<&str>, zone: Option<&str>) -> Result<Self, CalendarError> {
        let lookalike_warning = format.is_none().then(|| Arc::new(Once::new()));
        let format = match format {
            None | Some("epoch-millis") => Format::Usual,
            Some("epoch-seconds") => Format::Epoch(SECOND * 1000),
            Some("epoch-micros") => Format::Epoch(1000),
            Some("epoch-nanos") => Format::Epoch(1),
            Some("excel") => Format::Excel,
            Some(given) => {
                let strftime =
                    if given.contains('%') { given.to_owned() } else { calendar::from_java_pattern(given)? };
                check_pattern(&strftime)
                    .map_err(|cause| CalendarError::Incomplete(given.to_owned(), cause))?;
                Format::Pattern { given: given.to_owned(), strftime }
            }
        };
        let zone = zone.filter(|&zone| zone != "UTC").map(calendar::zone).transpose()?;
        Ok(Self { format, zone, lookalike_warning, is_for_table: false })
    }

    /// Makes a warning name the table's option, and not the events'.
    pub(crate) fn for_table(self) -> Self {
        Self { is_for_table: true, ..self }
    }

    /// The time in epoch milliseconds. Anything finer is dropped.
    #[inline]
    pub(crate) fn read(&self, field: &Field<'_>) -> Result<i64, TimeError> {
        let value = || Value::from(field.clone()).into_owned();
        let text: &str = match field {
            Field::Null => return Err(TimeError::Missing),
            Field::Number(text) => text,
            Field::Text(text) | Field::Cell(text) => text,
            Field::Bool(_) | Field::Json(_) => return Err(TimeError::Unreadable(value())),
        };
        let written = match &self.format {
            Format::Pattern { given, strftime } => calendar::parse_with(strftime, text)
                .ok_or_else(|| TimeError::Mismatch(value(), given.clone()))?,
            Format::Excel if let Some(days) = Number::parse(text) => {
                excel_time(days).ok_or_else(|| TimeError::OutOfRange(value()))?
            }
            _ if let Some(count) = Number::parse(text) => {
                let millis = self.epoch_millis(count).ok_or_else(|| TimeError::OutOfRange(value()))?;
                if !(LOOKALIKES[2].0.end..LOOKALIKES[3].0.start).contains(&millis) {
                    self.doubt(millis, count, value)?;
                }
                return Ok(millis);
            }
            _ => calendar::parse(text).ok_or_else(|| match pattern_with_year_last(text) {
                Some(pattern) => TimeError::YearLast(value(), pattern),
                None => TimeError::Unreadable(value()),
            })?,
        };
        let micros = match &self.zone {
            Some(zone) => written.in_zone(zone),
            None => written.in_utc(),
        };
        micros.map(|micros| micros.div_euclid(MILLISECOND)).ok_or_else(|| TimeError::OutOfRange(value()))
    }

    /// Questions a number whose unit was not stated, and that gives an unlikely time.
    #[cold]
    fn doubt(&self, millis: i64, count: Number, value: impl Fn() -> Value<'static>) -> Result<(), TimeError> {
        let Some(warning) = &self.lookalike_warning else { return Ok(()) };
        if EXCEL_DAYS.contains(&millis) && count != count.floor() {
            return Err(TimeError::DayNumber(value()));
        }
        if let Some(format) = lookalike(millis) {
            let (whose, option) = if self.is_for_table {
                ("the table's", "--table-time-format")
            } else {
                ("the", "--time-format")
            };
            let year = calendar::civil(millis * MILLISECOND).map_or(0, |time| time.year());
            warning.call_once(|| {
                tracing::warn!(
                    "{whose} time {millis} is read as epoch milliseconds, which is in {year}; give {option} {format} \
                     if that is what it is, or else epoch-millis"
                );
            });
        }
        Ok(())
    }

    fn epoch_millis(&self, count: Number) -> Option<i64> {
        let millis = match self.format {
            Format::Epoch(nanos) => count.checked_mul(nanos.into())?.checked_div(1_000_000.into())?,
            _ => count,
        };
        millis.floor().to_i64().filter(|millis| calendar::RANGE.contains(&millis.saturating_mul(MILLISECOND)))
    }
}

/// The time of day is the fraction, and 1970 starts on day 25,569.
fn excel_time(days: Number) -> Option<WrittenTime> {
    let millis = days.checked_sub(25_569.into())?.checked_mul(86_400_000.into())?.round(0)?.to_i64()?;
    calendar::civil(millis.checked_mul(MILLISECOND)?).map(WrittenTime::local)
}

/// Writes a time by the pattern and reads it back, which shows up a pattern that loses the date or the hour.
fn check_pattern(strftime: &str) -> Result<(), String> {
    let sample = jiff::civil::date(2024, 11, 23).at(15, 0, 0, 0);
    let zoned = TimeZone::UTC.to_zoned_datetime(sample).map_err(|error| error.to_string())?;
    let text = strtime::format(strftime, &zoned).map_err(|error| error.to_string())?;
    let read = calendar::parse_with(strftime, &text).and_then(calendar::WrittenTime::in_utc);
    if [sample, sample.start_of_day()].map(|time| Some(calendar::micros(time))).contains(&read) {
        return Ok(());
    }
    Err("it needs a year, a month (MM; mm is minutes) and a day, and any hour as HH or as hh with a".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2024-03-01 09:05:00 UTC.
    const TIME: i64 = 1_709_283_900_000;
    const MIDNIGHT: i64 = 1_709_251_200_000;

    fn read(format: Option<&str>, zone: Option<&str>, text: &str) -> Result<i64, String> {
        let reader = TimeReader::new(format, zone).map_err(|error| error.to_string())?;
        reader.read(&Field::Cell(text.into())).map_err(|error| error.to_string())
    }

    #[test]
    fn the_usual_forms_need_no_option() {
        for (text, expected) in [
            ("1709283900000", TIME),
            ("1709283900000.9", TIME),
            ("-5", -5),
            ("2024-03-01 09:05:00", TIME),
            ("2024-03-01T09:05", TIME),
            ("2024-03-01T09:05:00.123456Z", TIME + 123),
            ("2024-03-01T11:05:00+02:00", TIME),
            ("2024-03-01 11:05:00+02", TIME),
            ("2024-03-01 04:05:00 -0500", TIME),
            (" 2024-03-01 09:05:00 UTC ", TIME),
            ("2024/3/1 9:05", TIME),
            ("2024-03-01", MIDNIGHT),
            ("1969-12-31 23:59:59.9995", -1),
            ("9999-12-31 23:59:59", 253_402_300_799_000),
        ] {
            assert_eq!(read(None, None, text), Ok(expected), "{text}");
        }
        assert_eq!(TimeReader::default().read(&Field::Number("1.7092839e12")).unwrap(), TIME);
    }

    #[test]
    fn a_format_covers_the_rest() {
        for (format, text, expected) in [
            ("epoch-seconds", "1709283900.25", TIME + 250),
            ("epoch-micros", "1709283900000999", TIME),
            ("epoch-nanos", "1709283900001000000", TIME + 1),
            ("epoch-millis", "45352.5", 45_352),
            ("excel", "45352.3784722222", TIME),
            ("dd/MM/yyyy HH:mm", "01/03/2024 09:05", TIME),
            ("M/d/yy h:mm a", "3/1/24 9:05 AM", TIME),
            ("yyyyMMddHHmmssSSS", "20240301090500007", TIME + 7),
            ("yyyyMMdd", "20240301", MIDNIGHT),
            ("dd MMM yyyy'T'HH:mm:ssXXX", "01 Mar 2024T10:05:00+01:00", TIME),
            ("yyyy-MM-dd'T'HH:mm:ssXXX", "2024-03-01T09:05:00Z", TIME),
            ("%d.%m.%Y %H:%M", "01.03.2024 09:05", TIME),
            ("%s", "1709283900", TIME),
        ] {
            assert_eq!(read(Some(format), None, text), Ok(expected), "{format}");
        }
    }

    #[test]
    fn a_zone_applies_only_to_text_without_an_offset() {
        for (zone, text) in [
            ("Asia/Shanghai", "2024-03-01 17:05:00"),
            ("+08:00", "2024-03-01 17:05:00"),
            ("GMT-05:00", "2024-03-01 04:05:00"),
            ("Asia/Shanghai", "2024-03-01T09:05:00Z"),
            ("Asia/Shanghai", "1709283900000"),
        ] {
            assert_eq!(read(None, Some(zone), text), Ok(TIME), "{zone} {text}");
        }
        assert_eq!(
            read(None, Some("Europe/Berlin"), "2024-10-27 02:30:00"),
            read(None, None, "2024-10-27 00:30:00")
        );
    }

    #[test]
    fn what_cannot_be_read_names_the_cure() {
        for (format, zone, text, expected) in [
            (None, None, "01/02/2024 10:00", "must be stated, as in --time-format 'dd/MM/yyyy HH:mm'"),
            (None, None, "45352.3784722222", "--time-format excel"),
            (None, None, "yesterday", "'yesterday' is not a time"),
            (None, None, "2024-02-30", "is not a time"),
            (None, None, "2024-03-01 09:05 PM", "is not a time"),
            (None, None, "1709283900000000", "epoch-micros"),
            (Some("dd/MM/yyyy"), None, "01/02/24", "is not a time in the --time-format \"dd/MM/yyyy\""),
            (Some("dd/mm/yyyy"), None, "", "mm is minutes"),
            (Some("dd/MM/yyyy hh:mm"), None, "", "any hour as HH"),
            (Some("yyyy-MM-ddTHH"), None, "", "unknown letter T"),
            (None, Some("Mars/Olympus"), "", "is not a time zone"),
        ] {
            let message = read(format, zone, text).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
        assert!(matches!(TimeReader::default().read(&Field::Null), Err(TimeError::Missing)));
    }
}
