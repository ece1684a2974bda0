//! Turns a camera image into the network's input, with a span for each step.

use crate::camera::{BLACK, HEIGHT, Image, WHITE, WIDTH};
use crate::network::{INPUT_SIDE, Input};

/// The network wants a square, so this many columns are cut from either side.
const MARGIN: usize = (WIDTH - HEIGHT) / 2;

/// The side of the block of camera pixels that becomes one input pixel.
const BLOCK: usize = HEIGHT / INPUT_SIDE;

pub fn to_input(image: &Image) -> Input {
    quantise(&resize(&convert(image)))
}

/// From YUYV to full-range grey.
fn convert(image: &Image) -> Vec<u8> {
    let _span = lateframe::span!("convert");
    let range = u16::from(WHITE - BLACK);
    let grey = |&[luma, _chroma]: &[u8; 2]| {
        let above_black = u16::from(luma.clamp(BLACK, WHITE) - BLACK);
        ((above_black * 255 + range / 2) / range) as u8
    };
    image.0.iter().map(grey).collect()
}

/// Shrinks the central square by averaging blocks, which does not alias as skipping pixels would.
fn resize(grey: &[u8]) -> [[f32; INPUT_SIDE]; INPUT_SIDE] {
    let _span = lateframe::span!("resize");
    std::array::from_fn(|row| {
        std::array::from_fn(|column| {
            let sum: u32 = (row * BLOCK..(row + 1) * BLOCK)
                .flat_map(|y| &grey[y * WIDTH + MARGIN + column * BLOCK..][..BLOCK])
                .map(|&pixel| u32::from(pixel))
                .sum();
            sum as f32 / (BLOCK * BLOCK) as f32
        })
    })
}

/// From grey levels 0 to 255 to the network's −128 to 127.
fn quantise(small: &[[f32; INPUT_SIDE]; INPUT_SIDE]) -> Input {
    let _span = lateframe::span!("quantise");
    Input::from_fn(|row, column| [(small[row][column].round() - 128.0) as i8])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input_for(luma: impl Fn(usize, usize) -> u8) -> Input {
        let pixels = (0..640 * 480).map(|i| [luma(i % 640, i / 640), 77]);
        to_input(&Image(pixels.collect()))
    }

    #[test]
    fn video_range_fills_the_input_range() {
        // Luma 89 is a third of the way from 16 to 235, so it is grey 85.
        for (luma, expected) in [(0, -128), (16, -128), (89, -43), (235, 127), (255, 127)] {
            assert_eq!(input_for(|_, _| luma), Input::repeat([expected]), "{luma}");
        }
    }

    #[test]
    fn the_central_square_is_averaged_in_blocks_of_five() {
        let input = input_for(|x, y| if x < 87 && y < 4 { 235 } else { 16 });
        // The square starts at x = 80, so 20 of the first block's 25 pixels are white (grey 204)
        // and 8 of the second's (grey 81.6).
        let mut expected = Input::repeat([-128]);
        expected[(0, 0)] = [76];
        expected[(0, 1)] = [-46];
        assert_eq!(input, expected);
    }
}
