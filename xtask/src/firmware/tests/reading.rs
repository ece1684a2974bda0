//! Picks figures and sentences out of what `lateframe` prints.

use serde_json::Value;

/// The entry of `list` with this name.
#[track_caller]
pub(super) fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = entries(list).iter().find(|entry| entry["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {list}"))
}

#[track_caller]
pub(super) fn entries(list: &Value) -> &[Value] {
    list.as_array().expect("it is a list")
}

#[track_caller]
pub(super) fn number(value: &Value) -> i64 {
    value.as_i64().expect("it is a whole number")
}

/// Checks a time against the work that the program did, to which recording adds a little.
#[track_caller]
pub(super) fn assert_took(ns: &Value, work_us: i64) {
    let extra_us = number(ns) / 1000 - work_us;
    assert!((-2..100).contains(&extra_us), "{ns} ns for {work_us} us of work");
}

/// The rows of an exported table, each as an object of strings.
pub(super) fn rows(csv: &str) -> Vec<Value> {
    let mut lines = csv.lines().map(|line| line.split(','));
    let columns = lines.next().expect("it has a header");
    lines.map(|cells| columns.clone().zip(cells).collect()).collect()
}

#[track_caller]
pub(super) fn cell(row: &Value, column: &str) -> i64 {
    row[column].as_str().and_then(|text| text.parse::<f64>().ok()).expect("it is a number") as i64
}

/// The count of late frames and each one's story, from the text of `explain`, [`rounded`].
pub(super) fn stories(explanation: &str) -> String {
    let paragraphs = explanation.split("\n\n").enumerate();
    let telling = paragraphs.filter(|(at, text)| *at == 0 || text.starts_with("Frame "));
    let sentences = telling.map(|(_, text)| {
        text.lines().take_while(|line| !line.starts_with(' ')).collect::<Vec<_>>().join(" ")
    });
    rounded(&sentences.collect::<Vec<_>>().join("\n"))
}

/// Cuts times to one digit, so that they are the same with another compiler or a faster recorder.
pub(super) fn rounded(text: &str) -> String {
    text.lines().map(|line| rounded_line(line) + "\n").collect()
}

fn rounded_line(line: &str) -> String {
    let mut words: Vec<_> = line.split(' ').map(str::to_owned).collect();
    for at in 0..words.len() {
        let word = words[at].clone();
        let digits = word.trim_end_matches(['.', ',']);
        let Ok(mut value) = digits.parse::<f64>() else { continue };
        let unit = words.get(at + 1).cloned().unwrap_or_default();
        if let Some(rest) = unit.strip_prefix("µs").or(unit.strip_prefix("us")) {
            (value, words[at + 1]) = (value / 1000.0, format!("ms{rest}"));
        } else if !unit.starts_with("ms") && !digits.contains('.') {
            continue;
        }
        let one_digit: f64 = format!("{value:.0e}").parse().expect("it is a number");
        let shown = if value < 0.9 { "<1".to_owned() } else { one_digit.to_string() };
        words[at] = shown + &word[digits.len()..];
    }
    words.join(" ")
}
