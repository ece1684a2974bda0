//! Frames from tags: events that share `args.frame_id` and `args.run` form one.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::model::FrameId;
use crate::read::import::{Importer, OverLimit, Place};
use crate::read::json::Raw;

/// Clear of the ids that a file gives as numbers.
const FIRST_TEXT_ID: u64 = 1_000_000_000_000;

#[derive(Default)]
pub(super) struct Tags {
    places: FxHashMap<FrameId, Option<Place>>,
    /// Ids that are not whole numbers, which are numbered as they are met.
    pub(super) text_ids: IndexSet<Box<[u8]>, FxBuildHasher>,
}

impl Tags {
    /// The frame of these tags. A negative id is none.
    #[inline(never)]
    pub(super) fn find(
        &mut self,
        [run, instance, id]: [Raw; 3],
        import: &mut Importer,
    ) -> Result<Option<Place>, OverLimit> {
        let id = match id.scaled(3).filter(|thousandths| thousandths % 1000 == 0) {
            _ if id.bare().is_empty() => None,
            Some(thousandths) => u64::try_from(thousandths / 1000).ok(),
            None => Some(FIRST_TEXT_ID + self.text_ids.insert_full(id.bare().into()).0 as u64),
        };
        let Some(id) = id else { return Ok(None) };
        let run = import.run(run.text().into(), instance.scaled(0).unwrap_or(1))?;
        let id = FrameId { run, id };
        Ok(*self.places.entry(id).or_insert_with(|| import.frames.add(id)))
    }
}
