//! `syn_prof`'s inferences in a board's trace.

use lateframe_core::firmware;
use lateframe_core::inference::{self, Profiler};
use lateframe_core::name;

use crate::board::{Board, config, wait};
use crate::{figures, report};

#[test]
fn a_command_from_the_shells_task_leaves_no_stage_open() {
    for command in [&b"enable"[..], b"disable"] {
        let board = Board::started(8192, &config());
        let mut profiler: Profiler<_> = Profiler::new(inference::Board::new());
        profiler.enable_layer_trace();
        for id in 0..5 {
            firmware::switch_task(name!("app"));
            profiler.enable();
            profiler.mark_start();
            profiler.mark_preprocess_done();
            profiler.mark_layer_start(0);
            if id == 2 {
                firmware::switch_task(name!("shell"));
                let _span = lateframe_core::span!("command");
                assert!(profiler.command(command).is_ok());
                wait(7);
            }
            firmware::switch_task(name!("app"));
            wait(500);
            profiler.mark_npu_done();
            profiler.mark_end();
            assert_eq!(profiler.last().is_none(), id == 2);
        }
        let found = report(&board.dump());
        assert!(found["frames"]["count"] == 4 && found["frames"]["dropped"] == 1);
        assert_eq!(found["health"]["unfinished_spans"], 0);
        assert_eq!(figures(&found, "npu", ["count", "total_ns"]), [5, 2_507_000]);
        assert_eq!(figures(&found, "command", ["total_ns"]), [7000]);
    }
}

#[test]
fn the_result_and_the_trace_agree_when_a_mark_is_skipped() {
    let board = Board::started(4096, &config());
    let mut profiler: Profiler<_> = Profiler::new(inference::Board::new());
    profiler.enable();
    profiler.mark_start();
    wait(1000);
    profiler.mark_npu_done();
    wait(50);
    profiler.mark_end();
    let (last, found) = (profiler.last().unwrap(), report(&board.dump()));
    assert_eq!([last.preprocess_us, last.npu_us, last.postprocess_us], [1000, 0, 50]);
    let total_ns = |name| figures(&found, name, ["total_ns"])[0];
    assert_eq!(["preprocess", "postprocess"].map(total_ns), [1_000_000, 50_000]);
}
