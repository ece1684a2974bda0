//! The cases of the span section, and how each one's recorder is driven.

pub mod baseline;
pub mod lateframe;
#[cfg(feature = "peers")]
mod measureme;
#[cfg(feature = "peers")]
mod perfetto;
#[cfg(feature = "peers")]
mod puffin;
#[cfg(feature = "peers")]
pub mod tracy;

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::span_loop::{Cost, Load};

/// A case that records nothing is over so soon that it needs this many times the spans.
const IDLE_REPEATS: u64 = 40;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Case {
    EmptyLoop,
    Off,
    InProcess,
    UnderRecord,
    RunTimeName,
    Peer(Peer),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Peer {
    Tracy,
    Measureme,
    Puffin,
    Perfetto,
}

/// What was found in a recorder's output.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Kept {
    pub spans: u64,
    pub bytes: u64,
}

impl Kept {
    pub fn bytes_a_span(self) -> f64 {
        self.bytes as f64 / self.spans as f64
    }
}

#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub floor: Cost,
    pub cost: Cost,
    /// A peer's child fills this in; lateframe's trace is read once its child has gone.
    pub kept: Option<Kept>,
}

impl Case {
    pub fn all() -> Vec<Self> {
        let mut cases =
            vec![Self::EmptyLoop, Self::Off, Self::InProcess, Self::UnderRecord, Self::RunTimeName];
        if cfg!(feature = "peers") {
            let peers = [Peer::Tracy, Peer::Measureme, Peer::Puffin, Peer::Perfetto];
            cases.extend(peers.map(Self::Peer));
        }
        cases
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::EmptyLoop => "Empty loop",
            Self::Off => "lateframe, recording off",
            Self::InProcess => "lateframe, `Recording::start`",
            Self::UnderRecord => "lateframe, under `record`",
            Self::RunTimeName => "lateframe, run-time name",
            Self::Peer(Peer::Tracy) => "Tracy, with a consumer",
            Self::Peer(Peer::Measureme) => "measureme",
            Self::Peer(Peer::Puffin) => "puffin, to a file",
            Self::Peer(Peer::Perfetto) => "perfetto-sdk, to a file",
        }
    }

    /// Times the floor and then this case. The floor goes first, because a recorder's background
    /// threads would slow it and so flatter the ratio. Under `lateframe record` the drain is
    /// already running, in another process, but has nothing to write until the floor is done.
    pub fn measure(self, load: Load, trace: &Path) -> Result<Sample> {
        let floor = load.time(&baseline::Floor);
        let idle = Load { batches: load.batches * IDLE_REPEATS, ..load };
        let (cost, kept) = match self {
            Self::EmptyLoop => (idle.time(&baseline::EmptyLoop), None),
            Self::Off => (idle.time(&lateframe::LiteralName), None),
            Self::InProcess => (lateframe::measure_in_process(load, trace)?, None),
            Self::UnderRecord => (load.time(&lateframe::LiteralName), None),
            Self::RunTimeName => (load.time(&lateframe::RunTimeName::new()), None),
            Self::Peer(peer) => {
                let (cost, kept) = peer.measure(load, trace)?;
                (cost, Some(kept))
            }
        };
        Ok(Sample { floor, cost, kept })
    }
}

impl Peer {
    #[cfg(feature = "peers")]
    fn measure(self, load: Load, trace: &Path) -> Result<(Cost, Kept)> {
        match self {
            Self::Tracy => tracy::measure(load),
            Self::Measureme => measureme::measure(load, trace),
            Self::Puffin => puffin::measure(load, trace),
            Self::Perfetto => perfetto::measure(load, trace),
        }
    }

    #[cfg(not(feature = "peers"))]
    fn measure(self, _: Load, _: &Path) -> Result<(Cost, Kept)> {
        anyhow::bail!("this build has no peers; enable the `peers` feature")
    }
}
