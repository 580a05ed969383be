//! Exact decimal numbers.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use rust_decimal::{Decimal, RoundingStrategy};

use super::digits::{POWERS_OF_TEN, count_digits, parse_word};

/// A decimal of 28 digits. Numbers are equal by value, whatever their trailing zeros.
///
/// Nearly every number in an event fits 64 bits, and those are parsed, compared, added and multiplied as
/// plain integers. Operations give `None` on overflow.
#[derive(Clone, Copy)]
pub(crate) struct Number {
    // A `Repr` packed into two words, which travel in registers. Copying the enum through memory took longer
    // than the parsing did.
    /// A small mantissa, or the lowest 64 bits of a large one.
    low: i64,
    /// The scale in the lowest byte, then for a large number the flag [`LARGE`] and the rest of the mantissa.
    high: i64,
}

enum Repr {
    /// `mantissa / 10^scale`, with a scale of at most [`SMALL_DIGITS`].
    Small { mantissa: i64, scale: u8 },
    /// The same, for any other value that a [`Decimal`] can hold.
    Large { mantissa: i128, scale: u8 },
}

const LARGE: i64 = 1 << 8;
const SMALL_DIGITS: u8 = 18;
const MAX_DIGITS: i64 = 28;
/// How many leading digits [`Number::rank`] tells apart.
const RANK_DIGITS: u32 = 16;

impl Number {
    const fn small(mantissa: i64, scale: u8) -> Self {
        Self { low: mantissa, high: scale as i64 }
    }

    fn large(decimal: Decimal) -> Self {
        let upper = (decimal.mantissa() >> 64) as i64;
        Self { low: decimal.mantissa() as i64, high: upper << 16 | LARGE | i64::from(decimal.scale()) }
    }

    #[inline]
    fn repr(self) -> Repr {
        let scale = self.high as u8;
        if self.high & LARGE == 0 {
            return Repr::Small { mantissa: self.low, scale };
        }
        Repr::Large { mantissa: i128::from(self.high >> 16) << 64 | i128::from(self.low as u64), scale }
    }

    /// Reads `12`, `-0.50`, `.5` or `1e3`, with any spaces around it. A longer fraction than fits is rounded.
    #[inline(always)]
    pub(crate) fn parse(text: &str) -> Option<Self> {
        match parse_word(text.as_bytes()) {
            Some((mantissa, scale)) => Some(Self::small(mantissa, scale)),
            None => Self::parse_longer(text),
        }
    }

    #[inline(never)]
    fn parse_longer(text: &str) -> Option<Self> {
        Self::parse_short(text.as_bytes()).or_else(|| Self::parse_any(text))
    }

    #[inline]
    fn parse_short(text: &[u8]) -> Option<Self> {
        let (sign, digits) = match text {
            [b'-', rest @ ..] => (-1, rest),
            _ => (1, text),
        };
        if digits.len() > usize::from(SMALL_DIGITS) || matches!(digits, [] | [b'.']) {
            return None;
        }
        let (mut mantissa, mut scale) = (0, None);
        for (i, byte) in digits.iter().enumerate() {
            match byte {
                b'0'..=b'9' => mantissa = mantissa * 10 + i64::from(byte - b'0'),
                b'.' if scale.is_none() => scale = Some((digits.len() - i - 1) as u8),
                _ => return None,
            }
        }
        Some(Self::small(sign * mantissa, scale.unwrap_or(0)))
    }

    fn parse_any(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if !unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
            return None;
        }
        let (significand, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((significand, exponent)) => (significand, exponent.parse::<i32>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = significand.split_once('.').unwrap_or((significand, ""));
        let digits = whole.bytes().chain(fraction.bytes());
        if matches!(significand, "" | ".") || !digits.clone().all(|byte| byte.is_ascii_digit()) {
            return None;
        }

        let significant = digits.skip_while(|&byte| byte == b'0');
        let written_scale = fraction.len() as i64 - i64::from(exponent);
        let whole_digits = match significant.clone().count() as i64 {
            0 => 0,
            count => count - written_scale,
        };
        if whole_digits > MAX_DIGITS + 1 {
            return None;
        }
        let scale = written_scale.min(MAX_DIGITS - whole_digits).clamp(0, MAX_DIGITS);
        let mut mantissa = 0;
        if let Ok(kept) = usize::try_from(whole_digits + scale) {
            // One digit more than is kept decides the rounding.
            let padded = significant.chain(std::iter::repeat(b'0')).take(kept + 1);
            mantissa = (padded.fold(0, |sum, byte| sum * 10 + i128::from(byte - b'0')) + 5) / 10;
        }
        let signed = if text.starts_with('-') { -mantissa } else { mantissa };
        Decimal::try_from_i128_with_scale(signed, scale as u32).ok().map(Self::from)
    }

    /// The shortest decimal that reads back as `float`.
    pub(crate) fn from_f64(float: f64) -> Option<Self> {
        Self::parse_any(&format!("{float:e}"))
    }

    #[inline]
    pub(crate) fn to_f64(self) -> f64 {
        match self.repr() {
            Repr::Small { mantissa, scale } => mantissa as f64 / POWERS_OF_TEN[usize::from(scale)] as f64,
            Repr::Large { mantissa, scale } => large_to_f64(mantissa, scale),
        }
    }

    /// The whole part, if it fits.
    pub(crate) fn to_i64(self) -> Option<i64> {
        match self.repr() {
            Repr::Small { mantissa, scale: 0 } => Some(mantissa),
            Repr::Small { mantissa, scale } => Some(mantissa / POWERS_OF_TEN[usize::from(scale)]),
            Repr::Large { mantissa, scale } => (mantissa / 10i128.pow(scale.into())).try_into().ok(),
        }
    }

    /// The inverse of [`Number::parts`].
    #[inline]
    pub(crate) fn from_parts(mantissa: i128, scale: u32) -> Option<Self> {
        match i64::try_from(mantissa) {
            Ok(mantissa) if scale <= SMALL_DIGITS.into() => Some(Self::small(mantissa, scale as u8)),
            _ => Decimal::try_from_i128_with_scale(mantissa, scale).ok().map(Self::large),
        }
    }

    fn decimal(self) -> Decimal {
        match self.repr() {
            Repr::Small { mantissa, scale } => Decimal::new(mantissa, scale.into()),
            Repr::Large { mantissa, scale } => Decimal::from_i128_with_scale(mantissa, scale.into()),
        }
    }

    /// The mantissa and the scale.
    #[inline]
    pub(crate) fn parts(self) -> (i128, u32) {
        match self.repr() {
            Repr::Small { mantissa, scale } => (mantissa.into(), scale.into()),
            Repr::Large { mantissa, scale } => (mantissa, scale.into()),
        }
    }

    /// How many digits follow the point.
    #[inline]
    pub(crate) fn scale(self) -> u32 {
        self.parts().1
    }

    /// Both mantissas at one scale, if they are small there.
    #[inline]
    fn aligned(self, other: Self) -> Option<(i64, i64, u8)> {
        let (Repr::Small { mantissa: left, scale: left_scale }, Repr::Small { mantissa: right, scale }) =
            (self.repr(), other.repr())
        else {
            return None;
        };
        let common = left_scale.max(scale);
        let left = left.checked_mul(POWERS_OF_TEN[usize::from(common - left_scale)])?;
        Some((left, right.checked_mul(POWERS_OF_TEN[usize::from(common - scale)])?, common))
    }

    #[inline]
    pub(crate) fn checked_add(self, other: Self) -> Option<Self> {
        self.aligned(other)
            .and_then(|(left, right, scale)| Some(Self::small(left.checked_add(right)?, scale)))
            .or_else(|| self.decimal().checked_add(other.decimal()).map(Self::from))
    }

    pub(crate) fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(-other)
    }

    #[inline]
    pub(crate) fn checked_mul(self, other: Self) -> Option<Self> {
        if let (Repr::Small { mantissa: left, scale: left_scale }, Repr::Small { mantissa: right, scale }) =
            (self.repr(), other.repr())
            && left_scale + scale <= SMALL_DIGITS
            && let Some(product) = left.checked_mul(right)
        {
            return Some(Self::small(product, left_scale + scale));
        }
        self.decimal().checked_mul(other.decimal()).map(Self::from)
    }

    pub(crate) fn checked_div(self, other: Self) -> Option<Self> {
        self.decimal().checked_div(other.decimal()).map(|quotient| quotient.normalize().into())
    }

    /// The remainder, which has the sign of `self`.
    pub(crate) fn checked_rem(self, other: Self) -> Option<Self> {
        self.aligned(other)
            .and_then(|(left, right, scale)| Some(Self::small(left.checked_rem(right)?, scale)))
            .or_else(|| self.decimal().checked_rem(other.decimal()).map(Self::from))
    }

    pub(crate) fn abs(self) -> Self {
        self.max(-self)
    }

    pub(crate) fn floor(self) -> Self {
        if self.scale() == 0 { self } else { self.decimal().floor().into() }
    }

    pub(crate) fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// Rounds to `places` after the point (before it, if negative), halves away from zero.
    pub(crate) fn round(self, places: i64) -> Option<Self> {
        self.round_by(places, RoundingStrategy::MidpointAwayFromZero)
    }

    /// Drops the digits past `places`.
    pub(crate) fn truncate(self, places: i64) -> Option<Self> {
        self.round_by(places, RoundingStrategy::ToZero)
    }

    fn round_by(self, places: i64, strategy: RoundingStrategy) -> Option<Self> {
        if places >= 0 {
            return Some(
                self.decimal().round_dp_with_strategy(places.min(MAX_DIGITS) as u32, strategy).into(),
            );
        }
        if places < -MAX_DIGITS {
            return Some(0.into());
        }
        let unit = Decimal::from_i128_with_scale(10i128.pow(-places as u32), 0);
        let units = self.decimal().trunc().checked_div(unit)?.round_dp_with_strategy(0, strategy);
        units.checked_mul(unit).map(Self::from)
    }

    /// The value as a `DECIMAL(precision, scale)`: rounded or padded to the scale, if its whole part fits.
    pub(crate) fn with_precision(self, precision: u32, scale: u32) -> Option<Self> {
        let mut decimal = self.round(scale.into())?.decimal();
        let whole = decimal.trunc().mantissa().unsigned_abs();
        decimal.rescale(scale.min(MAX_DIGITS as u32));
        whole.checked_ilog10().is_none_or(|log| log + scale < precision).then(|| decimal.into())
    }

    /// The same value without trailing zeros in its fraction.
    pub(crate) fn normalize(self) -> Self {
        let Repr::Small { mut mantissa, mut scale } = self.repr() else {
            return self.decimal().normalize().into();
        };
        while scale > 0 && mantissa % 10 == 0 {
            (mantissa, scale) = (mantissa / 10, scale - 1);
        }
        Self::small(mantissa, scale)
    }

    /// An integer that sorts as the number does.
    ///
    /// A number of up to 16 significant digits has an even rank of its own. All the longer numbers between
    /// two of those share the odd rank between theirs.
    #[inline(always)]
    pub(crate) fn rank(self) -> i64 {
        match self.repr() {
            Repr::Small { mantissa: 0, .. } => 0,
            Repr::Small { mantissa, scale } if mantissa.unsigned_abs() < 10u64.pow(RANK_DIGITS) => {
                let digits = count_digits(mantissa.abs());
                let leading = mantissa.abs() * POWERS_OF_TEN[(RANK_DIGITS - digits) as usize];
                mantissa.signum() * Self::unsigned_rank(digits, scale.into(), leading)
            }
            _ => self.long_rank(),
        }
    }

    #[inline(never)]
    fn long_rank(self) -> i64 {
        let (mantissa, scale) = self.parts();
        let Some(log) = mantissa.unsigned_abs().checked_ilog10() else { return 0 };
        let padded = mantissa.abs() * 10i128.pow(RANK_DIGITS.saturating_sub(log + 1));
        let excess = 10i128.pow((log + 1).saturating_sub(RANK_DIGITS));
        let rank = Self::unsigned_rank(log + 1, scale, (padded / excess) as i64);
        mantissa.signum() as i64 * (rank + i64::from(padded % excess != 0))
    }

    /// Lays out the position of the point above the leading digits, as a floating-point number does.
    fn unsigned_rank(digits: u32, scale: u32, leading: i64) -> i64 {
        (i64::from(digits) - i64::from(scale) + MAX_DIGITS) << 56 | leading << 1
    }
}

/// Kept apart, or the compiler would do its slow conversion for small numbers too.
#[inline(never)]
fn large_to_f64(mantissa: i128, scale: u8) -> f64 {
    mantissa as f64 / 10f64.powi(scale.into())
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self::small(integer, 0)
    }
}

impl From<Decimal> for Number {
    fn from(decimal: Decimal) -> Self {
        match i64::try_from(decimal.mantissa()) {
            Ok(mantissa) if decimal.scale() <= SMALL_DIGITS.into() => {
                Self::small(mantissa, decimal.scale() as u8)
            }
            _ => Self::large(decimal),
        }
    }
}

impl std::ops::Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        match self.repr() {
            Repr::Small { mantissa, scale } if mantissa != i64::MIN => Self::small(-mantissa, scale),
            _ => (-self.decimal()).into(),
        }
    }
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match self.aligned(*other) {
            Some((left, right, _)) => left.cmp(&right),
            None => self.decimal().cmp(&other.decimal()),
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.normalize().parts().hash(state);
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.repr() {
            Repr::Small { mantissa, scale: 0 } => fmt::Display::fmt(&mantissa, f),
            _ => fmt::Display::fmt(&self.decimal(), f),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn text_is_read_exactly_or_not_at_all() {
        for (text, expected) in [
            ("-0.50", "-0.50"),
            (" +7 ", "7"),
            (".5", "0.5"),
            ("5.", "5"),
            ("1.5E3", "1500"),
            ("25e-3", "0.025"),
            ("0e999999", "0"),
            ("18446744073709551615", "18446744073709551615"),
            ("-9999999999999999999999999999", "-9999999999999999999999999999"),
            ("0.12345678901234567890123456785", "0.1234567890123456789012345679"),
            ("1e-400", "0.0000000000000000000000000000"),
        ] {
            assert_eq!(Number::parse(text).unwrap().to_string(), expected, "{text}");
        }
        for text in ["", "-", ".", "1.2.3", "1_000", "1,5", "e5", ".e5", "1e", "0x10", "NaN", "--1", "1e30"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }

    fn decimals() -> impl Strategy<Value = Decimal> {
        let near_a_boundary = (0..28u32, -2..3i128).prop_map(|(power, step)| 10i128.pow(power) + step);
        let mantissa = prop_oneof![-200..200i128, any::<i64>().prop_map(i128::from), near_a_boundary];
        (mantissa, prop_oneof![0..3u32, 0..29u32], any::<bool>()).prop_map(|(mantissa, scale, negative)| {
            Decimal::from_i128_with_scale(if negative { -mantissa } else { mantissa }, scale)
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_fast_paths_agree_with_plain_decimals(a in decimals(), b in decimals()) {
            let (x, y) = (Number::from(a), Number::from(b));
            prop_assert_eq!(Number::parse(&a.to_string()), Some(x));
            prop_assert_eq!(x.cmp(&y), a.cmp(&b));
            prop_assert_eq!(x.checked_add(y).map(Number::decimal), a.checked_add(b));
            prop_assert_eq!(x.checked_sub(y).map(Number::decimal), a.checked_sub(b));
            prop_assert_eq!(x.checked_mul(y).map(Number::decimal), a.checked_mul(b));
            prop_assert_eq!(x.checked_rem(y).map(Number::decimal), a.checked_rem(b));
        }

        #[test]
        fn ranks_sort_as_numbers_do(a in decimals(), b in decimals()) {
            let (x, y) = (Number::from(a).rank(), Number::from(b).rank());
            prop_assert_eq!(x, Number::from(a).normalize().rank());
            prop_assert!(x.cmp(&y) == a.cmp(&b) || (x == y && x % 2 != 0));
        }
    }
}
