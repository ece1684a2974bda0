//! The slot protocol's own source, under every order of memory accesses that loom can find.

#[path = "../src/pool/slot.rs"]
#[allow(dead_code, unreachable_pub, unfulfilled_lint_expectations)]
mod slot;
#[path = "../src/pool/slot_table.rs"]
#[allow(dead_code)]
mod slot_table;

use lateframe_pool::Step;
use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::sync::atomic::{self, AtomicU64, Ordering::Relaxed};
use loom::thread;
use slot::{Claim, Commit, Slot};
use slot_table::{Counts, SlotTable};

const NEVER: u64 = 0;
const ALWAYS: u64 = u64::MAX;

/// A chunk has two records of one byte. Each holds its writer's ticket.
#[derive(Default)]
struct Shared<Byte> {
    slot: Slot,
    bytes: [Byte; 2],
    overwritten_ns: AtomicU64,
}

fn claim(ticket: u64) -> Claim {
    Claim { ticket, stream: ticket as u32, sequence: 0 }
}

impl<Byte> Shared<Byte> {
    /// Gives how many records it wrote.
    fn fill(&self, ticket: u64, overwrite_before: u64, records: usize, put: impl Fn(&Byte)) -> u64 {
        let overwrite =
            (overwrite_before != NEVER).then_some((overwrite_before, &self.overwritten_ns));
        let Some(mut commit) = self.slot.claim(claim(ticket), overwrite) else {
            return 0;
        };
        for byte in &self.bytes[..records] {
            put(byte);
            commit = commit.after(1, 1);
            commit.publish(&self.slot.commit);
        }
        self.slot.seal(ticket + 1, 1000 * ticket);
        records as u64
    }

    fn committed(&self) -> u64 {
        Commit(self.slot.commit.load(Relaxed)).events()
    }
}

/// Loom fails the test at any access to one of these that is not ordered against the others.
type Plain = UnsafeCell<u64>;

impl Shared<Plain> {
    fn write(&self, ticket: u64, overwrite_before: u64, records: usize) -> u64 {
        // SAFETY: loom checks that no other thread is using it.
        self.fill(ticket, overwrite_before, records, |it| it.with_mut(|it| unsafe { *it = ticket }))
    }

    /// Gives the records that it took.
    fn drain(&self) -> Vec<u64> {
        let Some(chunk) = self.slot.chunk(0, 0) else { return Vec::new() };
        assert_eq!(u64::from(chunk.stream), chunk.ticket);
        let new = &self.bytes[chunk.drained.len()..chunk.commit.len()];
        // SAFETY: as above.
        let taken = new.iter().map(|byte| byte.with(|it| unsafe { *it })).collect();
        self.slot.mark_drained(&chunk);
        taken
    }
}

fn spawn<T: 'static, R: 'static>(shared: &Arc<T>, work: fn(&T) -> R) -> thread::JoinHandle<R> {
    let shared = Arc::clone(shared);
    thread::spawn(move || work(&shared))
}

#[test]
fn the_drain_takes_each_record_once_while_it_is_being_written() {
    loom::model(|| {
        let shared = Arc::new(Shared::<Plain>::default());
        // This way round, since loom then also tries the drain between any two of the writer's stores.
        let drain = spawn(&shared, |it| [it.drain(), it.drain()].concat());
        shared.write(1, NEVER, 2);
        let mut taken = drain.join().unwrap();
        taken.extend(shared.drain());
        assert_eq!((taken, shared.committed()), (vec![1, 1], 2));
    });
}

#[test]
fn a_slot_that_the_drain_frees_is_not_written_while_it_is_still_read() {
    loom::model(|| {
        let shared = Arc::new(Shared::<Plain>::default());
        shared.write(1, NEVER, 2);
        let writer = spawn(&shared, |it| it.write(2, NEVER, 1));
        assert_eq!(shared.drain(), [1, 1]);
        let written = writer.join().unwrap();
        assert_eq!(shared.drain(), vec![2; written as usize]);
        assert_eq!(shared.committed(), 2 + written);
    });
}

#[test]
fn writers_that_race_for_a_rings_slot_take_turns_and_lose_no_count() {
    loom::model(|| {
        let shared = Arc::new(Shared::<Plain>::default());
        let other = spawn(&shared, |it| it.write(1, ALWAYS, 2));
        let written = shared.write(2, ALWAYS, 1) + other.join().unwrap();
        assert!(written > 0 && written == shared.committed());
    });
}

#[test]
fn a_snapshot_never_keeps_a_copy_that_a_ring_wrote_over() {
    loom::model(|| {
        // This race is meant, so its bytes are atomic.
        let shared = Arc::new(Shared::<AtomicU64>::default());
        shared.fill(1, NEVER, 2, |it| it.store(1, Relaxed));
        let writer = spawn(&shared, |it| it.fill(2, ALWAYS, 1, |it| it.store(2, Relaxed)));
        if let Some(chunk) = shared.slot.chunk(0, 0) {
            let copy = shared.bytes[..chunk.commit.len()].iter().map(|it| it.load(Relaxed));
            let copy: Vec<_> = copy.chain([chunk.stream.into()]).collect();
            if shared.slot.still_holds(&chunk) {
                assert!(copy.iter().all(|&it| it == chunk.ticket), "{copy:?} of {}", chunk.ticket);
                assert!(chunk.ticket == 2 || chunk.commit.len() == 2);
                // A snapshot that lacks the older chunk knows up to when events are gone.
                assert!(chunk.ticket == 1 || shared.overwritten_ns.load(Relaxed) == 1000);
            }
        }
        writer.join().unwrap();
    });
}

/// Two slots, each with the memory that must be readied before anyone looks at it.
#[derive(Default)]
struct Growing {
    counts: Counts,
    slots: [Slot; 2],
    is_populated: [AtomicU64; 2],
}

impl Growing {
    fn table(&self) -> SlotTable<'_> {
        SlotTable { counts: &self.counts, slots: &self.slots }
    }

    /// Writes one event in a chunk of its own, and gives the slot.
    fn write(&self, ticket: u64) -> Option<usize> {
        let populate = |at: usize| {
            self.is_populated[at].store(1, Relaxed);
            true
        };
        let (at, empty) = self.table().claim(claim(ticket), populate)?;
        assert_eq!(self.is_populated[at].load(Relaxed), 1);
        empty.after(1, 1).publish(&self.slots[at].commit);
        self.table().seal(at, ticket + 1, 0);
        Some(at)
    }

    /// Gives the events that it took.
    fn drain(&self) -> u64 {
        let take = |(at, slot): (usize, &Slot)| {
            assert_eq!(self.is_populated[at].load(Relaxed), 1);
            let chunk = slot.chunk(0, at).filter(|chunk| chunk.sealed)?;
            self.table().mark_drained(&chunk);
            Some(chunk.undrained_events())
        };
        self.table().grown().iter().enumerate().filter_map(take).sum()
    }
}

/// A claim has so many steps that every order would take a minute.
fn with_few_switches(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

#[test]
fn writers_that_race_to_grow_a_table_each_get_a_slot() {
    with_few_switches(|| {
        let shared = Arc::new(Growing::default());
        let other = spawn(&shared, |it| it.write(1));
        let mut slots = [shared.write(2), other.join().unwrap()];
        slots.sort_unstable();
        assert_eq!((slots, shared.drain()), ([Some(0), Some(1)], 2));
    });
}

#[test]
fn the_drain_looks_only_at_slots_that_have_their_memory() {
    with_few_switches(|| {
        let shared = Arc::new(Growing::default());
        shared.write(1);
        let drain = spawn(&shared, Growing::drain);
        assert!(shared.write(2).is_some());
        assert_eq!(drain.join().unwrap() + shared.drain(), 2);
    });
}

#[test]
fn a_table_does_not_grow_while_the_drain_keeps_up() {
    loom::model(|| {
        let shared = Growing::default();
        for ticket in 0..3 {
            assert_eq!((shared.write(ticket), shared.drain()), (Some(0), 1));
        }
    });
}
