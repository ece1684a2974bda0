//! Input that never ends, or expands without bound, is refused at its stated limit, under a cap on memory and CPU time.

use std::fs;
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::harness::{LATEFRAME, Ran, Sandbox, run, spans, tests};

tests![
    chrome_json_stops_at_each_limit,
    other_input_stops_at_its_size,
    compressed_input_stops_at_its_ratio,
    a_padded_trace_is_not_copied_to_its_end,
    running_out_of_memory_gets_a_sentence
];

const BOARD: &[u8] =
    include_bytes!("../../../lateframe-analysis/tests/frozen/format-1/board/ring-dump.bin");

/// With that much address space, 20 s, and files of at most 100 MB.
fn capped(sandbox: &Sandbox, megabytes: u32, arguments: &str) -> Command {
    let caps = format!("ulimit -v {megabytes}000; ulimit -t 20; ulimit -f 195000");
    let mut command = sandbox.inside(Command::new("sh"));
    command.args(["-c", &format!(r#"{caps}; exec "$0" "$@""#), LATEFRAME]);
    command.args(arguments.split(' '));
    command
}

/// Writes `start` and then each `piece` to the command, for as long as it reads.
fn feed(sandbox: &Sandbox, arguments: &str, start: &[u8], piece: impl Fn(u64) -> String) -> Ran {
    let mut command = capped(sandbox, 1048, arguments);
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let mut input = BufWriter::new(child.stdin.take().unwrap());
    let _ = input.write_all(start);
    let _ = (0..).map(piece).try_for_each(|text| input.write_all(text.as_bytes()));
    Ran::from(child.wait_with_output().unwrap()).expect(2)
}

fn chrome_json_stops_at_each_limit(sandbox: &Sandbox) {
    let events = |fields: &dyn Fn(u64) -> String| {
        feed(sandbox, "report -", b"[", |at| {
            format!(r#"{{"ph":"X","ts":{at},"dur":1,{}}},"#, fields(at))
        })
    };
    let long = "n".repeat(500_000);
    events(&|at| format!(r#""name":"{at}""#)).says("limit of 2,000,000 distinct names");
    events(&|at| format!(r#""name":"{at}{long}""#)).says("bytes of distinct names");
    events(&|at| format!(r#""tid":{at}"#)).says("limit of 250,000 threads");
    events(&|at| format!(r#""args":{{"frame_id":1,"run":"{at}"}}"#)).says("limit of 250,000 runs");
    feed(sandbox, "report -", br#"[{"name":""#, |_| long.clone()).says("limit of 128 MiB");
    feed(sandbox, "report -", br#"[{"args":"#, |_| "[".into()).says("limit of 200");
}

fn other_input_stops_at_its_size(sandbox: &Sandbox) {
    let zeros = |arguments, start| feed(sandbox, arguments, start, |_| "\0".repeat(1 << 16));
    zeros("report -", BOARD).says("256 MiB");
    zeros("report -", b"").says("is not a trace");
    zeros("report - --from spinnaker", b"").says("128 MiB");
    zeros("check none.lft --budget /dev/stdin", b"").says("1 MiB");
}

/// `start`, and then members of about 1 MB of `piece`, for 5 GB.
fn bomb(start: &[u8], piece: &str) -> Vec<u8> {
    let member = |bytes: &[u8]| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    };
    let filling = piece.repeat(1_000_000 / piece.len());
    [member(start), member(filling.as_bytes()).repeat(5000)].concat()
}

fn compressed_input_stops_at_its_ratio(sandbox: &Sandbox) {
    let event = br#"[{"ph":"X","ts":1,"dur":1},"#;
    let shapes: [(&[u8], &str); 5] =
        [(event, " "), (event, "0,"), (br#"[{"name":""#, "n"), (BOARD, "\0"), (b"boot", "\n")];
    for (start, piece) in shapes {
        fs::write(sandbox.path("bomb.gz"), bomb(start, piece)).unwrap();
        run(&mut capped(sandbox, 500, "report bomb.gz"))
            .expect(2)
            .says("bomb.gz: it expands past the limit of 200 times");
    }
    let mut piped = capped(sandbox, 500, "export - --format chrome -o out.json");
    run(piped.stdin(fs::File::open(sandbox.path("bomb.gz")).unwrap()))
        .expect(2)
        .says("standard input: it expands");
    assert_eq!(sandbox.files(), ["bomb.gz"]);
}

fn a_padded_trace_is_not_copied_to_its_end(sandbox: &Sandbox) {
    sandbox.record("", || spans("work", 10));
    let trace = fs::read(sandbox.path("trace.lft")).unwrap();
    fs::write(sandbox.path("padded.gz"), bomb(&trace, "\0")).unwrap();
    run(&mut capped(sandbox, 500, "report padded.gz")).expect(2).says("64 MiB of padding");
    feed(sandbox, "report -", &trace, |_| "\0".repeat(1 << 16)).says("64 MiB of padding");
}

/// An export holds the arguments, which no other limit bounds.
fn running_out_of_memory_gets_a_sentence(sandbox: &Sandbox) {
    let event = format!(r#"{{"ph":"X","ts":1,"dur":1,"args":{{"a":"{}"}}}},"#, "a".repeat(100_000));
    fs::write(sandbox.path("large.json"), format!("[{}", event.repeat(700))).unwrap();
    let ran = run(&mut capped(sandbox, 100, "export large.json --format chrome -o out.json"));
    assert_eq!(ran.expect(2).says("needs more memory").stderr.lines().count(), 1);
    assert_eq!(sandbox.files(), ["large.json"]);
}
