//! microflow's operators, each wrapped in a span. microflow has no layer hook; with an engine that
//! has one, open the span there.

use lateframe_core::span;
use microflow::buffer::Buffer2D;
use microflow::ops;
pub(crate) use microflow::ops::{DepthwiseConv2DOptions, FullyConnectedOptions};
use microflow::tensor::{Tensor2D, Tensor4D};

type Row<const LEN: usize> = Tensor2D<i8, 1, LEN, 1>;

pub(crate) fn reshape<Output>(input: impl Into<Output>) -> Output {
    let _span = span!("reshape");
    ops::reshape(input)
}

pub(crate) fn depthwise_conv_2d(
    input: Tensor4D<i8, 1, 49, 40, 1, 1>,
    filters: &Tensor4D<i8, 1, 10, 8, 8, 8>,
    scale: [f32; 1],
    zero_point: [i8; 1],
    options: DepthwiseConv2DOptions,
    constants: (Buffer2D<f32, 8, 1>, Buffer2D<f32, 8, 1>),
) -> Tensor4D<i8, 1, 25, 20, 8, 1> {
    let _span = span!("depthwise_conv_2d");
    ops::depthwise_conv_2d(input, filters, scale, zero_point, options, constants)
}

pub(crate) fn fully_connected(
    input: Row<4000>,
    weights: &Tensor2D<i8, 4000, 4, 1>,
    scale: [f32; 1],
    zero_point: [i8; 1],
    options: FullyConnectedOptions,
    constants: (Buffer2D<f32, 4, 1>, f32, Buffer2D<i32, 1, 4>, i32),
) -> Row<4> {
    let _span = span!("fully_connected");
    ops::fully_connected(input, weights, scale, zero_point, options, constants)
}

pub(crate) fn softmax(input: Row<4>, scale: [f32; 1], zero_point: [i8; 1]) -> Row<4> {
    let _span = span!("softmax");
    ops::softmax(input, scale, zero_point)
}
