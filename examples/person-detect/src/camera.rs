//! A synthetic camera: it keeps a sensor's schedule and pixel format, but films a drawn scene.

use std::thread;
use std::time::Duration;

use crate::scene::Scene;

pub const WIDTH: usize = 640;
pub const HEIGHT: usize = 480;

/// Video-range luma runs from `BLACK` to `WHITE`, not from 0 to 255.
pub const BLACK: u8 = 16;
pub const WHITE: u8 = 235;

const NEUTRAL_CHROMA: u8 = 128;

/// `WIDTH` × `HEIGHT` pixels, row by row, in YUYV: each is a luma byte, then U or V in turn.
pub struct Image(pub Vec<[u8; 2]>);

impl Image {
    /// Renders the scene, where a real camera would read out its sensor.
    pub fn of(scene: &Scene) -> Self {
        let mut pixels = Vec::with_capacity(WIDTH * HEIGHT);
        let mut row = [0; WIDTH];
        for y in 0..HEIGHT {
            scene.paint_row(y, &mut row);
            pixels.extend(row.iter().map(|&luma| [luma, NEUTRAL_CHROMA]));
        }
        Self(pixels)
    }
}

pub struct Camera {
    start_ns: u64,
    fps: u32,
    exposures: u32,
}

/// A picture that has been taken and not yet read from the sensor.
pub struct Exposure {
    /// When it was taken, on the clock of [`lateframe::now_ns`], as a V4L2 timestamp would be.
    pub sensor_ns: u64,
    pub scene: Scene,
}

impl Camera {
    pub fn start(fps: u32) -> Self {
        Self { start_ns: lateframe::now_ns(), fps, exposures: 0 }
    }

    /// Blocks until the next picture is due. The schedule is absolute, so delays do not add up.
    pub fn wait_for_exposure(&mut self) -> Exposure {
        let elapsed_ns = u64::from(self.exposures) * 1_000_000_000 / u64::from(self.fps);
        self.exposures += 1;
        let sensor_ns = self.start_ns + elapsed_ns;
        let remaining_ns = sensor_ns.saturating_sub(lateframe::now_ns());
        thread::sleep(Duration::from_nanos(remaining_ns));
        Exposure { sensor_ns, scene: Scene::at(Duration::from_nanos(elapsed_ns)) }
    }
}
