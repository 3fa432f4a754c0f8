//! Chooses the part of an image to keep.

use crate::random::Random;

const LEAST_AREA: f64 = 0.08;
const WIDEST_ASPECT: f64 = 4.0 / 3.0;
const ATTEMPTS: usize = 10;

/// A rectangle of pixels. Both pairs are vertical first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub start: [usize; 2],
    pub size: [usize; 2],
}

impl Window {
    pub fn whole(image: [usize; 2]) -> Self {
        Self { start: [0, 0], size: image }
    }

    /// As `tf.image.central_crop`: `fraction` of each side.
    pub fn central(image: [usize; 2], fraction: f64) -> Self {
        let start = image.map(|side| ((side as f64 - side as f64 * fraction) / 2.0) as usize);
        Self { start, size: [0, 1].map(|axis| image[axis] - 2 * start[axis]) }
    }

    /// Inception's crop: 8% to 100% of the area, with an aspect ratio from 3:4 to 4:3.
    pub fn random(image: [usize; 2], random: &mut Random) -> Self {
        let [height, width] = image.map(|side| side as f64);
        for _ in 0..ATTEMPTS {
            let area = height * width * random.between(LEAST_AREA, 1.0);
            // Tall is as likely as wide. `exp` would do that too, but its last bit depends on the platform.
            let stretch = random.between(1.0, WIDEST_ASPECT);
            let aspect = if random.below(2) == 0 { stretch } else { 1.0 / stretch };
            let size = [area / aspect, area * aspect].map(|square| square.sqrt().round() as usize);
            if (0..2).all(|axis| (1..=image[axis]).contains(&size[axis])) {
                return Self { start: [0, 1].map(|axis| random.below(image[axis] - size[axis] + 1)), size };
            }
        }
        let size = [height.min(width * WIDEST_ASPECT), width.min(height * WIDEST_ASPECT)].map(|side| side as usize);
        Self { start: [0, 1].map(|axis| (image[axis] - size[axis]) / 2), size }
    }

    /// The pixels that cover this window once the image is shrunk `factor` times.
    pub fn shrunk(self, factor: usize) -> Self {
        let start = self.start.map(|start| start / factor);
        Self { start, size: [0, 1].map(|axis| (self.start[axis] + self.size[axis]).div_ceil(factor) - start[axis]) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn central_crops_round_as_tensorflow_does() {
        assert_eq!(Window::central([375, 500], 0.875), Window { start: [23, 31], size: [329, 438] });
        assert_eq!(Window::central([1, 3], 0.1), Window { start: [0, 1], size: [1, 1] });
    }

    #[test]
    fn random_crops_keep_to_their_area_and_aspect() {
        let mut areas = Vec::new();
        for seed in 0..500 {
            let Window { size: [height, width], .. } = Window::random([375, 500], &mut Random(seed));
            assert!((0.74..1.35).contains(&(width as f64 / height as f64)));
            areas.push((height * width) as f64 / (375.0 * 500.0));
        }
        areas.sort_by(f64::total_cmp);
        assert!((0.079..0.1).contains(&areas[0]) && areas[499] > 0.85);
    }

    #[test]
    fn random_crops_stay_inside_any_image() {
        for image in [[1, 1], [1, 900], [900, 2], [3, 3], [40, 50]] {
            for seed in 0..100 {
                let Window { start, size } = Window::random(image, &mut Random(seed));
                assert!((0..2).all(|axis| size[axis] > 0 && start[axis] + size[axis] <= image[axis]));
            }
        }
    }
}
