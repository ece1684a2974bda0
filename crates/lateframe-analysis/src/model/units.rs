//! Figures as people read them.

use thousands::Separable;

/// Three significant digits, in the unit that suits.
pub(crate) fn duration(ns: u64) -> String {
    let (scale, unit) = match ns {
        0..1_000 => return format!("{ns} ns"),
        1_000..999_500 => (1e3, "µs"),
        999_500..999_500_000 => (1e6, "ms"),
        _ => (1e9, "s"),
    };
    format!("{} {unit}", three_digits(ns as f64 / scale))
}

pub(crate) fn three_digits(value: f64) -> String {
    let decimals = match value.abs() {
        0.0 => 0,
        size if !(0.001..1e9).contains(&size) => return format!("{value:.2e}"),
        size if size < 0.09995 => 4,
        size if size < 0.9995 => 3,
        size if size < 9.995 => 2,
        size if size < 99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}

/// Never rounds a share that is above 0 down to it.
pub(crate) fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.0005 { "<0.1%".into() } else { format!("{:.1}%", share * 100.0) }
}

pub(crate) fn number(count: u64) -> String {
    count.separate_with_commas()
}

/// A count with its noun, which takes an `s` or `es` in the plural.
pub(crate) fn count(count: u64, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{} {noun}{ending}", number(count))
}

/// Shows control and direction-changing characters as escapes, so a name cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars()
        .map(|c| if steers(c) { c.escape_default().to_string() } else { c.into() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let shown = [999, 1_000, 9_996, 99_960, 999_499, 999_500, 33_000_000, 3_600_000_000_000];
        let expected =
            ["999 ns", "1.00 µs", "10.0 µs", "100 µs", "999 µs", "1.00 ms", "33.0 ms", "3600 s"];
        assert_eq!(shown.map(duration), expected);
    }
}
