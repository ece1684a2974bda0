//! JSON values as they stand in the text, read only when they are needed.

use std::borrow::Cow;

use jiter::{Jiter, JiterError, Peek};

use crate::model::Value;
use crate::read::import::LATEST_NS;

/// One whole, valid value. Empty where a field is absent.
#[derive(Clone, Copy, Default)]
pub(in crate::read) struct Raw<'a>(pub(in crate::read) &'a [u8]);

impl<'a> Raw<'a> {
    /// Strings are not decoded here, so a byte that is not UTF-8 does not stop the parser.
    #[inline(always)]
    pub(in crate::read) fn next(parser: &mut Jiter<'a>) -> Result<Self, JiterError> {
        let peek = parser.peek()?;
        let start = parser.current_index();
        match peek {
            Peek::String => _ = parser.known_bytes()?,
            _ if peek.is_num() => _ = parser.known_number_bytes(peek)?,
            _ => parser.known_skip(peek)?,
        }
        Ok(Self(parser.slice_to_current(start)))
    }

    #[inline]
    pub(in crate::read) fn is_absent(self) -> bool {
        matches!(self.0, b"" | b"null")
    }

    /// A string without its quotes, escapes and all, or any other value as it is.
    #[inline]
    pub(in crate::read) fn bare(self) -> &'a [u8] {
        match self.0 {
            [b'"', inside @ .., _] => inside,
            b"null" => b"",
            other => other,
        }
    }

    /// A byte that is not UTF-8 becomes U+FFFD. Half a surrogate pair is left as it was written.
    pub(in crate::read) fn text(self) -> Cow<'a, str> {
        let bare = self.bare();
        match std::str::from_utf8(bare) {
            Ok(text) if !bare.contains(&b'\\') => text.into(),
            _ => serde_json::from_str::<String>(&String::from_utf8_lossy(self.0))
                .map_or_else(|_| String::from_utf8_lossy(bare), Cow::Owned),
        }
    }

    /// A number, quoted or not, times 10^`shift` and rounded to the nearest integer.
    ///
    /// An `f64` would lose up to 125 ns of a time in microseconds since 1970.
    #[inline(always)]
    pub(in crate::read) fn scaled(self, shift: u32) -> Option<i128> {
        let text = self.bare();
        let (mut digits, mut point) = (0u64, text.len());
        for (at, &byte) in text.iter().enumerate() {
            match byte.wrapping_sub(b'0') {
                digit @ 0..=9 => digits = digits.wrapping_mul(10).wrapping_add(digit.into()),
                _ if byte == b'.' && point == text.len() && at > 0 => point = at + 1,
                _ => return scaled_in_full(text.trim_ascii(), shift),
            }
        }
        let zeros = (shift as usize).wrapping_sub(text.len() - point);
        match [1u64, 10, 100, 1000, 10_000, 100_000, 1_000_000].get(zeros) {
            Some(&scale) if (1..=19).contains(&text.len()) => {
                Some(i128::from(digits) * i128::from(scale))
            }
            _ => scaled_in_full(text, shift),
        }
    }

    /// A time in units of 10^`shift` nanoseconds. `None` unless it is a number that a time can be.
    #[inline(always)]
    pub(in crate::read) fn nanoseconds(self, shift: u32) -> Option<i64> {
        self.scaled(shift).filter(|ns| ns.abs() < LATEST_NS).map(|ns| ns as i64)
    }

    /// The fields of an object, and none for any other value.
    pub(in crate::read) fn fields(self) -> impl Iterator<Item = (Raw<'a>, Raw<'a>)> {
        let mut rest = self.0.strip_prefix(b"{").unwrap_or_default();
        std::iter::from_fn(move || Some((next_item(&mut rest)?, next_item(&mut rest)?)))
    }

    /// The items of an array, and none for any other value.
    pub(in crate::read) fn items(self) -> impl Iterator<Item = Raw<'a>> {
        let mut rest = self.0.strip_prefix(b"[").unwrap_or_default();
        std::iter::from_fn(move || next_item(&mut rest))
    }

    /// The values of these keys, in one pass.
    pub(in crate::read) fn pick<const N: usize>(self, keys: [&str; N]) -> [Raw<'a>; N] {
        let mut values = [Raw::default(); N];
        for (key, value) in self.fields() {
            keys.iter()
                .position(|it| it.as_bytes() == key.bare())
                .inspect(|&at| values[at] = value);
        }
        values
    }

    /// Absent if there is no such field.
    pub(in crate::read) fn get(self, key: &str) -> Raw<'a> {
        self.fields().find(|(found, _)| found.bare() == key.as_bytes()).unwrap_or_default().1
    }

    pub(in crate::read) fn value(self) -> Value {
        let text = || String::from_utf8_lossy(self.0);
        match self.0 {
            [b'"', ..] => Value::Text(self.text().into()),
            b"true" | b"false" => Value::Bool(self.0 == b"true"),
            [b'{' | b'[' | b'n', ..] => serde_json::from_str(&text())
                .map_or_else(|_| Value::Text(text().into()), Value::Json),
            _ => self.number().unwrap_or(Value::Float(f64::NAN)),
        }
    }

    /// A number, quoted or not.
    pub(in crate::read) fn number(self) -> Option<Value> {
        let text = std::str::from_utf8(self.bare()).ok()?;
        let integer =
            text.parse().map(Value::Signed).or_else(|_| text.parse().map(Value::Unsigned));
        integer.ok().or_else(|| text.parse().ok().map(Value::Float))
    }
}

/// The value at the start of `rest`, which then moves past it and the `,` or `:` that follows.
fn next_item<'a>(rest: &mut &'a [u8]) -> Option<Raw<'a>> {
    let mut parser = Jiter::new(rest).with_allow_inf_nan();
    let item = Raw::next(&mut parser).ok()?;
    *rest = rest[parser.current_index()..].trim_ascii_start().get(1..)?;
    Some(item)
}

/// With a sign, an exponent, or more digits than fit.
#[cold]
fn scaled_in_full(text: &[u8], shift: u32) -> Option<i128> {
    let text = std::str::from_utf8(text).ok()?;
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = || whole.bytes().chain(fraction.bytes());
    if whole.is_empty() || !digits().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    // One digit more than is kept decides the rounding.
    let kept = whole.len() as i64 + i64::from(exponent.parse::<i16>().ok()?) + i64::from(shift) + 1;
    let mut digits = digits().chain(std::iter::repeat(b'0')).take(kept.max(0) as usize);
    let tenths = digits
        .try_fold(0i128, |sum, digit| sum.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    Some(sign * (tenths.checked_add(5)? / 10))
}

#[cfg(test)]
mod tests {
    use super::Raw;

    #[test]
    fn microseconds_become_exact_nanoseconds() {
        let cases = [
            ("1712195495894849.507", Some(1_712_195_495_894_849_507)),
            ("5470583.7870000005", Some(5_470_583_787)),
            ("463238.36599999996", Some(463_238_366)),
            ("12", Some(12_000)),
            ("\" 12.5 \"", Some(12_500)),
            ("-0.25", Some(-250)),
            ("1.5e+3", Some(1_500_000)),
            ("15E-4", Some(2)),
            ("1e-9", Some(0)),
            ("1e99", None),
            ("\"12,5\"", None),
            ("\"\"", None),
            ("NaN", None),
        ];
        assert_eq!(cases.map(|(text, _)| (text, Raw(text.as_bytes()).scaled(3))), cases);
    }
}
