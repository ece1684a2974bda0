//! The spans that a person would take as frames, for a trace that has none.

use std::cmp::Reverse;

use itertools::Itertools;

use super::spans::SpanRow;
use crate::model::device_calls::is_driver_call;

const MOST: usize = 5;
/// Spans that cover less than this part of the trace are too little of it to be its frames.
const LEAST_PART: u64 = 10;
/// How the names of libraries' and systems' calls start.
const LIBRARY_CALLS: &str = "<built-in aten:: autograd:: c10d:: torch:: nccl: prims:: cudnn cublas hsa_ \
    AscendCL@ MX pthread_ sem_ epoll_";
const SYSTEM_CALLS: &str = "poll ppoll select read recv recvmsg accept accept4 futex ioctl nanosleep \
    clock_nanosleep usleep sleep waitpid";
/// Words that programs call a frame by.
const FRAME_WORDS: &str = "frame step iteration iter infer inference request batch predict forward";

/// From the least likely to be a frame to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Library,
    /// A Python function, which a tracer names by its file.
    Function,
    /// The program named it.
    Annotation,
}

fn origin(name: &str) -> Origin {
    if is_driver_call(name)
        || LIBRARY_CALLS.split(' ').any(|it| name.starts_with(it))
        || SYSTEM_CALLS.split(' ').contains(&name)
    {
        Origin::Library
    } else if name.contains(".py(") || name.contains(".py:") || name.starts_with(['$', '<']) {
        Origin::Function
    } else {
        Origin::Annotation
    }
}

/// Names that differ only from their first digit on, which one pattern takes in.
fn stem(name: &str) -> Option<&str> {
    let at = name.find(|it: char| it.is_ascii_digit())?;
    Some(&name[..at])
        .filter(|it| it.contains(char::is_alphabetic) && origin(name) == Origin::Annotation)
}

/// The likeliest first. Those are spans that the program named, that repeat, and that usually last long.
pub(crate) fn frame_candidates(spans: &[SpanRow], trace_ns: u64) -> Vec<String> {
    // One long call, such as a wait at the end, does not make its name a frame.
    let usual_ns =
        |row: &SpanRow| row.count.saturating_mul(row.time.quartiles_ns.map_or(0, |[low, _]| low));
    let rows = spans.iter().filter(|row| row.is_on_host && usual_ns(row) > 0);
    let once =
        rows.clone().filter(|row| row.count == 1).filter_map(|row| Some((stem(&row.name)?, row)));
    let series =
        once.into_group_map().into_iter().filter(|(_, rows)| rows.len() > 2).map(|(stem, rows)| {
            let lengths = rows.iter().map(|row| row.total_ns).sorted_unstable().collect_vec();
            (
                format!("{stem}*"),
                rows.len() as u64,
                lengths[rows.len() / 2].saturating_mul(rows.len() as u64),
            )
        });
    let all = rows.map(|row| (row.name.clone(), row.count, usual_ns(row))).chain(series);
    let rank = |(name, count, ns): &(String, u64, u64)| {
        let words = heck::ToSnakeCase::to_snake_case(name.as_str());
        let is_named = words.split('_').any(|word| FRAME_WORDS.split(' ').contains(&word));
        let is_much = *ns >= trace_ns / LEAST_PART;
        let weight = ns.saturating_mul(if is_named { 2 } else { 1 });
        (Reverse((*count > 1 && is_much, origin(name), *count > 1, weight)), name.clone())
    };
    let likely =
        all.filter(|it| origin(&it.0) != Origin::Library || it.1 >= 5 && it.2 >= trace_ns / 2);
    likely.sorted_by_cached_key(rank).take(MOST).map(|it| it.0).collect()
}
