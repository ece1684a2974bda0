//! Writes the blocks of the ordinary trace that a board's recording has been turned into.

use lateframe_core::format::{
    Block, ClockSource, FrameRef, Mode, NameId, Record, RecorderId, VERSION, file_header,
};

use super::convert::Converter;
use super::readings;
use super::recording::run_key;
use super::thread::Thread;
use crate::model::SourceId;
use crate::read::lft::push_block as push;

const RECORDER: RecorderId = RecorderId(1);
/// Past every name that a board can have.
const LINKS: NameId = NameId(1 << 13);

impl Converter<'_> {
    /// All but the summary.
    pub(super) fn write(&self, source: SourceId) -> Vec<u8> {
        let (recording, mut out) = (self.recording, file_header(VERSION).to_vec());
        let mut messages = self.alignment.messages.clone();
        messages.sort_by_key(|message| message.2);
        let mut links = Thread { id: LINKS.0.into(), name: "links".into(), ..Thread::default() };
        for (name, sent_ns, received_ns) in messages {
            let (none, start_ns) = (NameId::NONE, sent_ns.min(received_ns));
            let (track, duration_ns, frame) =
                (LINKS, (received_ns - start_ns) as i64, FrameRef::NONE);
            links.put(
                received_ns,
                Record::Kernel {
                    track,
                    name,
                    start_ns,
                    duration_ns,
                    frame,
                    bytes: 0,
                    request: 0,
                    input: 0,
                    output: 0,
                    phase: none,
                    stage: none,
                    in_segment: none,
                    out_segment: none,
                },
            );
        }

        let (domain, boot_id) =
            (&recording.domain(), &format!("board {}", self.alignment.reference));
        let (recorder, monotonic) = (RECORDER, ClockSource::MONOTONIC);
        push(
            &mut out,
            Block::Recording {
                id: source.0.into(),
                started_unix_ns: 0,
                mode: Mode::STREAM,
                pools: &[],
                cores: 0,
            },
        );
        push(
            &mut out,
            Block::Clock {
                id: 0,
                source: monotonic,
                hertz: 1_000_000_000,
                shift: 0,
                reference: monotonic,
                boot_id,
            },
        );
        push(
            &mut out,
            Block::Recorder {
                id: recorder,
                clock: 0,
                pid: recording.header.core + 1,
                image: 0,
                setup_ns: 0,
                span_event_ps: 0,
                other_event_ps: 0,
                domain,
                process_name: domain,
                usage_ps: 0,
            },
        );
        push(
            &mut out,
            Block::Track { recorder, id: LINKS, domain: "ipc", name: &format!("to {domain}") },
        );
        for (id, name) in recording.names().filter(|(id, _)| *id < LINKS) {
            let mut text = &*name.text;
            if self.counters.contains(&id) {
                let others = self.counters.iter().filter(|&&other| other != id);
                let others = others.filter_map(|other| Some(&**self.names.get(other)?));
                text = readings::describe(domain, text, others, &mut out);
            }
            push(&mut out, Block::Name { recorder, id, text });
            if let Some(us) = name.deadline_us {
                push(
                    &mut out,
                    Block::Run {
                        key: run_key(&name.text),
                        started_ns: 0,
                        deadline_ns: u64::from(us) * 1000,
                        joins: false,
                        name: &name.text,
                        milestones: "",
                        pid: 0,
                    },
                );
            }
        }
        for (stream, thread) in (0..).zip(self.threads.values().chain([&links])) {
            for (sequence, records) in (0..).zip(&thread.chunks) {
                push(&mut out, Block::Events { recorder, stream, sequence, offset: 0, records });
            }
        }
        out
    }
}
