//! Finds how many of a region's samples were written.
//!
//! The first word counts words once the region is finalised, and until then it is still the room in
//! samples. It is taken for a count unless it cannot be one.

use lateframe_core::region::ENTER;

use crate::model::units::{count, number};

/// A chip's SDRAM.
pub(super) const MAX_BYTES: u64 = 128 << 20;
/// Most tags are small numbers. A larger one is told from memory that was never written by recurring.
const SMALL_TAGS: u32 = 1 << 20;
/// This many samples of noise cannot be chance.
const NOISE: usize = 32;

type Sample = [u32; 2];

pub(super) struct Written {
    pub(super) written: usize,
    /// Why the region is not intact.
    pub(super) fault: Option<String>,
    /// What speaks against the count, which was followed all the same.
    pub(super) doubt: Option<String>,
}

impl Written {
    pub(super) fn of(first_word: usize, samples: &[Sample], is_unfinalised: bool) -> Self {
        let is_too_large = first_word as u64 > MAX_BYTES / 4;
        let likely = likely(&samples[..first_word.min(samples.len())], !is_too_large);
        let claimed = first_word / 2;
        let counted = &samples[..claimed.min(samples.len())];
        if is_unfinalised
            || is_too_large
            || first_word % 2 == 1
            || ends_blank(counted)
            || ends_in_noise(counted.get(likely..).unwrap_or_default())
        {
            let is_cut = likely == samples.len() && likely < first_word;
            let fault = format!(
                "the region was never finalised, so its end was found by its content, after {}{}; call profiler_finalise",
                count(likely as u64, "sample"),
                if is_cut { ", where the file is cut off" } else { "" }
            );
            return Self { written: likely, fault: Some(fault), doubt: None };
        }
        let fault = (claimed > samples.len()).then(|| {
            let (found, claimed) = (number(samples.len() as u64), count(claimed as u64, "sample"));
            format!("the region is cut off after {found} of {claimed}")
        });
        let doubt = (likely != counted.len()).then(|| {
            let what = if likely > claimed { "which an earlier run may have left" } else { "the rest having tags that are large and do not recur" };
            format!(
                "read by its count of {}, though its content suggests {}, {what}; if profiler_finalise was not called, give --unfinalised",
                count(claimed as u64, "sample"),
                number(likely as u64)
            )
        });
        Self { written: counted.len(), fault, doubt }
    }
}

/// Zeros, or any other word that memory was filled with.
fn is_blank([timer, tag]: &Sample) -> bool {
    timer == tag
}

/// A timer that stands at 0 makes an exit of tag 0 look blank, but not its entry.
fn ends_blank(samples: &[Sample]) -> bool {
    match samples {
        [.., before, last] if before[0] == last[0] => is_blank(before) && is_blank(last),
        _ => samples.last().is_some_and(is_blank),
    }
}

/// Half of a random timer's steps are of more than half a wrap, and its tags are large.
fn ends_in_noise(samples: &[Sample]) -> bool {
    samples.last_chunk::<NOISE>().is_some_and(|last| {
        let leaps = last.windows(2).filter(|two| two[0][0].wrapping_sub(two[1][0]) >= 1 << 31);
        let tags: std::collections::BTreeSet<_> =
            last.iter().map(|[_, tag]| tag & !ENTER).filter(|&tag| tag >= SMALL_TAGS).collect();
        leaps.count() >= NOISE / 8 && tags.len() >= NOISE - 2
    })
}

/// How many look like samples: up to blank memory, or two in a row with tags that are none.
fn likely(samples: &[Sample], has_large_tags: bool) -> usize {
    let samples = &samples[..samples.iter().position(is_blank).unwrap_or(samples.len())];
    let tags = || samples.iter().map(|[_, tag]| tag & !ENTER);
    let mut large: Vec<_> = tags().filter(|&tag| has_large_tags && tag >= SMALL_TAGS).collect();
    large.sort_unstable();
    let is_tag = |tag: u32| {
        tag < SMALL_TAGS || large.get(large.partition_point(|&it| it < tag) + 1) == Some(&tag)
    };
    let next = tags().skip(1).map(Some).chain([None]);
    tags().zip(next).take_while(|&(tag, next)| is_tag(tag) || next.is_some_and(is_tag)).count()
}
