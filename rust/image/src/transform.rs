//! What happens to pixels once they are decoded: the options, and the plan that they give one image.

use serde::Deserialize;

use crate::crop::{AREAS, ASPECTS, Window};
use crate::error::{Error, Result};
use crate::method::Method;
use crate::plan::Plan;
use crate::random::Random;
use crate::sample::Sample;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Crop {
    Center,
    Random,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Layout {
    Hwc,
    Chw,
}

/// Crop, resize, flip at random, `(x - mean) / std`, layout and type, in that order and in one pass.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Transform {
    /// Height and width. A missing one follows from the aspect ratio.
    size: Option<[Option<usize>; 2]>,
    crop: Option<Crop>,
    crop_fraction: f64,
    area_range: [f64; 2],
    aspect_ratio_range: [f64; 2],
    pub(crate) antialias: bool,
    pub(crate) method: Method,
    flip: bool,
    pub(crate) mean: Option<Vec<f32>>,
    pub(crate) std: Option<Vec<f32>>,
    pub(crate) layout: Layout,
    dtype: Sample,
}

impl Default for Transform {
    fn default() -> Self {
        Self {
            size: None,
            crop: None,
            crop_fraction: 0.875,
            area_range: AREAS,
            aspect_ratio_range: ASPECTS,
            antialias: false,
            method: Method::Bilinear,
            flip: false,
            mean: None,
            std: None,
            layout: Layout::Hwc,
            dtype: Sample::U8,
        }
    }
}

impl Transform {
    /// The type of the output.
    pub fn dtype(&self) -> Sample {
        self.dtype
    }

    /// With these sides in place of those that it has.
    pub fn with_size(mut self, sides: [Option<usize>; 2]) -> Self {
        self.size = self.size.map(|own| [0, 1].map(|axis| sides[axis].or(own[axis])));
        self
    }

    /// The height and the width of every output, where they are given.
    pub(crate) fn size(&self) -> [Option<usize>; 2] {
        self.size.unwrap_or_default()
    }

    /// Whether it leaves every image as it is, but for the type.
    pub fn is_plain(&self) -> bool {
        self.size.is_none() && self.crop.is_none() && !self.flip && !self.normalises() && self.layout == Layout::Hwc
    }

    /// Checks what can be checked without an image.
    pub fn validate(&self) -> Result<()> {
        let fault = if self.size.is_some_and(|size| size.contains(&Some(0)) || size == [None, None]) {
            "size needs a positive height, a positive width or both"
        } else if !(self.crop_fraction > 0.0 && self.crop_fraction <= 1.0) {
            "crop_fraction must be above 0 and at most 1"
        } else if self.antialias && self.method.filter().is_none() {
            "antialias needs the method bilinear, bicubic, lanczos3, lanczos5, gaussian or mitchellcubic"
        } else if self.normalises() && self.dtype != Sample::F32 {
            "mean and std need dtype float32"
        } else if self.std.iter().flatten().any(|&std| std == 0.0) {
            "std must not be 0"
        } else {
            return Ok(());
        };
        Err(Error::invalid(fault))
    }

    /// The shape, in the output's layout, that an input of height, width and channels gives.
    pub fn shape(&self, input: [usize; 3], seed: u64) -> Result<[usize; 3]> {
        Ok(self.output_shape(&self.plan(input, seed)?))
    }

    /// The same without an image, where 0 stands for a size that is not known.
    pub fn shape_of_none(&self, [height, width, channels]: [usize; 3]) -> [usize; 3] {
        let size = match (self.size, &self.crop) {
            (Some(size), _) => size.map(|side| side.unwrap_or(0)),
            (None, Some(_)) => [0, 0],
            (None, None) => [height, width],
        };
        self.output_shape(&Plan { window: Window::whole(size), size, channels, flip: false })
    }

    pub(crate) fn plan(&self, input: [usize; 3], seed: u64) -> Result<Plan> {
        self.validate()?;
        let [height, width, channels] = input;
        if input.contains(&0) {
            return Err(Error::invalid(format!("an image of shape {input:?} has no pixels")));
        }
        self.check_channels(channels)?;
        let mut random = Random(seed);
        // Drawn even when unused, so that turning flips on leaves the crops as they were.
        let flip = random.below(2) == 1 && self.flip;
        let window = match self.crop {
            None => Window::whole([height, width]),
            Some(Crop::Center) => Window::central([height, width], self.crop_fraction),
            Some(Crop::Random) => {
                Window::random([height, width], self.area_range, self.aspect_ratio_range, &mut random)
            }
        };
        let plan = Plan { window, size: self.resized(window.size), channels, flip };
        self.dtype.size_of(self.output_shape(&plan))?;
        Ok(plan)
    }

    pub(crate) fn check_channels(&self, channels: usize) -> Result<()> {
        for (name, values) in [("mean", &self.mean), ("std", &self.std)] {
            let count = values.as_ref().map_or(1, Vec::len);
            if count != 1 && count != channels {
                let expected = format!("one value, or one for each of the image's {channels} channels");
                return Err(Error::invalid(format!("{name} needs {expected}, found {count}")));
            }
        }
        Ok(())
    }

    fn resized(&self, [height, width]: [usize; 2]) -> [usize; 2] {
        // In float32, as TensorFlow's `preserve_aspect_ratio` has it.
        let scaled = |side: usize, to: usize, from: usize| {
            ((to as f32 / from as f32 * side as f32).round_ties_even() as usize).max(1)
        };
        match self.size() {
            [Some(new_height), Some(new_width)] => [new_height, new_width],
            [Some(new_height), None] => [new_height, scaled(width, new_height, height)],
            [None, Some(new_width)] => [scaled(height, new_width, width), new_width],
            [None, None] => [height, width],
        }
    }

    pub(crate) fn output_shape(&self, &Plan { size: [height, width], channels, .. }: &Plan) -> [usize; 3] {
        match self.layout {
            Layout::Hwc => [height, width, channels],
            Layout::Chw => [channels, height, width],
        }
    }

    pub(crate) fn check_output(&self, plan: &Plan, out: &[u8]) -> Result<()> {
        self.dtype.check_size("the output", out, self.output_shape(plan))
    }

    /// How many of the latest source rows a resize may come back to.
    pub(crate) fn rows_revisited(&self, plan: &Plan) -> usize {
        let height = plan.window.size[0];
        let radius = self.method.reach();
        if self.uses_spans() { height.min(2 * radius * height.div_ceil(plan.size[0]) + 1) } else { 1 }
    }

    /// Whether a resize is any other than the plain bilinear one.
    pub(crate) fn uses_spans(&self) -> bool {
        self.antialias || !self.method.is_bilinear()
    }

    pub(crate) fn resamples(&self, plan: &Plan) -> bool {
        plan.size != plan.window.size || self.method.blurs()
    }

    pub(crate) fn normalises(&self) -> bool {
        self.mean.is_some() || self.std.is_some()
    }

    /// Whether the output is just the values of the plan's window.
    pub(crate) fn only_crops(&self, plan: &Plan) -> bool {
        let same_order = !plan.flip && (self.layout == Layout::Hwc || plan.channels == 1);
        same_order && !self.resamples(plan) && !self.normalises()
    }
}
