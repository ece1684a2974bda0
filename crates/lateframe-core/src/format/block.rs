//! What the blocks of a file hold. Their order carries no meaning, except that `Recording` comes
//! first and `Summary` last, and a block that is repeated counts once.

use super::field::{Field, Malformed, Output, payloads};
use super::types::{ClockSource, Mode, NameId, RecorderId, RunKey, Subject, Ticks};

/// The length of a `Summary` block. It is padded to this, so rewriting one needs no more disk.
pub const SUMMARY_LEN: usize = 132;

payloads! {
    /// One checksummed piece of a file.
    pub enum Block<'a> {
        1 => Recording {
            id: u64,
            started_unix_ns: u64,
            mode: Mode,
            /// The folder with the pools, which holds the newest events until the file is closed.
            pools: &'a [u8],
            /// How many cores the recording's process could use, or 0.
            cores: u32,
        },
        2 => Clock {
            id: u32,
            source: ClockSource,
            /// Ticks a second before the shift, or 0 where the pairs give the rate.
            hertz: u64,
            /// How many low bits the recorder dropped from each reading.
            shift: u32,
            /// The clock that pairs, sensor times and kernel times are on.
            reference: ClockSource,
            /// Clocks of one boot share their reference clock's zero.
            boot_id: &'a str,
        },
        /// The reference clock read `reference_ns` between `before` and `width_ticks` later.
        3 => Pair { clock: u32, before: Ticks, width_ticks: u64, reference_ns: u64 },
        4 => Recorder {
            id: RecorderId,
            clock: u32,
            pid: u32,
            /// Tells apart the programs that one process id ran, before and after `exec`.
            image: u32,
            setup_ns: u64,
            /// What a begin or an end cost when measured at set-up.
            span_event_ps: u64,
            /// What the begin of a stage cost, which stands for every extended record.
            other_event_ps: u64,
            domain: &'a str,
            process_name: &'a str,
            /// What the two readings behind a `Usage` record cost.
            usage_ps: u64,
        },
        5 => Name { recorder: RecorderId, id: NameId, text: &'a str },
        6 => Track { recorder: RecorderId, id: NameId, domain: &'a str, name: &'a str },
        7 => Run {
            key: RunKey,
            /// On the reference clock.
            started_ns: u64,
            /// 0 for none.
            deadline_ns: u64,
            /// The key stands for whichever instance of this name was running at the time.
            joins: bool,
            name: &'a str,
            /// Each of its [`MilestoneDeadlines`](super::MilestoneDeadlines), one after another.
            milestones: &'a str,
/// The process that made it, or 0.
pid: u32,
        },
        /// The run's frames whose begin was recorded before this time are warm-up.
        8 => Warmup { recorder: RecorderId, run: RunKey, until: Ticks },
        /// A chunk's records from byte `offset` on. A stream has one writer and numbers its chunks.
        9 => Events { recorder: RecorderId, stream: u32, sequence: u32, offset: u32, records: &'a [u8] },
        10 => Summary {
            /// Where this block starts, so that missing blocks are noticed.
            offset: u64,
            /// The recording has ended and its pools are in the file.
            closed: bool,
            totals: Totals,
        },
        /// Detail was discarded on purpose. Times are on the reference clock.
        11 => Sifted {
            events: u64,
            /// The first and last time of all that was recorded, kept or not.
            first_ns: u64,
            last_ns: u64,
            /// What the discarded events would have added to the health.
            unfinished_spans: u64,
            events_cost_ns: u64,
            setup_ns: u64,
        },
        /// A time from which nothing was discarded.
        12 => Kept { from_ns: u64, to_ns: u64 },
        /// Stands in for discarded detail. The fields up to `detail` say of what.
        13 => Statistic {
            of: Subject,
            number: u64,
            name: &'a str,
            domain: &'a str,
            detail: &'a str,
            count: u64,
            total: u64,
            min: u64,
            max: u64,
            /// [`Numbers`](super::Numbers), whose meaning goes by the subject.
            sums: &'a [u8],
            /// Each power of two has 2^`bits` buckets.
            bits: u32,
            /// `Numbers` in pairs: how many buckets on from the last, and the count there.
            buckets: &'a [u8],
        },
        /// What is kept of a stream, as chunks of their own. The last part says up to which byte of
        /// which of the stream's chunks they stand for it; the others have 0 there.
        14 => Abridged { recorder: RecorderId, stream: u32, part: u32, sequence: u32, len: u32, records: &'a [u8] },
        /// A [section](super::board::Section) of a firmware recorder's buffer, in a byte stream.
        15 => Board { core: u32, boot: u32, section: u32, bytes: &'a [u8] },
        /// Says what the readings of this name in this domain are.
        16 => Counter {
            /// 1 raw, 2 delta, 3 normalised.
            mode: u32,
            /// The power of ten that turns a reading into the unit.
            exponent: i64,
            /// Its share of what reading its list once cost at set-up, or 0.
            read_ps: u64,
            domain: &'a str,
            unit: &'a str,
            /// Why there are no readings, and the remedy.
            problem: &'a str,
            name: &'a str,
        },
        /// The recorder's `Relayed` records with this `link` hold the log of a remote domain.
        17 => Remote { recorder: RecorderId, link: u32, domain: &'a str },
        /// On a link: the domain's clock read `ticks` between these times on the reference clock.
        18 => Bracket { ticks: u64, before_ns: u64, after_ns: u64 },
        /// Ends a link. With no `problem`, all of the domain's log has come.
        19 => Unlinked { problem: &'a str },
        /// The recorder's streams may hold `Layer` records, which a reader needs beforehand.
        40 => Layered { recorder: RecorderId },
        /// The same for `Launched` records.
        41 => Launches { recorder: RecorderId },
        /// A track for tasks that take turns with others on `thread`. Its ids are a series of their own.
        20 => Task { recorder: RecorderId, id: u32, thread: u64, name: &'a str },
        /// The recorder's pool was read to its end.
        21 => Left {
            recorder: RecorderId,
            /// When its process was last known to be running, on the reference clock.
            at_ns: u64,
            /// A ring overwrote none of its events from this time on.
            whole_from_ns: u64,
            /// It, or a child that it forked, may have been paused until this time.
            paused_until_ns: u64,
            /// Its process died unwatched, at any time after `at_ns`.
            is_end_unseen: bool,
        },
        /// A thread dropped `count` events between two times, which makes `total` so far.
        22 => Lost {
            recorder: RecorderId,
            thread: u64,
            /// The device's track that they were for, or none for the thread's own.
            track: NameId,
            count: u64,
            total: u64,
            from: Ticks,
            to: Ticks,
        },
        /// How the recording ended. It comes just before the last summary.
        23 => Ended {
            /// Its command failed, or its last process was killed.
            has_failed: bool,
            /// A process was still recording.
            is_cut_short: bool,
            is_snapshot: bool,
            /// It is sifted, or has a `Since` block.
            is_partial: bool,
            /// The system's error number for the last process that got no pool.
            pool_error: u32,
            /// How many pools were asked for.
            recorders: u32,
            /// Stands for the process whose later workers may reopen the trace, or is 0.
            family: u64,
        },
        /// A forked child's thread made its pool between these times on the reference clock.
        24 => SetUp { recorder: RecorderId, thread: u64, from_ns: u64, to_ns: u64 },
        /// The recorder's streams may hold `Name` and `Run` records, which a reader needs beforehand.
        25 => Inline { recorder: RecorderId },
        /// The trace is only what began from this time on the reference clock.
        26 => Since { from_ns: u64 },
        /// Its processes could not reach the recording with this id, and are read with that one.
        27 => Beside { recording: u64 },
        /// The recorder's streams hold evidence about other recorders' threads, and no events.
        28 => Evidence { recorder: RecorderId },
    }
}

macro_rules! totals {
    ($($(#[$meta:meta])* $field:ident,)*) => {
        /// The accounts of a recording. The events attempted are `committed + dropped`.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct Totals {
            $($(#[$meta])* pub $field: u64,)*
        }

        impl Totals {
            pub const FIELDS: usize = [$(stringify!($field)),*].len();

            pub fn to_array(self) -> [u64; Self::FIELDS] {
                [$(self.$field),*]
            }

            pub fn from_array([$($field),*]: [u64; Self::FIELDS]) -> Self {
                Self { $($field),* }
            }

            /// Adds every count of `other`.
            pub fn add(&mut self, other: &Self) {
                $(self.$field = self.$field.saturating_add(other.$field);)*
            }
        }

        impl Field<'_> for Totals {
            fn put(&self, out: &mut Output) {
                $(self.$field.put(out);)*
            }

            fn take(input: &mut &[u8]) -> Result<Self, Malformed> {
                Ok(Self { $($field: Field::take(input)?),* })
            }
        }
    };
}

totals! {
    /// Events written to a chunk. Those not in the file are over the cap, unwritten or overwritten.
    committed,
    /// Events that found no room in a pool, or were nested too deep.
    dropped,
    /// Those of `dropped` that were nested too deep.
    too_deep,
    /// Committed events left out because the file had reached its size cap.
    over_cap,
    /// Committed events left out because writing the file failed.
    unwritten,
    /// The system's error number for the last failed write.
    write_error,
    /// Times that a name, run or track found no room.
    overflowed_names,
    /// Guard-free ends with no span to end.
    unmatched_ends,
    /// Processes that could not set up a pool.
    unrecorded_processes,
    pauses,
    /// CPU time that the drain used.
    drain_cpu_ns,
}
