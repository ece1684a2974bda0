//! What a working DSP measures, against the work that `jobs.h` defines.

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::cmd;

use super::{Pair, Played, count};
use crate::checks::skip;
use crate::firmware::tests::c_library::rows;
use crate::firmware::tests::reading::{self, cell, entries, named, number};

/// In a call of `filter`: the units of the DSP's own process, and of all.
const OWN: f64 = 85.0 + 15.0;
const ALL: f64 = OWN + 1000.0;
const DRIFT_PPM: f64 = 2000.0;

pub(super) fn test(pair: &Pair) -> Result<()> {
    let report = pair.play("registration")?.report()?;
    assert_eq!(counter(&report, "own", "custom 0")["total"], 2.0);
    assert_eq!(counter(&report, "own", "0x21")["total"], 3.0 * f64::from(0x21));
    assert_eq!(counter(&report, "own", "PCYCLES")["total"], 100_300.0);
    assert_eq!(named(&report["markers"], "event set last set")["count"], 1);

    let played = pair.play("sections")?;
    sections(&played.report()?);
    one_timeline(&played)?;
    clocks(&pair.play("clocks")?)?;
    set_up_file(&pair.play("set-up")?.report()?);
    for (scenario, clocks) in [("socket", 2), ("terminal", 3)] {
        let report = pair.play(scenario)?.report()?;
        assert_eq!((count(&report, "filter"), number(&report["health"]["lost_events"])), (2, 0));
        assert_eq!(entries(&report["health"]["clocks"]).len(), clocks, "{scenario}");
    }
    Ok(())
}

#[track_caller]
fn counter<'a>(report: &'a Value, span: &str, name: &str) -> &'a Value {
    named(&named(&report["spans"], span)["counters"], name)
}

fn sections(report: &Value) {
    assert_eq!(
        rows(report, "spans", &["domain", "name", "count"]),
        [
            "cdsp batch 1",
            "cdsp deep 40",
            "cdsp filter 10",
            "cdsp first 1",
            "cdsp second 1",
            "cdsp section 12 10",
            "cdsp section 7 10",
            "cpu call 10"
        ]
    );
    let tracks = rows(named(&report["domains"], "cdsp"), "tracks", &["name", "spans"]);
    assert_eq!(tracks, ["host 1", "thread 2 41", "thread 3 1", "worker (1) 30"]);
    assert_eq!(rows(report, "markers", &["name", "count"]), ["filtered 10", "from the host 1"]);

    for (span, name, least, greatest) in [
        ("filter", "PCYCLES", ALL * 100.0, ALL * 100.0),
        ("filter", "COMMITTED_FPS", ALL * 80.0, ALL * 80.0),
        ("filter", "COMMITTED_PKT_ANY", OWN * 3.0, OWN * 3.0),
        ("filter", "HVX_ACTIVE", ALL * 256.0, 10.0 * ALL * 256.0),
        ("section 7", "COMMITTED_FPS", 800.0, 800.0),
        ("section 12", "PCYCLES_32b", 500.0, 500.0),
        ("batch", "COMMITTED_FPS", 10.0 * ALL * 80.0, 10.0 * ALL * 80.0),
        ("first", "PCYCLES", 300.0, 300.0),
        ("second", "PCYCLES", 600.0, 600.0),
    ] {
        let found = counter(report, span, name);
        assert!(found["min"] == least && found["max"] == greatest, "{span}: {found}");
    }
    assert_eq!(entries(&named(&report["spans"], "section 12")["counters"]).len(), 1);
    let rate = counter(report, "batch", "AXI_WRITE_REQUEST");
    let seconds = number(&named(&report["spans"], "batch")["total_ns"]) as f64 / 1e9;
    let events = rate["max"].as_f64().unwrap_or(0.0) * seconds;
    assert!(rate["unit"] == "/s" && (events / (10.0 * ALL * 66.0) - 1.0).abs() < 0.01, "{rate}");

    // Each of the 21 sections with events puts both of its ends on the timeline.
    let timeline = named(&report["counters"], "COMMITTED_FPS");
    assert!(timeline["count"] == 42 && timeline["total"] == 10.0 * ALL * 80.0, "{timeline}");
    assert!(report["health"]["lost_events"] == 0 && report["health"]["intact"] == true);
    assert!(report["health"]["cost"].is_object());
}

fn one_timeline(played: &Played) -> Result<()> {
    let shell = played.pair.rig.shell;
    let Some(judge) = shell.var_os("PERFETTO_SQL") else {
        return skip(
            shell,
            "two domains in Perfetto",
            "PERFETTO_SQL is not set, as .ci/run sets it",
        );
    };
    let queries = [
        "select count(*) from stats where severity != 'info' and value > 0",
        "select process_name, count(*) from named where name in ('call', 'filter') group by 1 order by 1",
        "select count(*), count(distinct outside.id) from named inside join named outside
         on inside.ts > outside.ts and inside.ts + inside.dur < outside.ts + outside.dur
         where inside.name = 'filter' and outside.name = 'call'",
        "select count(*) from counter join counter_track on track_id = counter_track.id
         where name like '%COMMITTED_FPS%'",
    ];
    let named = "with named as (select slice.*, process.name as process_name from slice
        join thread_track on track_id = thread_track.id join thread using (utid) join process using (upid))";
    let queries = queries.map(|query| format!("{named} {query}"));
    let json = played.folder.join("itrace_results/json/itrace_output.json");
    let answers = cmd!(shell, "{judge} {json} {queries...}").quiet().read()?;
    assert_eq!(answers.lines().collect::<Vec<_>>(), ["0", "cdsp\t10", "host\t10", "10\t10", "42"]);
    Ok(())
}

/// Each reading of the periodic reader has its true time on the host for a value.
fn clocks(played: &Played) -> Result<()> {
    let report = played.report()?;
    let clock = entries(&report["health"]["clocks"]).iter().find(|it| it["domain"] == "cdsp");
    let clock = clock.context("the DSP has no clock")?;
    let table = played.lateframe(&["export", "--format=csv", "--table=counters", "-o-"])?;
    let (hosts, samples): (Vec<_>, Vec<_>) =
        reading::rows(&table).into_iter().partition(|it| it["name"] == "host's time");
    // An export's times count from its first event, and the host's own readings say when that was.
    let offset = |it: &_| cell(it, "value") - cell(it, "time_ns");
    let origin = hosts.iter().map(offset).max().context("the host gave no time")?;
    let mut errors: Vec<_> = samples.iter().map(|it| (offset(it) - origin).abs()).collect();
    errors.sort_unstable();
    // The emulator may be held up between a reading and its stamp.
    let (error, bound) = (errors[errors.len() * 8 / 10], number(&clock["error_ns"]));
    let drift = clock["drift_ppm"].as_f64().context("no drift was found")?;
    eprintln!(
        "the DSP's clock is aligned to {error} ns, within a stated {bound} ns, at {drift:+.0} ppm"
    );
    // Over the run the drift comes to 1 ms, so a fit without it fails.
    assert!(error <= bound && bound < 400_000, "{clock}");
    assert!((drift - DRIFT_PPM).abs() < 2.0 * bound as f64 / 0.4e9 * 1e6, "{clock}");
    assert!(clock["reference"] == "CLOCK_MONOTONIC" && clock["hertz"] == 19_200_000);

    let times: Vec<_> = samples.iter().map(|it| cell(it, "value")).collect();
    let mut gaps: Vec<_> = times.windows(2).map(|two| two[1] - two[0]).collect();
    gaps.sort_unstable();
    assert!((4_000_000..6_000_000).contains(&gaps[gaps.len() / 2]), "{gaps:?}");
    assert!(times.last() < Some(&(cell(&hosts[0], "value") + bound)), "it read on after its end");
    Ok(())
}

fn set_up_file(report: &Value) {
    assert!(named(&report["spans"], "call")["count"] == 20 && count(report, "filter") == 20);
    assert_eq!(counter(report, "filter", "0x42")["total"], 20.0 * ALL * 66.0);
    assert_eq!(counter(report, "filter", "COMMITTED_FPS")["total"], 20.0 * ALL * 80.0);
    // The sections give 80 readings, and the periodic reader the rest.
    assert!(number(&named(&report["counters"], "0x42")["count"]) > 80);
    assert_eq!(report["health"]["lost_events"], 0);
}
