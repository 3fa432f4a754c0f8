//! Chooses the part of an image to keep.

use std::ops::Range;

use crate::random::Random;

/// Inception's ranges: of the share of the area, and of the width over the height.
pub(crate) const AREAS: [f64; 2] = [0.08, 1.0];
pub(crate) const ASPECTS: [f64; 2] = [3.0 / 4.0, 4.0 / 3.0];
const ATTEMPTS: usize = 10;

/// A rectangle of pixels. Both pairs are vertical first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub start: [usize; 2],
    pub size: [usize; 2],
}

impl Window {
    pub(crate) fn whole(image: [usize; 2]) -> Self {
        Self { start: [0, 0], size: image }
    }

    pub(crate) fn range(self, axis: usize) -> Range<usize> {
        self.start[axis]..self.start[axis] + self.size[axis]
    }

    /// As `tf.image.central_crop`: `fraction` of each side.
    pub(crate) fn central(image: [usize; 2], fraction: f64) -> Self {
        let start = image.map(|side| ((side as f64 - side as f64 * fraction) / 2.0) as usize);
        Self { start, size: [0, 1].map(|axis| image[axis] - 2 * start[axis]) }
    }

    /// Inception's crop, with a share of the area and an aspect ratio from these ranges.
    pub(crate) fn random(image: [usize; 2], areas: [f64; 2], [tallest, widest]: [f64; 2], random: &mut Random) -> Self {
        let ([height, width], middle) = (image.map(|side| side as f64), (tallest * widest).sqrt());
        for _ in 0..ATTEMPTS {
            let area = height * width * random.between(areas[0], areas[1]);
            // Tall is as likely as wide. `exp` would do that too, but its last bit depends on the platform.
            let stretch = random.between(1.0, widest / middle);
            let aspect = if random.below(2) == 0 { middle * stretch } else { middle / stretch };
            let size = [area / aspect, area * aspect].map(|square| square.sqrt().round() as usize);
            if (0..2).all(|axis| (1..=image[axis]).contains(&size[axis])) {
                return Self { start: [0, 1].map(|axis| random.below(image[axis] - size[axis] + 1)), size };
            }
        }
        let size = [height.min(width * tallest.recip()), width.min(height * widest)].map(|side| (side as usize).max(1));
        Self { start: [0, 1].map(|axis| (image[axis] - size[axis]) / 2), size }
    }

    /// The pixels that cover this window once the image is shrunk `factor` times.
    pub(crate) fn shrunk(self, factor: usize) -> Self {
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
            let Window { size: [height, width], .. } = Window::random([375, 500], AREAS, ASPECTS, &mut Random(seed));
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
                let Window { start, size } = Window::random(image, AREAS, ASPECTS, &mut Random(seed));
                assert!((0..2).all(|axis| size[axis] > 0 && start[axis] + size[axis] <= image[axis]));
            }
        }
    }
}
