//! Numbers written as text, read and compared exactly whatever their length.

use std::cmp::Ordering;

/// `-12.50e3`, taken apart.
#[derive(Clone, Copy)]
pub struct Numeral<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

impl<'a> Numeral<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let is_number = whole.len() + fraction.len() > 0
            && whole
                .bytes()
                .chain(fraction.bytes())
                .all(|b| b.is_ascii_digit());
        is_number.then(|| Self {
            negative: text.starts_with('-'),
            whole: whole.trim_start_matches('0'),
            fraction: fraction.trim_end_matches('0'),
            exponent: exponent.into(),
        })
    }

    fn digits(self) -> impl Iterator<Item = u8> + 'a {
        self.whole
            .bytes()
            .chain(self.fraction.bytes())
            .map(|byte| byte - b'0')
    }

    /// The number times `10^scale`, if that is whole and fits.
    pub(crate) fn scaled(self, scale: u8) -> Option<i128> {
        let digits = self.digits().try_fold(0_i128, |sum, digit| {
            sum.checked_mul(10)?.checked_add(digit.into())
        })?;
        shift(
            if self.negative { -digits } else { digits },
            self.exponent + i64::from(scale) - self.fraction.len() as i64,
        )
    }

    /// From twelve digits on, Excel keeps the first few and an exponent.
    pub(crate) fn is_cut_by_excel(self) -> bool {
        self.exponent >= 11 && (self.fraction.len() as i64) < self.exponent
    }

    /// The whole part, if it fits, and whether a fraction was cut off.
    pub fn truncated(self) -> Option<(i128, bool)> {
        let kept = usize::try_from(self.whole.len() as i64 + self.exponent).unwrap_or(0);
        let (whole, fraction) = match kept.checked_sub(self.whole.len()) {
            Some(more) => (self.whole, &self.fraction[..more.min(self.fraction.len())]),
            None => (&self.whole[..kept], ""),
        };
        let exponent = self.exponent + (self.whole.len() - whole.len()) as i64;
        Some((
            Self {
                whole,
                fraction,
                exponent,
                ..self
            }
            .scaled(0)?,
            self.digits().skip(kept).any(|digit| digit != 0),
        ))
    }

    pub fn compare(self, other: Self) -> Ordering {
        // Sign, place of the first digit that is not zero, and the digits from there on.
        let parts = |number: Self| {
            let zeros = number.digits().take_while(|&digit| digit == 0).count();
            let mut digits: Vec<u8> = number.digits().skip(zeros).collect();
            digits.truncate(
                digits
                    .iter()
                    .rposition(|&digit| digit != 0)
                    .map_or(0, |last| last + 1),
            );
            let sign = if digits.is_empty() {
                0
            } else if number.negative {
                -1
            } else {
                1
            };
            (
                sign,
                (
                    number.whole.len() as i64 - zeros as i64 + number.exponent,
                    digits,
                ),
            )
        };
        let (sign, size) = parts(self);
        let (other_sign, other_size) = parts(other);
        sign.cmp(&other_sign).then_with(|| match sign {
            0 => Ordering::Equal,
            1 => size.cmp(&other_size),
            _ => other_size.cmp(&size),
        })
    }
}

/// The digits of a number such as `1234.50`, and how many follow the point. Most are this plain,
/// and one pass reads them.
#[inline]
pub fn short_decimal(text: &str) -> Option<(u64, u8)> {
    if text.len() > 18 {
        return None;
    }
    let mut digits = 0;
    let mut point = None;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + u64::from(byte - b'0'),
            b'.' if at > 0 && point.is_none() => point = Some(at),
            _ => return None,
        }
    }
    (!text.is_empty()).then(|| (digits, point.map_or(0, |at| text.len() - at - 1) as u8))
}

/// `value` times `10^places`, if that is whole and fits.
#[inline]
pub fn shift(value: i128, places: i64) -> Option<i128> {
    if value == 0 || places == 0 {
        return Some(value);
    }
    let factor = 10_i128.checked_pow(u32::try_from(places.unsigned_abs()).ok()?)?;
    if places > 0 {
        value.checked_mul(factor)
    } else {
        (value % factor == 0).then(|| value / factor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_order_by_value() {
        let rising = [
            "-1e3",
            "-9.5",
            "-0.01",
            "0",
            "0.009",
            ".01",
            "9",
            "10",
            "90071992547409930001",
            "90071992547409930002",
        ];
        for pair in rising.windows(2) {
            let low = Numeral::parse(pair[0]).unwrap();
            let high = Numeral::parse(pair[1]).unwrap();
            assert_eq!(
                (low.compare(high), high.compare(low)),
                (Ordering::Less, Ordering::Greater),
                "{pair:?}"
            );
        }
        for (left, right) in [("100", "1e2"), ("-0", "0.0"), ("007", "+7.00")] {
            assert!(
                Numeral::parse(left)
                    .unwrap()
                    .compare(Numeral::parse(right).unwrap())
                    .is_eq()
            );
        }
    }

    #[test]
    fn truncation_tells_what_it_cut() {
        let truncated = ["-12.9", "1.25e1", "1299e-2", "5e-4", "1.5e3"]
            .map(|text| Numeral::parse(text).unwrap().truncated().unwrap());
        assert_eq!(
            truncated,
            [
                (-12, true),
                (12, true),
                (12, true),
                (0, true),
                (1500, false)
            ]
        );
    }

    #[test]
    fn short_decimals_are_read_as_any_numeral() {
        for text in [
            "0",
            "007",
            "12.",
            "12.50",
            "0.001",
            "999999999999999999",
            "9999999999999999.9",
        ] {
            let (digits, places) = short_decimal(text).unwrap();
            assert_eq!(
                Numeral::parse(text).unwrap().scaled(places),
                Some(digits.into()),
                "{text}"
            );
        }
        assert_eq!(
            ["", ".", "1.2.3", "-1", "1e2", "1000000000000000000"].map(short_decimal),
            [None; 6]
        );
    }

    #[test]
    fn scaling_never_rounds() {
        let scaled = |text| Numeral::parse(text).and_then(|number| number.scaled(2));
        assert_eq!(
            [scaled("12.5"), scaled("-1.0E7"), scaled("500e-4")],
            [Some(1250), Some(-1_000_000_000), Some(5)]
        );
        assert_eq!(
            [scaled("12.505"), scaled("1e99"), scaled("."), scaled("1,5")],
            [None; 4]
        );
    }
}
