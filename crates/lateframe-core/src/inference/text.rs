//! The summary, and the shell command that prints it.

use core::fmt;

use super::{Port, Profile, Profiler};

/// Lines to show, each ending in a newline. It is a copy, so no lock need be held while it is printed.
#[derive(Clone, Copy, Debug)]
pub struct Summary(Text);

#[derive(Clone, Copy, Debug)]
enum Text {
    Profile(Profile),
    Line(&'static str),
}

impl<P: Port, const LAYERS: usize> Profiler<P, LAYERS> {
    /// Of the last completed inference.
    pub fn summary(&self) -> Summary {
        Summary(self.last().map_or(Text::Line("No profiling data available"), Text::Profile))
    }

    /// Runs `syn prof` with the argument `enable`, `disable` or `last`. Any other gives the usage.
    #[doc(hidden)]
    pub fn command(&mut self, argument: &[u8]) -> Result<Summary, Summary> {
        let is = |word: &str| argument.trim_ascii().eq_ignore_ascii_case(word.as_bytes());
        if is("enable") {
            self.enable();
            Ok(Summary(Text::Line("Profiling enabled")))
        } else if is("disable") {
            self.disable();
            Ok(Summary(Text::Line("Profiling disabled")))
        } else if is("last") {
            Ok(self.summary())
        } else {
            Err(Summary(Text::Line("Usage: syn prof enable|disable|last")))
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let profile = match self.0 {
            Text::Line(line) => return writeln!(out, "{line}"),
            Text::Profile(profile) => profile,
        };
        writeln!(out, "=== Inference Profile ===")?;
        writeln!(out, "  Total:       {} us", profile.total_us)?;
        writeln!(out, "  Preprocess:  {} us", profile.preprocess_us)?;
        writeln!(out, "  NPU:         {} us", profile.npu_us)?;
        writeln!(out, "  Postprocess: {} us", profile.postprocess_us)?;
        if profile.ipc_overhead_us > 0 {
            writeln!(out, "  IPC:         {} us", profile.ipc_overhead_us)?;
        }
        match (profile.mem_peak_bytes, profile.inference_peak_bytes) {
            (Some(boot), Some(own)) => {
                writeln!(out, "  Memory peak: {boot} bytes, {own} in this inference")
            }
            (Some(bytes), None) | (None, Some(bytes)) => {
                writeln!(out, "  Memory peak: {bytes} bytes")
            }
            (None, None) => {
                writeln!(out, "  Memory peak: unavailable, since the port gives no arena")
            }
        }?;
        writeln!(out, "  NPU util:    {}%", profile.npu_utilization_pct)
    }
}
