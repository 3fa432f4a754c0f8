//! Lays the rows of several arrays side by side.

use crate::{Error, Result};

/// The shape of the result: the leading axes, which all parts share, and one axis for the rest of them all.
pub fn shape<'a>(parts: impl Iterator<Item = &'a [usize]> + Clone, leading_axes: usize) -> Result<Vec<usize>> {
    let leading = parts.clone().next().and_then(|first| first.get(..leading_axes));
    let Some(leading) = leading.filter(|leading| parts.clone().all(|part| part.starts_with(leading))) else {
        let shapes: Vec<_> = parts.collect();
        return Err(Error::invalid(format!("stack needs parts with the same number of rows, found shapes {shapes:?}")));
    };
    let widths = parts.map(|part| part[leading_axes..].iter().product());
    Ok([leading, &[widths.fold(0, usize::saturating_add)]].concat())
}

/// Fills `out`, which has the `shape` that [`shape`] gave, from the bytes of the parts.
pub fn side_by_side<'a>(parts: impl Iterator<Item = &'a [u8]>, shape: &[usize], out: &mut [u8]) {
    let rows = shape.iter().rev().skip(1).product::<usize>().max(1);
    let (stride, mut start) = (out.len() / rows, 0);
    for part in parts.filter(|part| !part.is_empty()) {
        let (size, out) = (part.len() / rows, &mut out[start..]);
        // A constant size turns each copy into one move.
        match size {
            1 => scatter(part, 1, out, stride),
            2 => scatter(part, 2, out, stride),
            4 => scatter(part, 4, out, stride),
            8 => scatter(part, 8, out, stride),
            _ => scatter(part, size, out, stride),
        }
        start += size;
    }
}

#[inline(always)]
fn scatter(from: &[u8], size: usize, to: &mut [u8], stride: usize) {
    from.chunks_exact(size).zip(to.chunks_mut(stride)).for_each(|(from, to)| to[..size].copy_from_slice(from));
}
