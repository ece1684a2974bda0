//! Works out which of an element's inputs an output came from, and which it has passed over.

use std::collections::VecDeque;

/// What is known of a buffer. Times are running times, in nanoseconds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Stamp {
    /// Where its memory is and how much of it, which a shallow copy and a change of time both keep.
    pub(crate) data: (usize, usize),
    /// Its own timestamp and offset, which tell apart uses of the same memory.
    pub(crate) label: [u64; 2],
    pub(crate) start: Option<i64>,
    pub(crate) decoded: Option<i64>,
    pub(crate) duration: Option<i64>,
    pub(crate) is_header: bool,
}

pub(crate) struct Input<T> {
    pub(crate) stamp: Stamp,
    pub(crate) pad: usize,
    pub(crate) value: T,
}

/// What is known of the element as it pushes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Circumstances {
    pub(crate) has_several_inputs: bool,
    /// It is a muxer or a mixer, whose output need not have the time of the first input in it.
    pub(crate) gathers: bool,
    /// It keeps each input in order and drops none, but may cut one into many outputs.
    pub(crate) muxes: bool,
    /// It is pushing from inside the call that brought its newest input.
    pub(crate) is_in_chain: bool,
    /// It may let inputs out in another order.
    pub(crate) reorders: bool,
}

pub(crate) struct Match<T> {
    pub(crate) used: Vec<T>,
    pub(crate) skipped: Vec<T>,
    /// It passed on again what it had passed on before.
    pub(crate) is_repeat: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Used,
    Skipped,
    Held,
}

/// An element's inputs that it has not passed on, oldest first.
pub(crate) struct Pending<T> {
    pub(crate) inputs: VecDeque<Input<T>>,
    /// The memory of the last output, if that was an input's.
    passed_on: Option<(usize, usize)>,
    /// The time of a muxer's last output, and what was in it.
    muxed: (Option<i64>, Vec<T>),
}

impl<T: Clone> Pending<T> {
    pub(crate) const fn new() -> Self {
        Self { inputs: VecDeque::new(), passed_on: None, muxed: (None, Vec::new()) }
    }

    pub(crate) fn take(&mut self, output: &Stamp, around: Circumstances) -> Match<T> {
        let found = self.find(output, around);
        if around.muxes && !found.used.is_empty() {
            self.muxed = (output.start, found.used.clone());
        }
        found
    }

    fn find(&mut self, output: &Stamp, around: Circumstances) -> Match<T> {
        let mut found = Match { used: Vec::new(), skipped: Vec::new(), is_repeat: false };
        let shares = |input: &Input<T>| input.stamp.data == output.data;
        let same = self.inputs.iter().position(|it| shares(it) && it.stamp.label == output.label);
        // A pool uses memory again, so of those that were re-timed only the newest can be there still.
        if let Some(at) = same.or_else(|| self.inputs.iter().rposition(shares)) {
            self.passed_on = Some(output.data);
            let pad = self.inputs[at].pad;
            found.used.extend(self.inputs.remove(at).map(|input| input.value));
            for earlier in (0..at).rev().filter(|_| !around.reorders) {
                let input = (self.inputs[earlier].pad == pad).then(|| self.inputs.remove(earlier));
                found.skipped.extend(input.flatten().map(|input| input.value));
            }
            return found;
        }
        found.is_repeat = self.passed_on == Some(output.data);
        if found.is_repeat || output.is_header && output.start.is_none() {
            return found;
        }
        self.passed_on = None;
        let in_order = around.muxes.then(|| self.fates_in_order(output)).flatten();
        if in_order.is_none() && output.start.is_some() && output.start == self.muxed.0 {
            return Match { used: self.muxed.1.clone(), ..found };
        }
        let fates = in_order.unwrap_or_else(|| self.fates(output, around));
        for (input, fate) in std::mem::take(&mut self.inputs).into_iter().zip(fates) {
            match fate {
                Fate::Used => found.used.push(input.value),
                Fate::Skipped => found.skipped.push(input.value),
                Fate::Held => self.inputs.push_back(input),
            }
        }
        found
    }

    /// A muxer stamps an output with either of its input's times.
    fn fates_in_order(&self, output: &Stamp) -> Option<Vec<Fate>> {
        let time = Some(output.start?);
        let has_time = |it: &Input<T>| it.stamp.start == time || it.stamp.decoded == time;
        let last = self.inputs.iter().position(has_time)?;
        let is_covered = |it: &Stamp| it.start > time && by_time(it, output) == Fate::Used;
        let is_used = |at, it: &Input<T>| {
            (at <= last && it.pad == self.inputs[last].pad) || is_covered(&it.stamp)
        };
        let fate = |(at, input)| if is_used(at, input) { Fate::Used } else { Fate::Held };
        Some(self.inputs.iter().enumerate().map(fate).collect())
    }

    fn fates(&self, output: &Stamp, around: Circumstances) -> Vec<Fate> {
        let is_exact = |it: &Input<T>| it.stamp.start.is_some() && it.stamp.start == output.start;
        let is_plain = !around.gathers && !around.has_several_inputs;
        let exact = self.inputs.iter().position(is_exact).filter(|_| is_plain);
        let fate = |(at, Input { stamp, .. }): (usize, &Input<T>)| {
            let is_earlier =
                stamp.start.is_some() && stamp.start < output.start && !stamp.is_header;
            match (by_time(stamp, output), exact.filter(|_| is_earlier)) {
                // In order of decoding, a frame comes after a later one that it refers to.
                (_, Some(exact)) if at > exact || is_overtaken(stamp, output) => Fate::Held,
                (Fate::Used, Some(_)) if stamp.duration.is_none() => Fate::Skipped,
                // A muxer may hold one stream's data back while it writes another's.
                (Fate::Skipped, _) if around.has_several_inputs || around.muxes => Fate::Used,
                (fate, _) => fate,
            }
        };
        let mut fates: Vec<_> = self.inputs.iter().enumerate().map(fate).collect();
        // Times say nothing where the element makes up its own.
        if !fates.contains(&Fate::Used) {
            let likeliest = match around.is_in_chain {
                true => fates.last_mut(),
                false => fates.iter_mut().find(|fate| **fate == Fate::Skipped),
            };
            likeliest.into_iter().for_each(|fate| *fate = Fate::Used);
            let later = fates.iter_mut().skip_while(|fate| **fate != Fate::Used).skip(1);
            later.for_each(|fate| *fate = Fate::Held);
        }
        fates
    }
}

/// An encoder lets a frame out ahead of earlier ones, and then says so in its decoding time.
fn is_overtaken(input: &Stamp, output: &Stamp) -> bool {
    output.decoded.is_some() && output.decoded <= input.start && input.start < output.start
}

/// An input goes with the output that covers its middle, or that starts inside it.
fn by_time(input: &Stamp, output: &Stamp) -> Fate {
    let Some((start, from)) = input.start.zip(output.start) else { return Fate::Used };
    let (start, from, length) =
        (i128::from(start), i128::from(from), input.duration.map(i128::from));
    let until = from + output.duration.map_or(1, |it| i128::from(it).max(1));
    match length {
        _ if is_overtaken(input, output) && length.is_some() => Fate::Held,
        // The quarter allows for rounding.
        Some(length @ 1..) if start + length - length / 4 <= from => Fate::Skipped,
        _ if start <= from || start + length.unwrap_or(0) / 2 < until => Fate::Used,
        _ => Fate::Held,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IN_CHAIN: Circumstances = Circumstances {
        has_several_inputs: false,
        gathers: false,
        muxes: false,
        is_in_chain: true,
        reorders: false,
    };
    const APART: Circumstances = Circumstances { is_in_chain: false, ..IN_CHAIN };

    fn stamp(memory: usize, start: i64, duration: i64) -> Stamp {
        let (data, label) = ((memory, 1), [start as u64, 0]);
        Stamp { data, label, start: Some(start), duration: Some(duration), ..Stamp::default() }
    }

    /// Input `n` is in memory `n`, and lasts from 100 n to the next.
    fn pending(count: usize) -> Pending<usize> {
        let input = |n| Input { stamp: stamp(n, 100 * n as i64, 100), pad: 0, value: n };
        Pending { inputs: (0..count).map(input).collect(), ..Pending::new() }
    }

    fn take(pending: &mut Pending<usize>, output: Stamp, around: Circumstances) -> [Vec<usize>; 2] {
        let Match { used, mut skipped, .. } = pending.take(&output, around);
        skipped.sort();
        [used, skipped]
    }

    #[test]
    fn memory_is_followed_whatever_its_new_time() {
        let mut pending = pending(4);
        assert_eq!(take(&mut pending, stamp(2, 0, 300), IN_CHAIN), [vec![2], vec![0, 1]]);
        assert!(pending.take(&stamp(2, 300, 300), IN_CHAIN).is_repeat);
        assert_eq!(pending.inputs.len(), 1);
    }

    #[test]
    fn frames_that_an_encoder_reorders_are_not_dropped() {
        let mut pending = pending(4);
        for (n, decoded) in [(0, -100), (3, 0), (1, 100), (2, 200)] {
            let output = Stamp { decoded: Some(decoded), ..stamp(99, 100 * n, 100) };
            assert_eq!(take(&mut pending, output, IN_CHAIN), [vec![n as usize], vec![]]);
        }
    }

    #[test]
    fn frames_with_no_length_are_told_apart_in_order_of_decoding() {
        let timed = |memory, n: i64| Stamp { duration: None, ..stamp(memory, 100 * n, 0) };
        let input = |n: usize| Input { stamp: timed(n, n as i64), pad: 0, value: n };
        let mut pending = Pending { inputs: [3, 1, 2, 6].map(input).into(), ..Pending::new() };
        assert_eq!(take(&mut pending, timed(99, 3), IN_CHAIN), [vec![3], vec![]]);
        assert_eq!(take(&mut pending, timed(99, 2), IN_CHAIN), [vec![2], vec![1]]);
    }

    #[test]
    fn each_packet_that_a_muxer_stamps_with_a_decoding_time_has_its_frame() {
        let mut pending = Pending::new();
        for (n, decoded) in [(3, 0), (1, 100), (2, 200)] {
            let stamp = Stamp { decoded: Some(decoded), ..stamp(n, 100 * n as i64, 100) };
            pending.inputs.push_back(Input { stamp, pad: 0, value: n });
        }
        let around = Circumstances { gathers: true, muxes: true, ..APART };
        for (time, n) in [(0, 3), (0, 3), (100, 1), (100, 1), (200, 2)] {
            assert_eq!(take(&mut pending, stamp(99, time, 0), around), [vec![n], vec![]]);
        }
    }

    #[test]
    fn audio_that_is_cut_anew_loses_no_input() {
        let mut pending = pending(5);
        assert_eq!(take(&mut pending, stamp(99, 0, 240), APART), [vec![0, 1], vec![]]);
        assert_eq!(take(&mut pending, stamp(99, 240, 240), APART), [vec![2, 3, 4], vec![]]);
    }

    #[test]
    fn an_element_with_times_of_its_own_is_followed_by_order() {
        assert_eq!(take(&mut pending(3), stamp(99, 9000, 100), APART), [vec![0], vec![]]);
        assert_eq!(take(&mut pending(1), stamp(99, -9000, 100), IN_CHAIN), [vec![0], vec![]]);
    }
}
