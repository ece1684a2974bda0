//! Imported events, as they are held in memory.

use std::num::NonZeroU32;
use std::ops::Range;

use crate::model::{Counter, DomainId, FrameId, Link, Marker, NameId, Time, TrackId};

/// A place in one of the lists, which costs nothing more as an `Option`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Place(NonZeroU32);

impl Place {
    /// That of the last item.
    pub(super) fn last_of<T>(list: &[T]) -> Option<Self> {
        NonZeroU32::new(list.len() as u32).map(Self)
    }

    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// It nests with the others of its thread.
    Nested,
    /// Work on a device, which may overlap anything.
    Device,
    /// It describes time that other spans account for.
    Overlay,
    /// A begin whose end never came. Its `end` is the latest time.
    Unfinished,
    /// A complete event with no duration.
    Endless,
}

/// There is one for each span, so it is kept small.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub(super) start: Time,
    pub(super) end: Time,
    pub(super) name: NameId,
    /// In `Frames`.
    pub(super) frame: Option<Place>,
    pub(super) details: Option<Place>,
    pub(super) kind: Kind,
}

const _: () = assert!(size_of::<Slice>() == 32);

/// What only some spans have.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Details {
    /// Where it is not its track's.
    pub(super) domain: Option<DomainId>,
    pub(super) operator: Option<NameId>,
    /// The id of the launch that began this device work.
    pub(super) launch: Option<u64>,
    /// The time that async spans nested inside this one took.
    pub(super) inner_ns: u64,
    /// JSON objects in `Store::arguments`, each followed by a zero byte.
    pub(super) arguments: Range<usize>,
    /// In `Store::batches`.
    pub(super) batch: Range<u32>,
    /// In `Store::links`.
    pub(super) links: Range<u32>,
}

#[derive(Default)]
pub(super) struct Store {
    /// Each track's, by start and then longest first, once the file has been read.
    pub(super) slices: Vec<(TrackId, Vec<Slice>)>,
    pub(super) details: Vec<Details>,
    pub(super) arguments: Vec<u8>,
    pub(super) batches: Vec<FrameId>,
    pub(super) links: Vec<Link>,
    /// Each one's id, time and thread. In that order, once the file has been read.
    pub(super) launches: Vec<(u64, Time, TrackId)>,
    pub(super) markers: Vec<Marker>,
    pub(super) counters: Vec<Counter>,
}

impl Store {
    /// Files merged from several processes repeat ids, so it is the last before `start`, if any.
    pub(super) fn launch(&self, id: u64, start: Time) -> Option<(TrackId, Time)> {
        let after = self.launches.partition_point(|launch| (launch.0, launch.1) <= (id, start));
        let near = self.launches[..after].last().into_iter().chain(self.launches.get(after));
        near.filter(|launch| launch.0 == id).map(|&(_, time, track)| (track, time)).next()
    }

    #[inline(always)]
    pub(super) fn add_details(&mut self, details: Details) -> Option<Place> {
        (details != Details::default()).then(|| self.details.push(details))?;
        Place::last_of(&self.details)
    }
}

/// The details at `place`, which are made if there are none.
pub(super) fn details_mut<'a>(
    all: &'a mut Vec<Details>,
    place: &mut Option<Place>,
) -> &'a mut Details {
    if place.is_none() {
        all.push(Details::default());
        *place = Place::last_of(all);
    }
    &mut all[place.map_or(0, Place::index)]
}

/// Puts slices in order of start, and then longest first. Of two that coincide, the outer is the
/// first where the file is in order of start, and otherwise the last, as pairs always are.
///
/// Most files are in order of start or of end, and then each slice moves back only past those inside
/// it. That needs no second buffer, and a general sort takes over where it would be slow.
pub(super) fn sort(slices: &mut [Slice], has_pairs: bool) {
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
