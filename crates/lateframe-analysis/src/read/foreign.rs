//! Names the formats that others write and we do not read, each with its remedy.
//!
//! Every message continues a sentence that starts with the file's name.

pub(super) const NOT_A_TRACE: &str = "is not a trace that lateframe reads: those are its own, from \
    `lateframe record`; a board's RAM dump, stream or log with #LF: lines; Chrome trace JSON; an \
    SQLite export of Nsight Systems; trtexec's times or profile; a Triton trace; OTLP JSON; and, \
    with `--from spinnaker`, a SpiNNaker profile region";

pub(super) const ROCPD: &str = "is a rocprofv3 database; convert it with `rocpd convert -i FILE \
    --output-format pftrace`, and then `traceconv json FILE.pftrace trace.json`";

const ROCPROF_V3: &str = "is rocprofv3's own output; record with `rocprofv3 --output-format \
    pftrace`, and convert that with `traceconv json FILE.pftrace trace.json`";

const XPROF: &str = "is an XProf profile (.xplane.pb); give the .trace.json.gz beside it if there \
    is one, or else `pip install xprof` and convert it with `python -c \"import sys; from \
    xprof.convert.raw_to_tool_data import xspace_to_tool_data as convert; \
    print(convert(sys.argv[1:], 'trace_viewer', {})[0])\" FILE > trace.json`";

/// Where a signature stands, the signature, and what to say.
const SIGNED: [(usize, &[u8], &str); 10] = [
    (
        0,
        b"NVIDIA Tegra Profiler Report",
        "is an Nsight Systems report; convert it with `nsys export --type sqlite FILE`, and give \
         the .sqlite file",
    ),
    (0, b"\xfd7zXZ\0", "is compressed with xz; pipe it in with `xz -dc FILE | lateframe report -`"),
    (
        4,
        b"1AY&SY",
        "is compressed with bzip2; pipe it in with `bzip2 -dc FILE | lateframe report -`",
    ),
    (
        0,
        b"PK\x03\x04",
        "is a zip archive; unpack it with `unzip FILE -d FOLDER`, and give the folder",
    ),
    (
        257,
        b"ustar",
        "is a tar archive; unpack it with `tar -xf FILE`, and give the folder or the files",
    ),
    (0, b"\"Kind\",\"Agent_Id\"", ROCPROF_V3),
    (0, b"\"Guid\",\"Kind\"", ROCPROF_V3),
    (0, b"\"Domain\",\"Function\"", ROCPROF_V3),
    (4, b"ED00", ETDUMP),
    (8, b"ED00", ETDUMP),
];

const ETDUMP: &str = "is an ExecuTorch ETDump; load it with `executorch.devtools.Inspector` and \
    convert its events to Chrome trace JSON, as an `X` event with `name`, `ts` and `dur` for each";

/// For a format that its signature tells for sure.
pub(super) fn by_signature(start: &[u8]) -> Option<&'static str> {
    let has = |at: usize, signature| start.get(at..).is_some_and(|it| it.starts_with(signature));
    SIGNED.iter().find(|it| has(it.0, it.1)).map(|it| it.2)
}

/// For one that has no signature, and so is asked for only when it is not a board's log.
pub(super) fn by_likeness(start: &[u8]) -> Option<&'static str> {
    let holds = |len: usize, text: &str| {
        memchr::memmem::find(&start[..len.min(start.len())], text.as_bytes()).is_some()
    };
    let first_line = start.split(|&byte| byte == b'\n').next()?.to_ascii_lowercase();
    // All three repeat a message as their first field.
    let is_protobuf = start.first() == Some(&b'\n')
        && start.iter().take(64).any(|&byte| byte < b' ' && !byte.is_ascii_whitespace());
    Some(if memchr::memmem::find(&first_line, b"msg timestamp").is_some() && !holds(4096, "{") {
        "is a QNN profiling CSV, which has durations but no timeline, so no frames can be built \
         from it; have qnn-profile-viewer write Chrome trace JSON, with \
         `--reader libQnnChrometraceProfilingReader.so`"
    } else if holds(64, "\"rocprofiler-sdk-tool\"") {
        ROCPROF_V3
    } else if holds(4096, "\"trace_id\": \"0x") && holds(4096, "\"parent_id\"") {
        "is what OpenTelemetry's ConsoleSpanExporter prints, which is not OTLP; write OTLP JSON, \
         as the Collector's file exporter does"
    } else if !is_protobuf {
        return None;
    } else if holds(40, "/host:") || holds(40, "/device:") {
        XPROF
    } else if holds(1024, "telemetry.sdk.") || holds(1024, "service.name") {
        "looks like OTLP in protobuf; write it as JSON, as the Collector's file exporter does \
         with `format: json`"
    } else {
        "looks like a Perfetto protobuf trace; convert it with `traceconv json FILE trace.json`"
    })
}
