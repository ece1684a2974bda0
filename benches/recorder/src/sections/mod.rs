//! The parts of a run. Each prints its own tables.

pub mod dense;
mod from_c;
pub mod kernels;
mod many;
pub mod sampling;
pub mod single_calls;
mod span;
pub mod sparse;

use anyhow::Result;

use crate::bench::Bench;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Section {
    /// The cost of a span, beside the floor and the peers
    Span,
    /// 50 M spans flat out: losses, size, memory, the slowest calls, and `lateframe report`
    Dense,
    /// The size of long spans
    Sparse,
    /// Kernel invocations, for a recording and for a profiler in the process
    Kernels,
    /// Spans and sections from C, with and without counters
    C,
    /// Forks, 200 processes and 2,000 threads that each record little
    Many,
    /// A busy thread, while counters are sampled
    Sampling,
}

impl Section {
    pub fn run(self, bench: &Bench) -> Result<()> {
        match self {
            Self::Span => span::run(bench),
            Self::Dense => dense::run(bench).and_then(|()| single_calls::run(bench)),
            Self::Sparse => sparse::run(bench),
            Self::Kernels => kernels::run(bench),
            Self::C => from_c::run(bench),
            Self::Many => many::run(bench),
            Self::Sampling => sampling::run(bench),
        }
    }
}
