//! Exports of Nsight Systems, in small databases whose figures can be worked out on paper.

use std::io::Write;
use std::path::{Path, PathBuf};

use lateframe_analysis::{Options, ReportFormat, Trace};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Two processes, 1 and 2, which use the same correlation id. A thread's id is 2^24 × its process + 5.
const EXPORT: &str = "
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    INSERT INTO StringIds VALUES (1, 'gemm<float>'), (2, 'cudaLaunchKernel_v7000'), (3, 'frame'),
        (4, 'poll'), (5, 'cuMemcpy_v2'), (6, 'worker');
    CREATE TABLE ThreadNames (nameId, priority, globalTid);
    INSERT INTO ThreadNames VALUES (6, 0, 16777221);
    CREATE TABLE ANALYSIS_DETAILS (duration, stopTime);
    INSERT INTO ANALYSIS_DETAILS VALUES (900, 77777);
    CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid, textId, int64Value);
    INSERT INTO NVTX_EVENTS VALUES
        (100, 200, 59, NULL, 16777221, 3, 42), (100, 150, 59, 'frame', 33554437, NULL, NULL),
        (110, 120, 59, 'pre batch_num=1', 16777221, NULL, NULL),
        (120, 125, 60, 'pre batch_num=2', 16777221, NULL, NULL),
        (130, NULL, 34, 'mark', 16777221, NULL, NULL), (1, NULL, 75, 'domain', 16777221, NULL, NULL),
        (300, 900, 59, 'open', 16777221, NULL, NULL), (310, 77777, 60, 'open', 16777221, NULL, NULL),
        (70000, 60000, 59, 'garbled', 16777221, NULL, NULL), (60000, 60000, 59, 'garbled', 16777221, NULL, NULL);
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES
        (130, 132, 16777221, 7, 2), (105, 107, 33554437, 7, 2), (140, 141, 16777221, 8, 5);
    CREATE TABLE OSRT_API (start, end, globalTid, nameId);
    INSERT INTO OSRT_API VALUES (150, 190, 16777221, 4);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, streamId, correlationId, globalPid, bytes, copyKind);
    INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (170, 175, 0, 7, 8, 16777216, 64, 2);
    CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, deviceId, streamId, graphId);
    INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (400, 409, 0, 7, 3);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (
        start, end, deviceId, greenContextId, streamId, correlationId, globalPid, demangledName);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES
        (140, 170, 0, 0, 7, 7, 16777216, 1), (135, 145, 1, 0, 7, 7, 33554432, 1);";

fn database(sql: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a b?#%.sqlite");
    rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
    (folder, path)
}

fn report(path: &Path, options: Options) -> Result<Value, String> {
    let trace =
        Trace::open(path, &lateframe_sqlite::enable(options)).map_err(|it| it.to_string())?;
    let mut json = Vec::new();
    trace.report().unwrap().write(ReportFormat::Json, &mut json).unwrap();
    Ok(serde_json::from_slice(&json).unwrap())
}

/// `NAME@DOMAIN COUNT TOTAL` for each row.
fn spans(report: &Value) -> Vec<String> {
    let text = |row: &Value, key: &str| row[key].as_str().unwrap().to_owned();
    let row = |it| {
        format!("{}@{} {} {}", text(it, "name"), text(it, "domain"), it["count"], it["total_ns"])
    };
    let mut rows: Vec<_> = report["spans"].as_array().unwrap().iter().map(row).collect();
    rows.sort();
    rows
}

fn warnings(report: &Value) -> String {
    report["health"]["warnings"].to_string()
}

#[test]
fn every_table_is_read_and_work_belongs_to_the_frame_that_launched_it_in_its_own_process() {
    let (_folder, path) = database(EXPORT);
    let found = report(&path, Options::new().frame_span("frame")).unwrap();
    let expected = [
        "Graph 3@gpu 0 1 9",
        "Memcpy DtoH@gpu 0 1 5",
        "cuMemcpy_v2@cpu 1 1",
        "cudaLaunchKernel@cpu 2 4",
        "frame@cpu 2 150",
        "gemm<float>@gpu 0 1 30",
        "gemm<float>@gpu 1 1 10",
        "poll@cpu 1 40",
        "pre@cpu 2 15",
    ];
    assert_eq!(spans(&found), expected);
    assert_eq!(["min_ns", "max_ns"].map(|key| &found["frames"]["device"][key]), [10, 35]);
    assert_eq!(found["worst_frames"][0]["attributes"], json!({"payload": 42}));
    assert_eq!(found["markers"], json!([{"name": "mark", "count": 1}]));
    assert_eq!(found["health"]["unfinished_spans"], 2);
    assert!(warnings(&found).contains("2 events left out, for times that cannot be"));
    assert!(found["domains"].to_string().contains("worker"));
}

#[test]
fn a_table_that_lacks_a_column_is_named_and_the_others_are_read() {
    let (_folder, path) = database(&EXPORT.replace("demangledName", "label"));
    let found = report(&path, Options::new()).unwrap();
    assert!(
        warnings(&found)
            .contains("CUPTI_ACTIVITY_KIND_KERNEL was left out, having no column demangledName")
    );
    assert_eq!(spans(&found).len(), 7);
    let (_folder, older) = database(&EXPORT.replace("demangledName", "name"));
    assert_eq!(spans(&report(&older, Options::new()).unwrap()).len(), 9);
}

#[test]
fn a_file_that_is_cut_gives_what_it_has_and_says_so() {
    let kernels = "WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL SELECT 1000 * i, 1000 * i + 1, 2, 0, 7, 0, 0, 1 FROM n;";
    let (_folder, path) = database(&(EXPORT.to_owned() + kernels));
    let bytes = std::fs::read(&path).unwrap();
    std::fs::write(&path, &bytes[..bytes.len() * 3 / 4 + 7]).unwrap();
    let found = report(&path, Options::new()).unwrap();
    assert!(
        warnings(&found)
            .contains("cut off or damaged, so only part was read of CUPTI_ACTIVITY_KIND_KERNEL")
    );
    let kernels =
        found["spans"].as_array().unwrap().iter().find(|it| it["domain"] == "gpu 2").unwrap();
    assert!((2500..3750).contains(&kernels["count"].as_u64().unwrap()), "{kernels}");
    assert_eq!(kernels["count"], kernels["total_ns"]);
    std::fs::write(&path, &bytes[..90]).unwrap();
    assert!(report(&path, Options::new()).unwrap_err().contains("cut off or damaged"));
}

#[test]
fn the_file_is_left_untouched_and_nothing_is_made_beside_it() {
    let (folder, path) = database(&format!("PRAGMA journal_mode = WAL; {EXPORT}"));
    let state =
        || (std::fs::read(&path).unwrap(), folder.path().metadata().unwrap().modified().unwrap());
    let before = state();
    assert_eq!(spans(&report(&path, Options::new()).unwrap()).len(), 9);
    assert!(state() == before);
}

#[test]
fn a_compressed_export_reads_the_same() {
    for mode in ["DELETE", "WAL"] {
        let (folder, path) = database(&format!("PRAGMA journal_mode = {mode}; {EXPORT}"));
        let packed = folder.path().join("export.sqlite.gz");
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&std::fs::read(&path).unwrap()).unwrap();
        std::fs::write(&packed, encoder.finish().unwrap()).unwrap();
        let [packed, plain] = [packed, path].map(|it| spans(&report(&it, Options::new()).unwrap()));
        assert_eq!(packed, plain);
    }
}

#[test]
fn other_databases_are_named_and_a_view_is_never_run() {
    let endless = "CREATE VIEW StringIds AS WITH RECURSIVE n(id, value) AS
        (VALUES (1, 'a') UNION ALL SELECT id, value FROM n) SELECT * FROM n";
    let cases = [
        ("CREATE TABLE rocpd_string (id)", "rocpd convert"),
        (endless, "no export of Nsight Systems"),
    ];
    for (sql, words) in cases {
        let (_folder, path) = database(sql);
        assert!(report(&path, Options::new()).unwrap_err().contains(words));
    }
}
