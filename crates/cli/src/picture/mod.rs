//! Pictures: shaded views of voxels and of level sets, and an animation of water.

mod animation;
mod camera;
mod cubes;
mod depth;
mod image;
mod level_set;
mod shade;
mod water;

use broadleaf::volume::Coord;

use camera::Camera;
use cubes::Cubes;
pub use cubes::Up;
use depth::DepthMap;
pub use image::Image;
pub use level_set::draw as draw_level_set;
use shade::Shader;
pub use water::Film;

const SIZE: [usize; 2] = [1024, 768];
/// Samples along each side of a pixel.
const SAMPLES: usize = 2;
const VIEW_AZIMUTH: f32 = 0.5;
const VIEW_ELEVATION: f32 = 0.5;
/// The share of the picture's width or height that the voxels span.
const FILL: f32 = 0.9;

/// Draws each voxel as a cube, from above and to the right, coloured by height.
pub fn draw(voxels: &[Coord], up: Up) -> Image {
    let cubes = Cubes::new(voxels, up);
    let toward = camera::direction(VIEW_AZIMUTH, VIEW_ELEVATION);
    let seen = DepthMap::render(
        &cubes,
        Camera::framing(&cubes.centres, toward, SIZE.map(|side| side * SAMPLES), FILL),
    );
    let shader = Shader::new(&cubes, seen.camera.scale);
    Image::from_samples(SIZE, SAMPLES, |x, y| match seen.surface(x, y) {
        Some(surface) => shader.colour(&surface),
        None => shade::backdrop(y as f32 / (SIZE[1] * SAMPLES) as f32),
    })
}
