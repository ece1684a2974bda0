//! Figures and names as people read them.

use std::borrow::Cow;

use thousands::Separable;
use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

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

/// A number with its unit. Shared with the command, whose flags take the same.
#[doc(hidden)]
pub fn parse_duration(text: &str) -> Result<std::time::Duration, &'static str> {
    // To the parser, a capital M is a month. It knows the micro sign, but not the Greek letter.
    let text = text.trim().to_lowercase().replace('μ', "u");
    if text
        .strip_suffix('m')
        .is_some_and(|it| it.trim_end().ends_with(|c: char| c.is_ascii_digit()))
    {
        return Err("m could be either of two units; write ms or min");
    }
    humantime::parse_duration(&text)
        .or(Err("give a number and its unit (ns, us, ms or s), such as 33ms or 16.7ms"))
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

/// A counter's value, with the prefix that suits its unit.
pub(crate) fn amount(value: f64, unit: &str) -> String {
    let size = value.abs();
    let (scale, prefix) = match (unit.trim_end_matches("/s"), size) {
        ("ns", _) if value >= 0.0 => return duration(value.round() as u64) + &unit[2..],
        ("%", _) => return format!("{}%", three_digits(value)),
        ("J" | "W", 1e-9..0.0009995) => (1e-6, "µ"),
        ("J" | "W", 0.0009995..0.9995) => (1e-3, "m"),
        ("Hz" | "B" | "J" | "W", 999.5..999.5e3) => (1e3, "k"),
        ("Hz" | "B" | "J" | "W" | "", 999.5e3..999.5e6) => (1e6, "M"),
        ("Hz" | "B" | "J" | "W" | "", 999.5e6..999.5e9) => (1e9, "G"),
        ("Hz" | "B" | "J" | "W" | "", 999.5e9..999.5e12) => (1e12, "T"),
        _ => (1.0, ""),
    };
    let is_whole = scale == 1.0 && size < 1e15 && (value.fract() == 0.0 || size >= 1000.0);
    let digits = match is_whole {
        true => (value.round() as i64).separate_with_commas(),
        false => three_digits(value / scale),
    };
    let space = if prefix.is_empty() && (unit.is_empty() || unit == "/s") { "" } else { " " };
    format!("{digits}{space}{prefix}{unit}")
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

/// Cuts from the middle, since names in a family tend to differ at either end.
pub(crate) fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let (start, used) = text.unicode_truncate(width.saturating_sub(1) * 2 / 3);
    format!("{start}…{}", text.unicode_truncate_start(width.saturating_sub(1 + used)).0)
}

/// A spreadsheet takes a cell that starts with one of these for a formula, unless `'` comes first.
pub(crate) fn no_formula(cell: &str) -> Cow<'_, str> {
    let is_formula =
        cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r']);
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}

pub(crate) fn quoted_name(name: &str) -> String {
    format!("\"{}\"", shortened(&printable(name), 60))
}

/// The five of `names` that are most like `wanted`, in quotes. `None` if there are no names.
pub(crate) fn nearest(wanted: &str, mut names: Vec<&str>) -> Option<String> {
    let plain = |name: &str| shortened(&name.to_lowercase(), 200);
    let wanted = plain(wanted);
    names.sort_by_cached_key(|name| (strsim::levenshtein(&plain(name), &wanted), *name));
    names.dedup();
    names.into_iter().take(5).map(quoted_name).reduce(|all, next| format!("{all}, {next}"))
}

pub(crate) fn run_label(name: &str, instance: u32) -> String {
    let name = if name.is_empty() { "(unnamed)" } else { name };
    if instance > 1 { format!("{name} #{instance}") } else { name.into() }
}

/// A sentence for each count that is not 0, from its noun and what became of them.
pub(crate) fn tally_warnings<'a>(
    tallies: impl IntoIterator<Item = (u64, &'a str, &'a str)>,
) -> impl Iterator<Item = String> {
    let found = tallies.into_iter().filter(|&(found, ..)| found > 0);
    found.map(|(found, noun, what)| format!("{} {what}", count(found, noun)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_takes_the_prefix_of_its_unit() {
        let values =
            [(1.8e9, "Hz"), (0.137, "J"), (2048.0, ""), (2.5e6, "/s"), (-4.5, "°C"), (2e6, "ns/s")];
        let expected = ["1.80 GHz", "137 mJ", "2,048", "2.50 M/s", "-4.50 °C", "2.00 ms/s"];
        assert_eq!(values.map(|(value, unit)| amount(value, unit)), expected);
    }

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let shown = [999, 1_000, 9_996, 99_960, 999_499, 999_500, 33_000_000, 3_600_000_000_000];
        let expected =
            ["999 ns", "1.00 µs", "10.0 µs", "100 µs", "999 µs", "1.00 ms", "33.0 ms", "3600 s"];
        assert_eq!(shown.map(duration), expected);
    }
}
