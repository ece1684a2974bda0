//! The numbers by which events refer to the things in [`Tables`](super::Tables).

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($id:ident),*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
        pub(crate) struct $id(pub(crate) u32);

        impl $id {
            #[inline]
            pub(crate) fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids!(SourceId, NameId, DomainId, ProcessId, TrackId, RunId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub(crate) struct FrameId {
    pub(crate) run: RunId,
    pub(crate) id: u64,
}
