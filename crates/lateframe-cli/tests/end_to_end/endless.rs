//! Input that never ends is refused at its stated limit, under a cap on memory and CPU time.

use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use crate::harness::{LATEFRAME, Ran, Sandbox, tests};

tests![chrome_json_stops_at_each_limit, other_input_stops_at_its_size];

/// 1 GiB of address space, and 20 s.
const CAPPED: &str = r#"ulimit -v 1048576; ulimit -t 20; exec "$0" "$@""#;

/// Writes `start` and then each `piece` to the command, for as long as it reads.
fn feed(sandbox: &Sandbox, arguments: &str, start: &[u8], piece: impl Fn(u64) -> String) -> Ran {
    let mut command = sandbox.inside(Command::new("sh"));
    command.args(["-c", CAPPED, LATEFRAME]).args(arguments.split(' '));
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
    let board =
        include_bytes!("../../../lateframe-analysis/tests/frozen/format-1/board/ring-dump.bin");
    let zeros = |arguments, start| feed(sandbox, arguments, start, |_| "\0".repeat(1 << 16));
    zeros("report -", &board[..]).says("256 MiB");
    zeros("report -", b"").says("is not a trace");
    zeros("report - --from spinnaker", b"").says("128 MiB");
    zeros("check none.lft --budget /dev/stdin", b"").says("1 MiB");
}
