//! Puts the events in order and ties them together, once all have been read.

use std::path::Path;

use super::builder::Builder;
use super::mirrors::AsyncTwins;
use super::{devices, emitters, flows, pairing};
use crate::Error;
use crate::model::Health;
use crate::read::import::{Source, sort, too_deep};

impl Builder<'_> {
    pub(super) fn finish(self, path: &Path, mut health: Health) -> Result<Source, Error> {
        let Self { mut import, tags, mut faults, mut tracks, edges, mut flow_points, .. } = self;
        faults.text_ids = tags.text_ids.len() as u64;
        drop(tags);
        let roles =
            if self.is_own_export { Vec::new() } else { devices::roles(&tracks, self.is_rocprof) };
        tracks.add_to(import.tables, import.source, &roles);

        let (mut has_pairs, mut twins) =
            (vec![false; import.store.slices.len()], AsyncTwins::default());
        for ((row, key), (edges, thread)) in edges {
            let mut slices = std::mem::take(&mut import.store.slices[row].1);
            let known = slices.len();
            let surplus = pairing::pair(edges, &mut slices, &mut import.store);
            faults.surplus_ends +=
                surplus.ok_or_else(|| too_deep(path, &import.tables[import.track(row)].name))?;
            slices[known..].iter().for_each(|slice| import.frames.cover_slice(slice));
            if !key.is_empty() && !self.is_own_export {
                twins.note(row, known..slices.len(), thread);
            }
            (import.store.slices[row].1, has_pairs[row]) = (slices, true);
        }
        let sort_rows = |rows: &mut [(_, Vec<_>)], is_async: bool| {
            let rows = rows.iter_mut().enumerate().filter(|it| tracks.is_async(it.0) == is_async);
            rows.for_each(|(row, (_, slices))| sort(slices, has_pairs[row]));
        };
        sort_rows(&mut import.store.slices, false);
        faults.mirrored = twins.remove(&tracks, &mut import.store);
        sort_rows(&mut import.store.slices, true);

        faults.backward_flows = flows::sort(&mut flow_points);
        faults.mirrored += devices::apply(&roles, &mut tracks, &flow_points, &mut import);
        if import.keeps_arguments {
            let first_id = u64::from(import.source.0) << 36;
            flows::link(&flow_points, &tracks, first_id, &mut import.store);
        }
        faults.add_to(&mut health);
        import.frame_spans.extend(emitters::FRAME_SPANS.map(String::from));
        import.frame_spans.extend(self.step_spans);
        import.finish(path, "by args.frame_id", health)
    }
}
