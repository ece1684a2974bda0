//! What the synthetic camera sees: a drawn figure who crosses an empty room.

use std::time::Duration;

/// The figure starts and ends out of view, so the room is empty between crossings.
const CROSSING: Duration = Duration::from_secs(5);
const START_X: f32 = -200.0;
const END_X: f32 = 840.0;

const FLOOR_Y: usize = 400;

/// Back to front, in pixels, with x measured from the middle of the figure.
#[rustfmt::skip]
const FIGURE: [Ellipse; 11] = [
    Ellipse { x: -110.0, y: 410.0, radius_x:  32.0, radius_y: 120.0, luma:  45 }, // arms
    Ellipse { x:  110.0, y: 410.0, radius_x:  32.0, radius_y: 120.0, luma:  45 },
    Ellipse { x:    0.0, y: 315.0, radius_x: 125.0, radius_y:  55.0, luma:  55 }, // shoulders
    Ellipse { x:    0.0, y: 430.0, radius_x:  95.0, radius_y: 175.0, luma:  60 }, // torso
    Ellipse { x:    0.0, y: 245.0, radius_x:  28.0, radius_y:  45.0, luma: 140 }, // neck
    Ellipse { x:    0.0, y: 135.0, radius_x:  68.0, radius_y:  75.0, luma:  30 }, // hair
    Ellipse { x:    0.0, y: 168.0, radius_x:  56.0, radius_y:  72.0, luma: 175 }, // face
    Ellipse { x:    0.0, y: 206.0, radius_x:  22.0, radius_y:   6.0, luma:  80 }, // mouth
    Ellipse { x:    0.0, y: 182.0, radius_x:  10.0, radius_y:   6.0, luma: 120 }, // nose
    Ellipse { x:  -24.0, y: 150.0, radius_x:  13.0, radius_y:   7.0, luma:  40 }, // eyes
    Ellipse { x:   24.0, y: 150.0, radius_x:  13.0, radius_y:   7.0, luma:  40 },
];

/// The room at one moment.
pub struct Scene {
    figure_x: f32,
}

impl Scene {
    pub fn at(time: Duration) -> Self {
        let progress = time.div_duration_f32(CROSSING).fract();
        Self { figure_x: START_X + progress * (END_X - START_X) }
    }

    /// Fills `row` with the video-range luma of the picture's row `y`.
    pub fn paint_row(&self, y: usize, row: &mut [u8]) {
        row.fill(if y < FLOOR_Y { 200 - (y / 8) as u8 } else { 110 });
        for part in &FIGURE {
            if let Some(half_width) = part.half_width_at(y as f32) {
                let [left, right] = [-half_width, half_width].map(|offset| {
                    (self.figure_x + part.x + offset).clamp(0.0, row.len() as f32).ceil() as usize
                });
                row[left..right].fill(part.luma);
            }
        }
    }
}

struct Ellipse {
    x: f32,
    y: f32,
    radius_x: f32,
    radius_y: f32,
    luma: u8,
}

impl Ellipse {
    fn half_width_at(&self, y: f32) -> Option<f32> {
        let dy = (y - self.y) / self.radius_y;
        (dy.abs() < 1.0).then(|| self.radius_x * (1.0 - dy * dy).sqrt())
    }
}
