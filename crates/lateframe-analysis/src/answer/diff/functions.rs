//! Names the function in which a stage's time changed, from the samples of its ordinary runs.

use serde::Serialize;

use crate::model::Tables;
use crate::reason::{Profile, unusual_stack};

/// Each trace has at least this many stacks of the stage.
const LEAST_SAMPLES: usize = 5;

#[derive(Debug, Serialize)]
pub(crate) struct FunctionChange {
    pub(crate) stage: String,
    pub(crate) function: String,
    /// The time is in the later trace, and not in the earlier.
    pub(crate) grew: bool,
    pub(crate) stack: Vec<String>,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u32>,
}

/// `medians` are the stage's in each trace. The function has at least half of their difference.
pub(super) fn find(stage: &str, traces: [&Tables; 2], medians: [f64; 2]) -> Option<FunctionChange> {
    let grew = medians[1] > medians[0];
    let [(fast, fast_ns), (slow, slow_ns)] =
        [!grew, grew].map(|at| (traces[usize::from(at)], medians[usize::from(at)] as u64));
    let usual = Profile::of(&fast.evidence, fast.evidence.ordinary(fast.find_name(stage)), |it| {
        slow.find_name(&fast[it])
    });
    let stacks =
        slow.evidence.ordinary(slow.find_name(stage)).filter_map(|it| Some((it.stack?, it.ns)));
    (usual.count.min(stacks.clone().count()) >= LEAST_SAMPLES).then_some(())?;
    let stack =
        unusual_stack(&slow.evidence, stacks, &usual, [slow_ns, fast_ns, (slow_ns - fast_ns) / 2])?;
    let (function, calls) = (usual.function_in(slow, stack, true)?, slow.evidence.calls(stack));
    let (_, call) = calls.iter().rfind(|it| it.1.function == function)?;
    Some(FunctionChange {
        stage: stage.into(),
        function: slow[function].into(),
        grew,
        stack: calls.iter().map(|it| slow[it.1.function].into()).collect(),
        file: call.file.map(|it| slow[it].into()),
        line: Some(call.line).filter(|&line| line > 0),
    })
}
