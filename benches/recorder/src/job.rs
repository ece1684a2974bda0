//! What a child process is asked to do. A job goes in as a JSON argument, and its result comes
//! back as JSON on standard output.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::recorders::Case;
use crate::sections::{dense, kernels, sampling, single_calls, sparse};
use crate::span_loop::Load;

#[derive(Serialize, Deserialize)]
pub enum Job {
    Span {
        case: Case,
        load: Load,
        trace: PathBuf,
    },
    Dense {
        batches: u64,
    },
    SingleCalls {
        spans: u64,
    },
    Sparse {
        spans: u64,
        length: Duration,
    },
    Kernels {
        form: kernels::Form,
        load: Load,
        is_profiled: bool,
    },
    Sampling {
        turns: u64,
        by_record: bool,
    },
    #[cfg(feature = "peers")]
    TracyConsumer {
        port: u16,
        client_pid: u32,
    },
}

impl Job {
    pub fn run_here(self) -> Result<()> {
        match self {
            Self::Span { case, load, trace } => reply(case.measure(load, &trace)?),
            Self::Dense { batches } => reply(dense::measure(batches)?),
            Self::SingleCalls { spans } => reply(single_calls::measure(spans)?),
            Self::Kernels { form, load, is_profiled } => {
                reply(kernels::measure(form, load, is_profiled)?)
            }
            Self::Sampling { turns, by_record } => reply(sampling::measure(turns, by_record)?),
            Self::Sparse { spans, length } => {
                sparse::spin_spans(spans, length);
                reply(())
            }
            #[cfg(feature = "peers")]
            Self::TracyConsumer { port, client_pid } => {
                reply(crate::recorders::tracy::consumer::run(port, client_pid)?)
            }
        }
    }

    /// The command that runs this job in a child.
    pub fn command(&self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--job").arg(serde_json::to_string(self)?);
        Ok(command)
    }
}

fn reply(result: impl Serialize) -> Result<()> {
    println!("{}", serde_json::to_string(&result)?);
    Ok(())
}

pub fn parse_reply<T: DeserializeOwned>(output: &Output) -> Result<T> {
    ensure!(
        output.status.success(),
        "a child failed ({}): {}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim(),
    );
    serde_json::from_slice(&output.stdout).context("a child's reply is not the expected JSON")
}
