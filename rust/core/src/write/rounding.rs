//! What float32 may do to a number: round it, but not make it infinite or zero, nor merge it with the next id.

use crate::{Error, Result};

/// Up to here, float32 holds every whole number.
const LAST_WHOLE: f64 = (1 << 24) as f64;

/// What has happened to the numbers of one feature.
#[derive(Default)]
pub(super) struct Rounding {
    rounded: bool,
    /// The first whole number that changed.
    id: Option<f64>,
    /// Whether a number as large has a fraction. These are then measurements, and whole only by chance.
    measured: bool,
}

impl Rounding {
    /// The main loop has no exit, so that it vectorises.
    #[inline]
    pub fn narrow(&mut self, doubles: impl Iterator<Item = f64> + Clone, out: &mut Vec<f32>) -> Result<()> {
        let (mut rounded, mut extreme) = (false, false);
        out.extend(doubles.clone().map(|double| {
            let float = double as f32;
            let changed = (f64::from(float) != double) & !double.is_nan();
            rounded |= changed;
            extreme |= changed & ((float == 0.0) | (double.abs() > LAST_WHOLE));
            float
        }));
        self.rounded |= rounded;
        if extreme { doubles.into_iter().try_for_each(|double| self.examine(double)) } else { Ok(()) }
    }

    #[cold]
    fn examine(&mut self, double: f64) -> Result<()> {
        let float = double as f32;
        if f64::from(float) == double {
            return Ok(());
        }
        if float == 0.0 || float.is_infinite() {
            let advice = "convert it to float32 yourself, or keep it with serialize_tensor";
            return Err(Error::invalid(format!(
                "{double:e} does not fit float32, where it would be {float}; {advice}"
            )));
        }
        self.note_changed(double);
        Ok(())
    }

    fn note_changed(&mut self, double: f64) {
        if (LAST_WHOLE..=u64::MAX as f64).contains(&double.abs()) {
            if double.fract() != 0.0 {
                self.measured = true;
            } else if self.id.is_none() && !is_round(double.abs() as u64) {
                self.id = Some(double);
            }
        }
    }

    fn lost_id(&self) -> Option<f64> {
        self.id.filter(|_| !self.measured)
    }

    /// Whether any number was rounded.
    #[inline]
    pub fn finish(self) -> Result<bool> {
        match self.lost_id() {
            Some(id) => Err(changed_whole(id as i128)),
            None => Ok(self.rounded),
        }
    }
}

/// The first that looks like an id, among numbers that rounding has changed.
pub fn lost_id(changed: &[f64]) -> Option<f64> {
    let mut rounding = Rounding::default();
    changed.iter().for_each(|&double| rounding.note_changed(double));
    rounding.lost_id()
}

/// Float32 keeps numbers of six digits apart, such as 1e12.
fn is_round(mut whole: u64) -> bool {
    while whole.is_multiple_of(10) && whole > 0 {
        whole /= 10;
    }
    whole < 1_000_000
}

/// An integer that stands among floats.
#[inline]
pub(super) fn exact_float(int: i64) -> Result<f32> {
    if int.unsigned_abs() <= 1 << 24 || int as f32 as i128 == int.into() {
        return Ok(int as f32);
    }
    Err(changed_whole(int.into()))
}

#[cold]
fn changed_whole(whole: i128) -> Error {
    Error::invalid(format!(
        "{whole} does not fit float32, where it would be {}; write ids as integers, with no floats among them, or \
         convert the values to float32 yourself",
        whole as f32 as i128
    ))
}
