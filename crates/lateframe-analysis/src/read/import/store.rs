//! Imported events, as they are held in memory.

use std::num::NonZeroU32;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::importer::OverLimit;
use super::names::Named;
use crate::model::{Counter, DomainId, FrameId, Link, Marker, NameId, Time, TrackId};
use crate::read::intervals::partition_near;
use crate::spill::{encode, items};

/// How many slices of a queue are looked at that start at one time.
const MOST_AT_ONCE: usize = 64;

/// A place in one of the lists, which costs nothing more as an `Option`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::read) struct Place(NonZeroU32);

impl Place {
    /// That of the last item.
    pub(in crate::read) fn last_of<T>(list: &[T]) -> Option<Self> {
        NonZeroU32::new(list.len() as u32).map(Self)
    }

    pub(in crate::read) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::read) enum Kind {
    /// It nests with the others of its thread.
    Nested,
    /// It nests, and is its frame itself, so those directly inside it are the stages.
    Frame,
    /// Work on a device, or one of many requests, which may overlap anything.
    Free,
    /// It describes time that other spans account for.
    Overlay,
    /// A begin whose end never came. Its `end` is the latest time.
    Unfinished,
    /// A complete event with no duration.
    Endless,
}

/// There is one for each span, so it is kept small.
#[derive(Clone, Copy)]
pub(in crate::read) struct Slice {
    pub(in crate::read) start: Time,
    pub(in crate::read) end: Time,
    pub(in crate::read) name: NameId,
    /// In `Frames`.
    pub(in crate::read) frame: Option<Place>,
    /// In `Store::details`.
    pub(in crate::read) details: Option<Place>,
    pub(in crate::read) kind: Kind,
    /// Numbers were taken out of its name.
    pub(in crate::read) is_numbered: bool,
}

impl Slice {
    #[inline(always)]
    pub(in crate::read) fn new(kind: Kind, name: NameId, start: Time, end: Time) -> Self {
        Self { start, end, name, frame: None, details: None, kind, is_numbered: false }
    }
}

const _: () = assert!(size_of::<Slice>() == 32);

/// What only some spans have.
#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub(in crate::read) struct Details {
    /// Where it is not its track's.
    pub(in crate::read) domain: Option<DomainId>,
    pub(in crate::read) operator: Option<NameId>,
    /// The id of the launch that began this device work.
    pub(in crate::read) launch: Option<u64>,
    /// The track of the span that called this one, and until when it waited.
    pub(in crate::read) caller: Option<(TrackId, Time)>,
    /// The time that async spans nested inside this one took.
    pub(in crate::read) inner_ns: u64,
    /// JSON objects in `Store::arguments`, each followed by a zero byte.
    pub(in crate::read) arguments: Range<usize>,
    /// Further arguments, in `Store::values`.
    pub(in crate::read) values: Range<usize>,
    /// In `Store::batches`.
    pub(in crate::read) batch: Range<u32>,
    /// In `Store::links`.
    pub(in crate::read) links: Range<u32>,
}

#[derive(Default)]
pub(in crate::read) struct Store {
    /// Each track's, by start and then longest first, once the file has been read.
    pub(in crate::read) slices: Vec<(TrackId, Vec<Slice>)>,
    /// Each is encoded, which takes a sixth of the room.
    details: Vec<u8>,
    pub(in crate::read) arguments: Vec<u8>,
    /// Encoded pairs of a name and a value.
    pub(in crate::read) values: Vec<u8>,
    pub(in crate::read) batches: Vec<FrameId>,
    pub(in crate::read) links: Vec<Link>,
    /// Each one's id, time and thread. In that order, once the file has been read.
    pub(in crate::read) launches: Vec<(u64, Time, TrackId)>,
    pub(in crate::read) markers: Vec<Marker>,
    pub(in crate::read) counters: Vec<Counter>,
}

impl Store {
    /// Files merged from several processes repeat ids, so it is the last before `start`, if any.
    pub(in crate::read) fn launch(
        &self,
        id: u64,
        start: Time,
        near: &mut usize,
    ) -> Option<(TrackId, Time)> {
        let after =
            partition_near(&self.launches, near, |launch| (launch.0, launch.1) <= (id, start));
        let near = self.launches[..after].last().into_iter().chain(self.launches.get(after));
        near.filter(|launch| launch.0 == id).map(|&(_, time, track)| (track, time)).next()
    }

    /// The numbers of its name become its values, so `details` has none.
    #[inline(always)]
    pub(in crate::read) fn slice(
        &mut self,
        kind: Kind,
        named: Named,
        (start, end): (Time, Time),
        details: Details,
    ) -> Slice {
        let details = self.add_details(&Details { values: named.values(), ..details });
        Slice {
            details,
            is_numbered: named.is_numbered,
            ..Slice::new(kind, named.name, start, end)
        }
    }

    /// Of two slices that coincide, the one that was added first is the outer.
    pub(in crate::read) fn sort_row(&mut self, row: usize) {
        self.slices[row].1.sort_by_key(|slice| (slice.start, std::cmp::Reverse(slice.end)));
    }

    /// Gives the launch to work that starts at `start` on a sorted row, and says if any had none.
    pub(in crate::read) fn tie_to_launch(&mut self, row: usize, start: Time, id: u64) -> bool {
        let slices = &self.slices[row].1;
        let first = slices.partition_point(|it| it.start < start);
        let is_untied = |it: &Slice| self.details(it.details).is_none_or(|it| it.launch.is_none());
        let mut same = slices[first..].iter().take(MOST_AT_ONCE).take_while(|it| it.start == start);
        let Some(at) = same.position(is_untied).map(|at| first + at) else { return false };
        self.slices[row].1[at].details =
            self.changed_details(self.slices[row].1[at].details, |it| it.launch = Some(id));
        true
    }

    #[inline(always)]
    pub(in crate::read) fn add_details(&mut self, details: &Details) -> Option<Place> {
        let start = self.details.len();
        (*details != Details::default()).then(|| encode(details, &mut self.details))?;
        NonZeroU32::new(u32::try_from(start + 1).ok()?).map(Place)
    }

    #[inline(always)]
    pub(in crate::read) fn details(&self, place: Option<Place>) -> Option<Details> {
        items(&self.details[place?.index()..]).next()
    }

    /// The place of a copy of the details at `place`, with a change.
    pub(in crate::read) fn changed_details(
        &mut self,
        place: Option<Place>,
        change: impl FnOnce(&mut Details),
    ) -> Option<Place> {
        let mut details = self.details(place).unwrap_or_default();
        change(&mut details);
        self.add_details(&details)
    }

    pub(super) fn check_size(&self) -> Result<(), OverLimit> {
        OverLimit::check(self.details.len(), u32::MAX as usize - 1, "bytes of spans' details")
    }
}

/// Puts slices in order of start, and then longest first. Of two that coincide, the outer is the
/// first where the file is in order of start, and otherwise the last, as pairs always are.
///
/// Most files are in order of start or of end, and then each slice moves back only past those inside
/// it. That needs no second buffer, and a general sort takes over where it would be slow.
pub(in crate::read) fn sort(slices: &mut [Slice], has_pairs: bool) {
    let key = |slice: &Slice| (slice.start, std::cmp::Reverse(slice.end));
    if !has_pairs && slices.is_sorted_by_key(key) {
        return;
    }
    let mut moves_left = 16 * slices.len();
    for at in 1..slices.len() {
        let slice = slices[at];
        let passed =
            slices[..at].iter().rev().take_while(|earlier| key(earlier) >= key(&slice)).count();
        let Some(left) = moves_left.checked_sub(passed) else {
            slices[at..].reverse();
            slices.rotate_left(at);
            return slices.sort_by_key(key);
        };
        if passed > 0 {
            moves_left = left;
            slices.copy_within(at - passed..at, at - passed + 1);
            slices[at - passed] = slice;
        }
    }
}
