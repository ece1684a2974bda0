//! Chunks become one thread's spans.

use lateframe_core::format::{Block, FrameRef, Record, RunKey};

use crate::builder::{Builder, END, begin, chunk, name, report, spans};

#[test]
fn two_copies_of_the_recorder_nest_on_one_thread() {
    let frame = FrameRef { run: RunKey(5), id: 0 };
    let mut trace = Builder::new();
    trace.block(Block::Run {
        key: frame.run,
        started_ns: 0,
        deadline_ns: 0,
        joins: false,
        name: "run",
        milestones: "",
        pid: 0,
    });
    let stage = Record::Stage { name: name('a'), frame };
    trace.events(1, 0, 0, &chunk(0, &[(10, stage), (30, begin('c')), (35, END), (100, END)]));
    trace.events(2, 0, 0, &chunk(15, &[(20, begin('b')), (60, END)]));
    let found = report(&trace.close(6)).unwrap();
    assert_eq!(spans(&found), [("a", 1, 90, 50), ("b", 1, 40, 35), ("c", 1, 5, 5)]);
    assert!(found["spans"].as_array().unwrap().iter().all(|row| row["stage"] == "a"));
}

#[test]
fn pieces_may_repeat_overlap_and_come_in_any_order() {
    let first = chunk(0, &[(1, begin('a')), (3, END), (4, begin('a')), (8, END)]);
    let second = chunk(9, &[(10, begin('b')), (20, END)]);
    let (mut trace, cut) = (Builder::new(), first.len() - 6);
    trace.events(1, 1, 0, &second).events(1, 0, cut - 2, &first[cut - 2..]);
    trace.events(1, 0, 0, &first[..cut]).events(1, 1, 0, &second);
    let found = report(&trace.close(6)).unwrap();
    assert_eq!(spans(&found), [("a", 2, 6, 6), ("b", 1, 10, 10)]);
    assert_eq!(
        (&found["health"]["events"], &found["health"]["lost_events"]),
        (&6.into(), &0.into())
    );
}

#[test]
fn a_missing_chunk_costs_only_the_spans_that_ended_in_it() {
    let open = |letter, age_ticks| {
        (500, Record::Open { name: name(letter), age_ticks, frame: FrameRef::NONE })
    };
    let mut trace = Builder::new();
    trace.events(1, 0, 0, &chunk(0, &[(10, begin('a')), (20, begin('b'))]));
    // Chunk 1 ended `b` and began `c`.
    trace.events(1, 2, 0, &chunk(500, &[open('a', 490), open('c', 100), (550, END), (600, END)]));
    let found = report(&trace.close(6)).unwrap();
    assert_eq!(spans(&found), [("a", 1, 590, 60), ("c", 1, 150, 50)]);
    assert_eq!(
        (&found["health"]["unfinished_spans"], &found["health"]["lost_events"]),
        (&1.into(), &2.into())
    );
}

#[test]
fn what_a_later_release_adds_is_skipped_without_shifting_time() {
    let records = [(10, begin('a')), (40, Record::Unknown { kind: 63 }), (50, END)];
    let mut trace = Builder::new();
    trace.block(Block::Unknown { kind: 200 }).events(1, 0, 0, &chunk(0, &records));
    let found = report(&trace.close(3)).unwrap();
    assert_eq!(
        (spans(&found), &found["health"]["lost_events"]),
        (vec![("a", 1, 40, 40)], &0.into())
    );
    assert!(found["health"]["warnings"][0].as_str().unwrap().starts_with("2 items skipped"));
}

#[test]
fn random_nesting_gives_the_figures_of_a_plain_stack() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut records, mut stack, mut time) = (Vec::new(), Vec::<(usize, u64, u64)>::new(), 0);
    let mut expected = ["a", "b", "c"].map(|name| (name, 0, 0, 0));
    while records.len() < 8000 || !stack.is_empty() {
        time += if random.u8(..50) == 0 { random.u64(..1 << 24) } else { random.u64(..100) };
        // It climbs past 100 deep and comes down again.
        let climbing = records.len() < 8000 && random.u8(..10) < [7, 3][records.len() / 400 % 2];
        match stack.pop_if(|_| !climbing) {
            None => {
                stack.push((random.usize(..3), time, 0));
                records.push((time, begin(['a', 'b', 'c'][stack[stack.len() - 1].0])));
            }
            Some((which, start, inside)) => {
                let (row, total) = (&mut expected[which], time - start);
                *row = (row.0, row.1 + 1, row.2 + total, row.3 + total - inside);
                stack.last_mut().into_iter().for_each(|parent| parent.2 += total);
                records.push((time, END));
            }
        }
    }
    let bytes = Builder::new().events(1, 0, 0, &chunk(0, &records)).close(records.len() as u64);
    assert_eq!(spans(&report(&bytes).unwrap()), expected);
}
