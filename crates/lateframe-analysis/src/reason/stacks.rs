//! Finds the stack in which some samples spend more time than others do.
//!
//! Time is counted for each pair of a caller and the function that it calls. So a helper that both the
//! usual and the slow path use does not hide which called it, and a stack that is cut short still counts.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::model::{Evidence, NameId, Sample, StackId, Tables};

/// A call is in the answer if it has this share of the largest excess.
const SHARE: f64 = 0.6;
/// Its share must have grown by this many standard errors.
const ERRORS: f64 = 2.5;
/// A function is new if it has under this share of at least `LEAST_SAMPLES` of the usual samples.
const NEW_SHARE: f64 = 0.15;
const LEAST_SAMPLES: usize = 3;
/// It is in every stack, so the package that it calls says more.
const ENTRY: &str = "main";

type Pair = (Option<NameId>, Option<NameId>);

#[derive(Default)]
pub(crate) struct Profile {
    /// The share of the time that has each pair in its stack.
    shares: FxHashMap<Pair, f64>,
    pub(crate) count: usize,
}

fn pairs(
    evidence: &Evidence,
    stack: StackId,
    rename: impl Fn(NameId) -> Option<NameId>,
) -> Vec<(StackId, Pair)> {
    let pair = |(id, call): (StackId, &crate::model::Call)| {
        (id, (call.caller.and_then(|it| rename(evidence.call(it).function)), rename(call.function)))
    };
    evidence.calls(stack).into_iter().map(pair).collect()
}

/// Each stack once, with its total time.
fn totals(stacks: impl Iterator<Item = (StackId, u64)>) -> Vec<(StackId, f64)> {
    let sorted = stacks.map(|(stack, ns)| (stack, ns.max(1) as f64)).sorted_by_key(|it| it.0);
    sorted.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) }).collect()
}

impl Profile {
    /// `rename` gives each function's name in the trace that this is to be compared with.
    pub(crate) fn of<'a>(
        evidence: &Evidence,
        samples: impl Iterator<Item = &'a Sample>,
        rename: impl Fn(NameId) -> Option<NameId>,
    ) -> Self {
        let stacks: Vec<_> = samples.filter_map(|it| Some((it.stack?, it.ns))).collect();
        Self {
            count: stacks.len(),
            ..Self::of_totals(evidence, &totals(stacks.into_iter()), rename)
        }
    }

    fn of_totals(
        evidence: &Evidence,
        totals: &[(StackId, f64)],
        rename: impl Fn(NameId) -> Option<NameId>,
    ) -> Self {
        let (all_ns, mut own) = (totals.iter().map(|it| it.1).sum::<f64>(), Self::default());
        for &(stack, ns) in totals {
            let each = pairs(evidence, stack, &rename)
                .into_iter()
                .map(|it| it.1)
                .sorted_unstable()
                .dedup();
            each.for_each(|pair| *own.shares.entry(pair).or_default() += ns / all_ns);
        }
        own
    }

    fn share(&self, pair: &Pair) -> f64 {
        self.shares.get(pair).copied().unwrap_or(0.0)
    }

    fn share_of(&self, function: NameId) -> f64 {
        self.shares.iter().filter(|it| it.0.1 == Some(function)).map(|it| it.1).sum()
    }

    pub(crate) fn is_mostly_in(&self, function: NameId) -> bool {
        self.count >= LEAST_SAMPLES && self.share_of(function) > SHARE
    }

    /// The innermost of the program's own functions. With `prefers_new`, it is the outermost that these
    /// samples seldom have although they have its caller, if there is one.
    pub(crate) fn function_in(
        &self,
        tables: &Tables,
        stack: StackId,
        prefers_new: bool,
    ) -> Option<NameId> {
        let (evidence, all) = (&tables.evidence, pairs(&tables.evidence, stack, Some));
        let calls = all.iter().map(|it| (evidence.call(it.0), it.1));
        let own: Vec<_> = calls.filter(|it| !it.0.is_library).collect();
        // A library's name in brackets stands for functions that have none, and braces for a closure.
        let is_real = |&at: &usize| !tables[own[at].0.function].starts_with(['[', '{']);
        // Python has `<lambda>`, `<module>` and the like.
        let is_named = |at: &usize| is_real(at) && !tables[own[*at].0.function].ends_with('>');
        let is_script = |&at: &usize| {
            let file = own[at].0.file.map_or("", |it| &tables[it]);
            file.ends_with(".py") && !file.contains("-packages/")
        };
        let named = || (0..own.len()).filter(is_named);
        // In Python, the packages that call the program's own code are never the answer.
        let script = named().rfind(is_script).filter(|&at| &tables[own[at].0.function] != ENTRY);
        let is_known = |at: usize| self.share_of(own[at].0.function) >= NEW_SHARE;
        let is_new = |&at: &usize| {
            prefers_new
                && self.count >= LEAST_SAMPLES
                && self.share(&own[at].1) < NEW_SHARE
                && (0..at).rfind(is_real).is_some_and(is_known)
                && (Some(at) > script || is_script(&at))
        };
        // A library's exported function says little of what lies several nameless libraries further in.
        let innermost =
            named().next_back().filter(|&at| at + 2 >= own.len() || own[at].0.file.is_some());
        let found = named().find(is_new).or(script).or(innermost).or(own.len().checked_sub(1));
        found.map(|at| own[at].0.function)
    }
}

/// `late` stand for `late_ns` in all, and `usual` for `usual_ns`. The excess must be over `least_ns`.
pub(crate) fn unusual_stack(
    evidence: &Evidence,
    late: impl Iterator<Item = (StackId, u64)>,
    usual: &Profile,
    [late_ns, usual_ns, least_ns]: [u64; 3],
) -> Option<StackId> {
    let mut late_count = 0.0;
    let totals = totals(late.inspect(|_| late_count += 1.0));
    let (late, count) = (Profile::of_totals(evidence, &totals, Some), usual.count as f64);
    // With few usual samples, any call may have had much of their time.
    let excess = |pair: &Pair| {
        late.share(pair) * late_ns as f64
            - usual_ns as f64 * (usual.share(pair) * count + 1.0) / (count + 1.0)
    };
    let most_ns =
        late.shares.keys().map(excess).max_by(f64::total_cmp).filter(|&ns| ns > least_ns as f64)?;
    // Where all of a stage is slower, any call that usually has some of its time may seem to have more.
    let is_chance = |pair: &Pair| {
        let (own, other) = (late.share(pair), usual.share(pair));
        let both = (own * late_count + other * count) / (late_count + count);
        let error = (both * (1.0 - both) * (1.0 / late_count + 1.0 / count)).sqrt();
        other > 0.0 && other <= SHARE && own - other < ERRORS * error
    };
    let cut = |&(stack, ns): &(StackId, f64)| {
        let all = pairs(evidence, stack, Some);
        // A stack that is cut short starts anywhere.
        let is_in = |&(at, it): &(usize, &(StackId, Pair))| {
            at == 0 || excess(&it.1) >= SHARE * most_ns && !is_chance(&it.1)
        };
        let (depth, &(id, pair)) = all.iter().enumerate().take_while(is_in).last()?;
        (excess(&pair) >= SHARE * most_ns).then_some((depth, id, ns))
    };
    let cuts = totals.iter().filter_map(cut).sorted_by_key(|it| it.1);
    let cuts =
        cuts.coalesce(|a, b| if a.1 == b.1 { Ok((a.0, a.1, a.2 + b.2)) } else { Err((a, b)) });
    cuts.max_by(|a, b| a.0.cmp(&b.0).then(a.2.total_cmp(&b.2))).map(|it| it.1)
}
