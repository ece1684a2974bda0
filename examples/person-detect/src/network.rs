//! The pretrained person detector that comes with microflow: an 8-bit MobileNet v1.

mod layers;

/// Generated code calls `microflow::ops::conv_2d` and the like by relative path, so this module
/// shadows the crate and routes each operator through a span.
mod microflow {
    pub(super) use super::layers as ops;
    pub(super) use ::microflow::{activation, buffer, tensor};
}

// Defines `Model`, whose weights microflow compiles in from the file that `build.rs` found.
include!(concat!(env!("OUT_DIR"), "/model.rs"));

pub const INPUT_SIDE: usize = 96;

/// A square grey image, with black at −128 and white at 127.
pub type Input = microflow::buffer::Buffer2D<[i8; 1], INPUT_SIDE, INPUT_SIDE>;

/// The probability, from 0 to 1, that the image shows a person.
pub fn person_score(input: Input) -> f32 {
    let [_nobody, person] = class_scores(input);
    person
}

fn class_scores(input: Input) -> [f32; 2] {
    layers::restart_numbering();
    let output = Model::predict_quantized([input]);
    [output[0], output[1]]
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::camera::Image;
    use crate::preprocess;
    use crate::scene::Scene;

    #[test]
    fn scores_match_those_that_microflow_publishes() {
        // microflow's own test feeds 0.5 everywhere: 63, at a scale of 2/255 and zero point of −1.
        assert_eq!(class_scores(Input::repeat([63])), [0.8046875, 0.1953125]);
    }

    #[test]
    fn the_network_tells_the_figure_from_the_empty_room() {
        let [empty_room, figure] = [0, 2000].map(|ms| {
            let image = Image::of(&Scene::at(Duration::from_millis(ms)));
            let [nobody, person] = class_scores(preprocess::to_input(&image));
            assert!((nobody + person - 1.0).abs() < 0.01, "{nobody} + {person}");
            person
        });
        assert!(empty_room < 0.4, "{empty_room}");
        assert!(figure > 0.6, "{figure}");
    }
}
