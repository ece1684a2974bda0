//! Traces of each format version, which must open whole and give the same figures for good.
//!
//! Never change a trace here. Its `.json` beside it may only gain fields, or have a wrong figure put
//! right. Causes are not promised, since a better one is welcome, so those files leave them out.

use std::fs;
use std::path::{Path, PathBuf};

use lateframe_analysis::{Error, Options, ReportFormat, SpinnakerOptions, Trace};
use serde_json::Value;

const LONGEST_TO_CUT: usize = 5000;

/// Each kind of trace has a folder of its own.
fn traces(folder: &str) -> Vec<(PathBuf, Options)> {
    let entries =
        |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let kinds = entries(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/frozen").join(folder));
    let files =
        kinds.flat_map(entries).filter(|it| !it.to_string_lossy().ends_with(".report.json"));
    let options = |file: &Path| match file.parent().unwrap().ends_with("spinnaker") {
        true => Options::new().spinnaker(SpinnakerOptions::new()),
        false => Options::new(),
    };
    files.map(|file| (file.clone(), options(&file))).collect()
}

/// Later releases may add fields.
fn assert_has(found: &Value, expected: &Value, place: &str) {
    match (found, expected) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, value) in fields {
                let place = format!("{place}/{name}");
                assert_has(
                    found.get(name).unwrap_or_else(|| panic!("{place} is gone")),
                    value,
                    &place,
                );
            }
        }
        (Value::Array(rows), Value::Array(expected)) if rows.len() == expected.len() => {
            for (at, (row, expected)) in rows.iter().zip(expected).enumerate() {
                assert_has(row, expected, &format!("{place}/{at}"));
            }
        }
        _ if found.is_f64() && expected.is_f64() => {
            let [found, expected] = [found, expected].map(|it| it.as_f64().unwrap());
            assert!((found - expected).abs() <= expected.abs() * 1e-9, "{place}: {found}");
        }
        _ => assert_eq!(found, expected, "{place}"),
    }
}

fn report(path: &Path, options: &Options) -> Result<Value, Error> {
    let mut json = Vec::new();
    Trace::open(path, options)?.report()?.write(ReportFormat::Json, &mut json).unwrap();
    Ok(serde_json::from_slice(&json).unwrap())
}

#[test]
fn format_1_gives_the_reports_that_it_always_gave() {
    let all = traces("format-1");
    assert!(all.len() >= 8);
    for (path, options) in all {
        let found = report(&path, &options).unwrap();
        let expected = fs::read(path.with_extension("report.json")).unwrap();
        let expected = serde_json::from_slice(&expected).unwrap();
        assert_has(&found, &expected, &path.display().to_string());
    }
}

#[test]
fn a_board_or_a_region_cut_at_any_byte_gives_an_error_or_no_more_than_it_had() {
    let spans = |path: &Path, options: &Options| {
        let report = report(path, options).ok()?;
        Some(report["spans"].as_array()?.iter().flat_map(|it| it["count"].as_u64()).sum::<u64>())
    };
    for (path, options) in traces("format-1") {
        let (cut, bytes) = (tempfile::NamedTempFile::new().unwrap(), fs::read(&path).unwrap());
        // `native/damage.rs` cuts the host's format.
        if path.extension().unwrap() == "lft" || bytes.len() > LONGEST_TO_CUT {
            continue;
        }
        let whole = spans(&path, &options).unwrap();
        fs::write(&cut, &bytes).unwrap();
        for len in (0..bytes.len() as u64).rev() {
            cut.as_file().set_len(len).unwrap();
            assert!(
                spans(cut.path(), &options).is_none_or(|found| found <= whole),
                "{path:?} at {len}"
            );
        }
    }
}
