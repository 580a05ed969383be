//! Numbers and dates that are written by some country's custom, and so are not read unless an option says how.

use crate::expr::Type;

/// The type that `text` seems to be in such a spelling.
pub(crate) fn local_type(text: &str) -> Option<Type> {
    if is_number_with_comma(text) {
        Some(Type::Number)
    } else {
        pattern_with_year_last(text).map(|_| Type::Date)
    }
}

/// Whether `text` is like `1.234,50` or `1,234.50`.
pub(crate) fn is_number_with_comma(text: &str) -> bool {
    let digits = text.trim_ascii().trim_start_matches(['+', '-']);
    let is_group = |group: &str| !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit());
    digits.contains(',') && digits.split([',', '.']).all(is_group)
}

/// For text that starts like `01/02/2024`, a pattern of its shape. The day comes first unless it cannot.
pub(crate) fn pattern_with_year_last(text: &str) -> Option<String> {
    let (date, time) = text.trim_ascii().split_once(' ').unwrap_or((text.trim_ascii(), ""));
    let gap = date.chars().find(|char| "/.-".contains(*char))?;
    let mut parts = date.split(gap).map(|part| Some((part.parse::<u16>().ok()?, part.len())));
    let [(_, 1..=2), (second, 1..=2), (_, year @ (2 | 4))] = [parts.next()??, parts.next()??, parts.next()??]
    else {
        return None;
    };
    if parts.next().is_some() {
        return None;
    }
    let [first, second] = if second > 12 { ["MM", "dd"] } else { ["dd", "MM"] };
    let (hours, half) = if time.ends_with(['M', 'm']) { ("hh", " a") } else { ("HH", "") };
    let time = match time.matches(':').count() {
        0 => String::new(),
        1 => format!(" {hours}:mm{half}"),
        _ => format!(" {hours}:mm:ss{half}"),
    };
    Some(format!("{first}{gap}{second}{gap}{}{time}", "y".repeat(year)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fields::TimeReader;

    #[test]
    fn a_suggested_pattern_reads_its_text() {
        for text in ["13.01.2026 09:01:01", "1/31/26 9:05 PM", "01-02-2024", "01/02/2024 10:00"] {
            let reader = TimeReader::new(pattern_with_year_last(text).as_deref(), None).unwrap();
            assert!(reader.read(&flott_operators::formats::Field::Cell(text.into())).is_ok(), "{text}");
        }
    }

    #[test]
    fn other_text_has_no_local_type() {
        for text in ["2024-01-02", "10.0.0.12", "10.0.10.12", "1.2.3", "12.5", "a,b", ",", ""] {
            assert_eq!(local_type(text), None, "{text}");
        }
    }
}
