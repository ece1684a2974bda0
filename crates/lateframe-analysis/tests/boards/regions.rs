//! SpiNNaker's profile regions.

use std::time::Duration;

use lateframe_analysis::{Options, SpinnakerOptions};
use lateframe_core::region::{ENTER, Region};
use serde_json::Value;

use crate::{assert_warns, figures, report_with};

/// The example in SpiNNaker's terms, in milliseconds.
const CROSSING: [(f64, u32); 6] =
    [(1.0, ENTER | 3), (1.1, ENTER | 4), (1.2, 3), (1.4, 4), (2.1, ENTER | 4), (2.4, 4)];

/// With room for `room` samples in memory that held `fill`.
fn region(
    samples: &[(f64, u32)],
    room: u32,
    finalised: bool,
    mut fill: impl FnMut() -> u32,
) -> Vec<u8> {
    let mut words: Vec<_> = [room].into_iter().chain((0..2 * room).map(|_| fill())).collect();
    let mut region = Region::new(&mut words);
    samples.iter().for_each(|&(ms, tag)| {
        region.write((((ms * 200_000.0).round() as u64) as u32).wrapping_neg(), tag)
    });
    finalised.then(|| region.finalise());
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn read(bytes: &[u8], how: SpinnakerOptions) -> Value {
    report_with(&[bytes], &Options::new().spinnaker(how)).unwrap()
}

fn rows(report: &Value) -> Vec<String> {
    let row = |row: &Value| {
        let figures = ["n_calls", "mean_ms", "n_calls_per_ts", "mean_ms_per_ts", "ms_per_ts"];
        let figures = figures.map(|key| {
            row[key].as_f64().map_or("-".into(), |it| ((it * 1e6).round() / 1e6).to_string())
        });
        format!("{}: {}", row["tag"].as_str().unwrap(), figures.join(" "))
    };
    report["tags"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn tags_that_cross_give_upstreams_columns() {
    let bytes = region(&CROSSING, 10, true, || 0);
    let found = read(&bytes, SpinnakerOptions::new().label(3, "timer"));
    assert_eq!(rows(&found), ["timer: 1 0.2 0.5 0.1 0.1", "tag 4: 2 0.3 1 0.3 0.3"]);
    assert_eq!(found["health"]["intact"], true);
    let slower =
        read(&bytes, SpinnakerOptions::new().hertz(100_000_000).timestep(Duration::from_millis(4)));
    assert_eq!(rows(&slower), ["tag 3: 1 0.4 1 0.4 0.4", "tag 4: 2 0.6 2 0.6 1.2"]);
}

#[test]
fn wraps_recursion_and_tags_with_one_side_are_read_rightly() {
    let samples = [
        (0.5, 9),
        (1.0, ENTER | 1),
        (2.0, ENTER | 1),
        (3.0, 1),
        (15_000.0, ENTER | 8),
        (30_001.0, 1),
    ];
    let found = read(
        &region(&samples, 8, true, || 0),
        SpinnakerOptions::new().label(8, "same").label(9, "same"),
    );
    assert_eq!(figures(&found, "tag 1", ["min_ns", "max_ns"]), [1_000_000, 30_000_000_000]);
    assert_eq!(rows(&found)[1..], ["same (tag 8): 0 - 0 0 0", "same (tag 9): 0 - 0 0 0"]);
    assert_warns(&found, "began before the capture");
    assert_warns(&found, "having no exit");
}

#[test]
fn a_region_that_was_never_finalised_gives_its_samples_and_says_so() {
    let (expected, mut random) = (
        rows(&read(&region(&CROSSING, 6, true, || 0), SpinnakerOptions::new())),
        fastrand::Rng::with_seed(1),
    );
    for room in [6, 7, 8, 10, 14, 1000] {
        for fill in [Some(0), Some(0xdead_beef), None] {
            let mut region =
                |finalised| region(&CROSSING, room, finalised, || fill.unwrap_or(random.u32(..)));
            let finalised = read(&region(true), SpinnakerOptions::new());
            assert_eq!(rows(&finalised), expected, "{room} {fill:?}");
            assert!(!finalised["health"]["warnings"].to_string().contains("finalise"));

            // With these, the first word could be a count.
            let (bytes, is_ambiguous) =
                (region(false), [6, 8, 10].contains(&room) || (room, fill) == (14, None));
            let mut found = read(&bytes, SpinnakerOptions::new());
            if is_ambiguous {
                assert_warns(&found, "give --unfinalised");
                found = read(&bytes, SpinnakerOptions::new().unfinalised());
            }
            assert_eq!(rows(&found), expected, "{room} {fill:?}");
            assert_warns(&found, "never finalised");
        }
    }
}

/// `count` calls of `tag`, a millisecond apart.
fn calls(count: u32, tag: u32, ms: f64) -> Vec<(f64, u32)> {
    (1..=count).map(f64::from).flat_map(|at| [(at, ENTER | tag), (at + ms, tag)]).collect()
}

#[test]
fn a_finalised_region_is_read_by_its_count_whatever_its_tags_and_whatever_follows() {
    let older = region(&calls(400, 3, 0.5), 1000, true, || 0);
    let newer = region(&calls(100, 3, 0.1), 200, true, || 0);
    let found = read(&[&newer[..], &older[newer.len()..]].concat(), SpinnakerOptions::new());
    assert_eq!(figures(&found, "tag 3", ["count", "max_ns"]), [100, 100_000]);
    assert_eq!(found["health"]["intact"], true);
    assert_warns(&found, "an earlier run may have left");

    let mut samples = calls(100, 3, 0.1);
    for at in [2, 3, 196, 197, 198, 199] {
        samples[at].1 |= 1 << 22;
    }
    for finalised in [true, false] {
        let found = read(&region(&samples, 1000, finalised, || 0), SpinnakerOptions::new());
        assert!(found["health"]["events"] == 200 && found["health"]["intact"] == finalised);
    }
    let distinct: Vec<_> = (1..=100).map(|at| (f64::from(at), ENTER | at << 20)).collect();
    assert_eq!(
        read(&region(&distinct, 1000, true, || 0), SpinnakerOptions::new())["health"]["events"],
        100
    );
}

#[test]
fn a_region_that_was_never_finalised_and_is_cut_short_loses_nothing_silently() {
    let bytes = &region(&calls(400, 3, 0.1), 1000, false, || 0)[..4 + 8 * 800];
    assert_warns(
        &read(bytes, SpinnakerOptions::new()),
        "count of 500 samples, though its content suggests 800",
    );
    let found = read(bytes, SpinnakerOptions::new().unfinalised());
    assert_eq!(figures(&found, "tag 3", ["count"]), [400]);
    assert_warns(&found, "where the file is cut off");
}

#[test]
fn an_older_run_past_the_count_is_left_and_a_cut_is_reported() {
    let older: Vec<_> = (0..20)
        .map(|at| (900.0 + f64::from(at), if at % 2 == 0 { ENTER | 3 } else { 3 }))
        .collect();
    let (older, newer) = (region(&older, 20, true, || 0), region(&CROSSING, 6, true, || 0));
    let found = read(&[&newer[..], &older[newer.len()..]].concat(), SpinnakerOptions::new());
    assert_eq!((&found["health"]["events"], &found["health"]["intact"]), (&6.into(), &true.into()));
    let cut = read(&newer[..newer.len() - 13], SpinnakerOptions::new());
    assert_warns(&cut, "cut off after 4 of 6 samples");
    assert!(
        report_with(
            &[b"{\"traceEvents\": []}"],
            &Options::new().spinnaker(SpinnakerOptions::new())
        )
        .is_err()
    );
}
