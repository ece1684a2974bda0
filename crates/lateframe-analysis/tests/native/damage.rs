//! No cut or damage goes unnoticed, and none makes the reader panic.

use lateframe_core::format::{
    Block, FILE_HEADER_LEN, FrameRef, NameId, Outcome, Record, RunKey, Ticks, Value, block_len,
};

use crate::builder::{Builder, END, begin, chunk, name, report};

/// Three chunks with one span `a` each, and where each one's block ends.
fn sample() -> (Vec<u8>, Vec<usize>) {
    let (mut trace, mut ends) = (Builder::new(), Vec::new());
    let run = RunKey(5);
    trace.block(Block::Run {
        key: run,
        started_ns: 0,
        deadline_ns: 9,
        joins: false,
        name: "run",
        milestones: "",
        pid: 0,
    });
    trace.block(Block::Pair { clock: 0, before: Ticks(1), width_ticks: 1, reference_ns: 1 });
    for id in 0..3 {
        let (frame, none) = (FrameRef { run, id }, NameId::NONE);
        let kernel = Record::Kernel {
            track: none,
            name: name('c'),
            start_ns: 4,
            duration_ns: 9,
            frame,
            bytes: 1,
            request: 2,
            input: 3,
            output: 4,
            phase: name('d'),
            stage: none,
            in_segment: none,
            out_segment: none,
        };
        let records = [
            Record::FrameBegin { frame, at_ns: 1 },
            Record::Wait { frame, stage: name('b'), resource: name('e') },
            Record::Stage { name: name('b'), frame },
            begin('a'),
            Record::Argument { under: 1, name: name('f'), value: Value::Text("text") },
            Record::Counter { name: name('f'), value: Value::Float(0.1) },
            kernel,
            END,
            END,
            Record::FrameEnd { frame, outcome: Outcome::FINISHED, reason: none },
        ];
        let timed: Vec<_> = (id * 100..).zip(records).collect();
        ends.push(trace.events(1, id as u32, 0, &chunk(id * 100, &timed)).0.len());
    }
    (trace.close(30), ends)
}

fn finished(report: &serde_json::Value) -> usize {
    report["frames"]["count"].as_u64().unwrap() as usize
}

#[test]
fn a_cut_at_any_byte_is_noticed_and_keeps_every_whole_block() {
    let (bytes, ends) = sample();
    assert_eq!(report(&bytes).unwrap()["health"]["intact"], true);
    for len in 0..bytes.len() {
        let Ok(found) = report(&bytes[..len]) else {
            assert!(len < FILE_HEADER_LEN, "{len}");
            continue;
        };
        assert_eq!(finished(&found), ends.iter().filter(|&&end| end <= len).count(), "{len}");
        assert!(found["health"]["warnings"][0].as_str().unwrap().contains("cut off"), "{len}");
    }
}

#[test]
fn a_flip_of_any_byte_is_noticed_and_costs_at_most_its_block() {
    let (bytes, _) = sample();
    // The signature, the version and the clock cannot be done without.
    let essential = FILE_HEADER_LEN + block_len(&bytes[FILE_HEADER_LEN..]).unwrap();
    for at in 0..bytes.len() {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x55;
        match report(&damaged) {
            Ok(found) => {
                assert!(found["health"]["intact"] == false && finished(&found) >= 2, "{at}")
            }
            Err(_) => assert!(at < essential, "{at}"),
        }
    }
}

#[test]
fn a_whole_block_that_is_missing_is_noticed() {
    let (mut bytes, ends) = sample();
    bytes.drain(ends[0]..ends[1]);
    let found = report(&bytes).unwrap();
    assert_eq!((finished(&found), &found["health"]["missing_events"]), (2, &10.into()));
    assert_eq!(found["health"]["intact"], false);
}

#[test]
fn a_second_trace_after_the_first_is_not_mixed_in() {
    let found = report(&sample().0.repeat(2)).unwrap();
    assert_eq!(finished(&found), 3);
    assert!(found["health"]["warnings"][0].as_str().unwrap().contains("after the end"));
}

#[test]
fn nonsense_under_a_good_checksum_is_survived() {
    let (bytes, _) = sample();
    let mut random = fastrand::Rng::with_seed(2);
    let mut opened = 0;
    for _ in 0..2000 {
        let (mut nonsense, mut at) = (bytes.clone(), FILE_HEADER_LEN);
        while let Some(len) = block_len(&nonsense[at..]) {
            let block = &mut nonsense[at..at + len];
            if random.u8(..4) == 0 {
                // A run of 0xff makes the largest numbers.
                let (from, value) =
                    (random.usize(8..len), [0xff, random.u8(..)][random.usize(..2)]);
                block[from..len.min(from + random.usize(1..10))].fill(value);
                let checksum = crc32fast::hash(&block[6..]);
                block[2..6].copy_from_slice(&checksum.to_le_bytes());
            }
            at += len;
        }
        opened += u32::from(report(&nonsense).is_ok());
    }
    assert!(opened > 1000, "{opened}");
}

#[test]
fn a_file_of_false_block_headers_is_given_up_on() {
    let mut bytes = Builder::new().0;
    bytes.extend([0xb7, b'l', 0, 0, 0, 0, 0xff, 0xff].repeat(2 << 20));
    assert_eq!(report(&bytes).unwrap()["health"]["intact"], false);
}
