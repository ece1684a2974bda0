//! Whose fault it is that a frame is behind: the few largest causes, each with its share.

use super::part::{Kind, State};
use super::scene::JobId;
use crate::analyse::FrameNo;
use crate::model::NameId;

const ENTRIES: usize = 3;

/// What causes are grouped by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Class {
    pub(crate) kind: Kind,
    pub(crate) name: Option<NameId>,
    pub(crate) stage: Option<NameId>,
    pub(crate) state: Option<State>,
    /// The gap is a wait for later frames to fill a batch.
    pub(crate) is_batch: bool,
}

/// Where an excess arose.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub(crate) class: Class,
    pub(crate) frame: FrameNo,
    pub(crate) job: Option<JobId>,
    pub(crate) ns: u64,
    pub(crate) typical_ns: u64,
    pub(crate) extent: Extent,
}

/// How a cause lies in the span that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Extent {
    /// The span has nothing inside it.
    Whole,
    /// It lies outside every span within this one.
    Outside,
    /// It is spread over the spans within this one.
    Spread,
    /// Nothing took longer than it does in other frames. This is only the longest part.
    Usual,
    /// It is a wait for later frames to fill a batch.
    Batch,
    /// It is a stage that most frames skip, at its usual speed.
    Occasional,
    /// The span never ended.
    Open,
}

/// A place in [`Origins`].
#[derive(Clone, Copy, Default)]
pub(super) struct OriginId(u32);

#[derive(Default)]
pub(super) struct Origins(Vec<Origin>);

impl Origins {
    pub(super) fn add(&mut self, origin: Origin) -> OriginId {
        self.0.push(origin);
        OriginId(self.0.len() as u32 - 1)
    }

    pub(super) fn get(&self, id: OriginId) -> &Origin {
        &self.0[id.0 as usize]
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// Of all that were added up here, the one with the largest share, and that share.
    origin: OriginId,
    largest_ns: f32,
    ns: f32,
}

impl Entry {
    /// Adds `ns`, of which `frame` has `share_ns`. True if that frame is now the one to name.
    fn add(&mut self, frame: FrameNo, ns: f32, share_ns: f32, origins: &Origins) -> bool {
        let is_same = self.ns > 0.0 && origins.get(self.origin).frame == frame;
        let is_larger = !is_same && (share_ns > self.largest_ns || self.ns == 0.0);
        self.ns += ns;
        self.largest_ns =
            if is_same { self.largest_ns + share_ns } else { self.largest_ns.max(share_ns) };
        is_larger
    }
}

/// An entry of 0 is vacant.
#[derive(Clone, Copy, Default)]
pub(super) struct Ledger([Entry; ENTRIES]);

impl Ledger {
    pub(super) fn total_ns(&self) -> f32 {
        self.0.iter().map(|entry| entry.ns).sum()
    }

    /// Of those that `counts`.
    pub(super) fn largest(
        &self,
        origins: &Origins,
        counts: impl Fn(&Origin) -> bool,
    ) -> Option<(Origin, f32)> {
        let entries =
            self.0.iter().filter(|entry| entry.ns > 0.0).map(|it| (*origins.get(it.origin), it.ns));
        entries.filter(|(origin, _)| counts(origin)).max_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub(super) fn charge(&mut self, origin: Origin, ns: f32, origins: &mut Origins) {
        let Some(entry) = self.entry_for(origin.class, ns, origins) else { return };
        // That a stage ran long says more than that it ran.
        let is_largest = ns > entry.largest_ns && origin.extent != Extent::Occasional;
        if entry.add(origin.frame, ns, ns, origins) || is_largest {
            entry.origin = origins.add(origin);
        }
    }

    /// Shares `ns` among the causes of `other`, as that does. Returns the share of those that
    /// `is_refused`, which is not entered.
    pub(super) fn inherit(
        &mut self,
        other: &Self,
        ns: f32,
        origins: &Origins,
        is_refused: impl Fn(&Origin) -> bool,
    ) -> f32 {
        let (scale, mut refused_ns) = (ns / other.total_ns(), 0.0);
        for theirs in other.0.iter().filter(|entry| entry.ns > 0.0 && ns > 0.0) {
            let Origin { class, frame, .. } = *origins.get(theirs.origin);
            if is_refused(origins.get(theirs.origin)) {
                refused_ns += theirs.ns * scale;
            } else if let Some(entry) = self.entry_for(class, theirs.ns * scale, origins)
                && entry.add(frame, theirs.ns * scale, theirs.largest_ns * scale, origins)
            {
                entry.origin = theirs.origin;
            }
        }
        refused_ns
    }

    /// The entry of this class, or else the smallest, emptied, if that is below `ns`.
    fn entry_for(&mut self, class: Class, ns: f32, origins: &Origins) -> Option<&mut Entry> {
        let own = self.0.iter().position(|it| it.ns > 0.0 && origins.get(it.origin).class == class);
        if let Some(at) = own {
            return Some(&mut self.0[at]);
        }
        let least =
            self.0.iter_mut().min_by(|a, b| a.ns.total_cmp(&b.ns)).filter(|it| it.ns < ns)?;
        *least = Entry::default();
        Some(least)
    }
}
