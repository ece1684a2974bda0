//! microflow's operators, each wrapped in a span named for its place in the network, such as
//! `conv_2d_02`. microflow has no layer hook; with an engine that has one, open the span there.

use std::cell::Cell;
use std::sync::OnceLock;

use lateframe::Name;
use microflow::buffer::Buffer2D;
use microflow::ops;
pub use microflow::ops::{AveragePool2DOptions, Conv2DOptions, DepthwiseConv2DOptions};
use microflow::tensor::{Tensor2D, Tensor4D};
use nalgebra::Const;

const LAYERS: usize = 31;

/// A [`Name`] is interned once, so only the first frame pays for formatting.
static NAMES: [OnceLock<Name>; LAYERS] = [const { OnceLock::new() }; LAYERS];

thread_local! {
    /// Operators are not told which layer they are, but they always run in the same order.
    static NEXT_LAYER: Cell<usize> = const { Cell::new(0) };
}

/// Must be called before each pass through the network.
pub fn restart_numbering() {
    NEXT_LAYER.set(0);
}

fn next_name(operator: &str) -> &'static Name {
    let layer = NEXT_LAYER.replace(NEXT_LAYER.get() + 1);
    NAMES[layer].get_or_init(|| Name::new(format!("{operator}_{layer:02}")))
}

/// One image of `H` rows, `W` columns and `C` channels.
type Activations<const H: usize, const W: usize, const C: usize> = Tensor4D<i8, 1, H, W, C, 1>;

pub fn conv_2d<
    const H: usize,
    const W: usize,
    const C: usize,
    const FILTER_H: usize,
    const FILTER_W: usize,
    const SCALES: usize,
    const OUT_H: usize,
    const OUT_W: usize,
    const OUT_C: usize,
>(
    input: Activations<H, W, C>,
    filters: &Tensor4D<i8, OUT_C, FILTER_H, FILTER_W, C, SCALES>,
    scale: [f32; 1],
    zero_point: [i8; 1],
    options: Conv2DOptions,
    constants: (Buffer2D<f32, OUT_C, 1>, Buffer2D<f32, SCALES, 1>),
) -> Activations<OUT_H, OUT_W, OUT_C> {
    let _span = lateframe::span(next_name("conv_2d"));
    ops::conv_2d(input, filters, scale, zero_point, options, constants)
}

pub fn depthwise_conv_2d<
    const H: usize,
    const W: usize,
    const C: usize,
    const FILTER_H: usize,
    const FILTER_W: usize,
    const SCALES: usize,
    const OUT_H: usize,
    const OUT_W: usize,
    const OUT_C: usize,
>(
    input: Activations<H, W, C>,
    filters: &Tensor4D<i8, 1, FILTER_H, FILTER_W, OUT_C, SCALES>,
    scale: [f32; 1],
    zero_point: [i8; 1],
    options: DepthwiseConv2DOptions,
    constants: (Buffer2D<f32, OUT_C, 1>, Buffer2D<f32, SCALES, 1>),
) -> Activations<OUT_H, OUT_W, OUT_C> {
    let _span = lateframe::span(next_name("depthwise_conv_2d"));
    ops::depthwise_conv_2d(input, filters, scale, zero_point, options, constants)
}

pub fn average_pool_2d<
    const H: usize,
    const W: usize,
    const C: usize,
    const FILTER_H: usize,
    const FILTER_W: usize,
    const OUT_H: usize,
    const OUT_W: usize,
>(
    input: Activations<H, W, C>,
    filter: (Const<FILTER_H>, Const<FILTER_W>),
    scale: [f32; 1],
    zero_point: [i8; 1],
    options: AveragePool2DOptions,
    constants: (f32, f32),
) -> Activations<OUT_H, OUT_W, C> {
    let _span = lateframe::span(next_name("average_pool_2d"));
    ops::average_pool_2d(input, filter, scale, zero_point, options, constants)
}

pub fn reshape<Output>(input: impl Into<Output>) -> Output {
    let _span = lateframe::span(next_name("reshape"));
    ops::reshape(input)
}

pub fn softmax<const H: usize, const W: usize>(
    input: Tensor2D<i8, H, W, 1>,
    scale: [f32; 1],
    zero_point: [i8; 1],
) -> Tensor2D<i8, H, W, 1> {
    let _span = lateframe::span(next_name("softmax"));
    ops::softmax(input, scale, zero_point)
}
