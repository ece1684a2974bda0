//! The pretrained keyword spotter that comes with microflow.

/// Generated code calls `microflow::ops::softmax` and the like by relative path, so this module
/// shadows the crate and routes each operator through a span.
mod microflow {
    pub(super) use ::microflow::{activation, buffer, tensor};

    pub(super) use crate::layers as ops;
}

// Defines `Model`, whose weights microflow compiles in from the file that `build.rs` found.
include!(concat!(env!("OUT_DIR"), "/model.rs"));

/// A second of sound, as 49 slices of 40 bands.
pub(crate) type Spectrogram = microflow::buffer::Buffer2D<f32, 1, 1960>;

pub(crate) const WORDS: [&str; 4] = ["silence", "unknown", "yes", "no"];

/// The probability of each of [`WORDS`].
pub(crate) fn scores(input: Spectrogram) -> [f32; 4] {
    Model::predict(input).into()
}
