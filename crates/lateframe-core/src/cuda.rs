//! What `record --cuda` and the reader of Nsight Systems both call a GPU's work.

/// By `CUpti_ActivityMemcpyKind`: H is the host, D a device, A an array and P a peer.
pub const COPIES: [&str; 11] = [
    "Memcpy",
    "Memcpy HtoD",
    "Memcpy DtoH",
    "Memcpy HtoA",
    "Memcpy AtoH",
    "Memcpy AtoA",
    "Memcpy AtoD",
    "Memcpy DtoA",
    "Memcpy DtoD",
    "Memcpy HtoH",
    "Memcpy PtoP",
];
