use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::f16;

use super::pad::{self, Filler, Padding, Report};
use super::ragged::{self, Ragged};
use super::shapes::Shapes;
use super::{cast, image, stack, strings};
use crate::ErrorKind;
use crate::array::intern;
use crate::array::{Array, Literal, Value, View};
use crate::dtype::DType;
use crate::tensor::Budget;

fn view<'a, T: Pod>(dtype: DType, shape: &'a [usize], values: &'a [T]) -> View<'a> {
    View { dtype, shape, data: cast_slice(values) }
}

fn cast_one<F: Pod, T: Pod>(from: DType, value: F, to: DType) -> Option<T> {
    cast::array(view(from, &[], &[value]), to).ok().map(|array| array.values()[0])
}

#[test]
fn a_cast_truncates_and_refuses_what_does_not_fit() {
    let to_uint8 = |value: f64| cast_one::<_, u8>(DType::Float64, value, DType::UInt8);
    assert_eq!([-0.9, 255.9, -1.0, 256.0, f64::NAN].map(to_uint8), [Some(0), Some(255), None, None, None]);
    let to_int64 = |value: f64| cast_one::<_, i64>(DType::Float64, value, DType::Int64);
    assert_eq!([i64::MIN as f64, i64::MAX as f64].map(to_int64), [Some(i64::MIN), None]);
    assert_eq!(cast_one::<_, i64>(DType::UInt64, u64::MAX, DType::Int64), None);
    assert_eq!(cast_one(DType::Int64, 256i64, DType::Bool), Some(1u8));
}

#[test]
fn a_double_reaches_float16_by_way_of_float32() {
    let to_half = |value: f64| cast_one(DType::Float64, value, DType::Float16).map(f16::to_f64);
    assert_eq!([2_049.000_000_01, 1e5, f64::INFINITY].map(to_half), [Some(2048.0), None, Some(f64::INFINITY)]);
}

#[test]
fn complex_numbers_are_cast_part_by_part() {
    assert_eq!(cast_one(DType::Int32, 3, DType::Complex64), Some([3f32, 0.0]));
    assert_eq!(cast_one(DType::Complex128, [1.5f64, -2.0], DType::Complex64), Some([1.5f32, -2.0]));
    assert_eq!(cast_one::<_, [f32; 2]>(DType::Complex128, [0.0, 1e300], DType::Complex64), None);
    assert_eq!(cast_one(DType::Complex64, [0f32, 1.0], DType::Bool), Some(1u8));
    assert_eq!(cast_one::<_, i32>(DType::Complex64, [1f32, 1.0], DType::Int32), None);
}

fn lists(values: &[i64], splits: &[&[usize]]) -> Ragged {
    let values = Array::from_int64(vec![values.len()], values.iter().copied()).unwrap();
    Ragged { values, splits: splits.iter().map(|level| level.to_vec()).collect() }
}

#[test]
fn a_cast_blames_the_row_of_the_batch() {
    let made = || lists(&[1, 2, 300], &[&[0, 1, 1, 3], &[0, 1, 2, 3]]);
    let dense = made().padded(&Padding::default(), None, usize::MAX).unwrap().0;
    for mut value in [dense, made().sparse().unwrap(), made().with_splits_of(DType::Int32).unwrap()] {
        let fault = cast::batch(&mut value, DType::Int8).unwrap_err();
        assert_eq!(fault.row, Some(2));
        assert_eq!(fault.error.reason, "the value 300 does not fit int8: casting would overflow");
    }
}

#[test]
fn rows_are_laid_side_by_side() {
    let shape = stack::shape([&[2][..], &[2, 0], &[2, 1, 3]].into_iter(), 1).unwrap();
    let (parts, mut out): ([&[u16]; 3], _) = ([&[1, 5], &[], &[2, 3, 4, 6, 7, 8]], [0u16; 8]);
    stack::side_by_side(parts.into_iter().map(cast_slice), &shape, cast_slice_mut(&mut out));
    assert_eq!((shape, out), (vec![2, 4], [1, 2, 3, 4, 5, 6, 7, 8]));
    assert!(stack::shape([&[2][..], &[3]].into_iter(), 1).is_err());
    assert!(stack::shape([&[2][..], &[]].into_iter(), 1).is_err());
}

#[test]
fn padding_rounds_up_or_blames_the_row_that_is_too_long() {
    let shapes = Shapes { rows: 3, rank: 2, sizes: vec![1, 3, 5, 3, 6, 2] };
    assert_eq!(pad::target(&shapes, &Padding { multiples: vec![4, 1], ..Padding::default() }, None).unwrap(), [8, 3]);
    let short = Padding { sizes: vec![Some(4), None], ..Padding::default() };
    let fault = pad::target(&shapes, &short, None).unwrap_err();
    assert_eq!((fault.row, fault.error.kind), (Some(1), ErrorKind::DataLoss));
    assert_eq!(pad::target(&shapes, &Padding { truncate: true, ..short }, None).unwrap(), [4, 3]);
    assert_eq!(pad::report(&shapes, &[4, 3], Report::Shape).unwrap().values::<i64>(), [1, 3, 4, 3, 4, 2]);
}

#[test]
fn a_filler_of_any_size_pads_and_cuts_every_axis() {
    for size in [1, 2, 3, 4, 8, 16, 24] {
        let widened = |values: &[u8]| values.iter().flat_map(|&value| vec![value; size]).collect::<Vec<_>>();
        let mut out = vec![0xff; 6 * size];
        Filler::new(&widened(&[9])).copy(&widened(&[1, 2, 3, 4, 5, 6]), &[2, 3], &mut out, &[3, 2]);
        assert_eq!(out, widened(&[1, 2, 4, 5, 9, 9]));
    }
}

#[test]
fn nested_lists_are_padded_and_cut_at_each_depth() {
    let value = Some(Literal::Numbers((-1i64).to_le_bytes().to_vec()));
    let padding = Padding { sizes: vec![Some(2), Some(2)], truncate: true, value, ..Padding::default() };
    let ragged = lists(&[1, 2, 3, 4, 5, 6], &[&[0, 3, 3, 4], &[0, 3, 3, 5, 6]]);
    let Value::Dense(array) = ragged.padded(&padding, None, usize::MAX).unwrap().0 else { panic!("not dense") };
    assert_eq!(array.shape, [3, 2, 2]);
    assert_eq!(array.values::<i64>(), [1, 2, -1, -1, -1, -1, -1, -1, 6, -1, -1, -1]);
}

#[test]
fn splits_must_divide_the_values() {
    assert_eq!(ragged::dense_shape(&[vec![0, 2, 2, 3]], &[3, 5]).unwrap(), [3, 2, 5]);
    for splits in [vec![], vec![1, 3], vec![0, 2], vec![0, 4, 3]] {
        assert!(ragged::dense_shape(&[splits], &[3]).is_err());
    }
}

#[test]
fn buckets_are_tensorflows() {
    let budget = Budget::new(usize::MAX);
    let mut words = budget.array(DType::String, &[3]).unwrap();
    let spans = [&b"Hello"[..], b"TensorFlow", b"2.x"].map(|word| intern(&mut words.text, word));
    words.values_mut().copy_from_slice(&spans);
    let buckets = strings::hash_bucket(&words.into(), 3.try_into().unwrap(), &budget).unwrap();
    assert_eq!(buckets.elements(&budget).unwrap().values::<i64>(), [0, 2, 2]);
}

#[test]
fn a_png_decodes_to_its_pixels() {
    let decoder = serde_json::from_str(r#"{"transform": {"dtype": "uint16"}}"#).unwrap();
    for channels in [1, 3, 4] {
        let (shape, pixels) = ([2, 3, channels], (0..6 * channels as u16).map(|at| at * 1000).collect::<Vec<_>>());
        let png = image::encode_png(view(DType::UInt16, &shape, &pixels), -1).unwrap();
        let decoded = image::decode(&png, &decoder, 0).unwrap();
        assert_eq!((&decoded.shape[..], decoded.values::<u16>()), (&shape[..], &pixels[..]));
    }
    assert!(image::encode_png(view(DType::UInt8, &[1, 1, 5], &[0u8; 5]), -1).is_err());
}

#[test]
fn an_image_without_channels_is_grey() {
    let transform = serde_json::from_str(r#"{"size": [1, 1], "dtype": "float32"}"#).unwrap();
    let array = image::transform(view(DType::UInt8, &[2, 2], &[0u8, 1, 2, 3]), &transform, 0).unwrap();
    assert_eq!((&array.shape[..], array.values::<f32>()), (&[1, 1, 1][..], &[1.5][..]));
}

#[test]
fn a_remainder_needs_no_division() {
    let edges = (0..64).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1, u64::MAX - bit]);
    let numbers = Vec::from_iter(edges.chain((0..200).map(|at| crate::random::mix(1, at) >> (at % 64))));
    for divisor in numbers.iter().copied().filter_map(std::num::NonZeroU64::new) {
        let remainder = super::strings::remainder_by(divisor);
        numbers.iter().for_each(|&number| assert_eq!(remainder(number), number % divisor));
    }
}
