//! The expected values are TensorFlow's, but for the alpha that it adds to samples of under 8 bits.

use png::BitDepth::{self, Eight, Sixteen, Two};
use png::ColorType::{self, Grayscale, GrayscaleAlpha, Indexed, Rgb, Rgba};
use serde_json::json;

use super::{decode, refusal};

type Encoder<'a> = png::Encoder<'static, &'a mut Vec<u8>>;

/// An image of one pixel.
fn encode(colors: ColorType, depth: BitDepth, pixel: &[u8], chunks: fn(&mut Encoder)) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = Encoder::new(&mut file, 1, 1);
    encoder.set_color(colors);
    encoder.set_depth(depth);
    chunks(&mut encoder);
    encoder.write_header().unwrap().write_image_data(pixel).unwrap();
    file
}

/// Checks the pixel with 0, 1, 3 and 4 channels.
#[track_caller]
fn check(file: &[u8], expected: [&[u8]; 4]) {
    assert_eq!([0, 1, 3, 4].map(|channels| decode(json!({"channels": channels}), file).1), expected);
}

#[test]
fn channels_are_repeated_mixed_dropped_or_added() {
    check(&encode(Grayscale, Eight, &[9], |_| {}), [&[9], &[9], &[9; 3], &[9, 9, 9, 255]]);
    check(&encode(Grayscale, Two, &[0x40], |_| {}), [&[85], &[85], &[85; 3], &[85, 85, 85, 255]]);
    check(&encode(GrayscaleAlpha, Eight, &[9, 7], |_| {}), [&[9, 7], &[9], &[9; 3], &[9, 9, 9, 7]]);
    check(&encode(Rgba, Eight, &[0, 255, 0, 7], |_| {}), [&[0, 255, 0, 7], &[149], &[0, 255, 0], &[0, 255, 0, 7]]);
}

#[test]
fn transparency_adds_a_channel_only_to_a_palette() {
    let keyed = encode(Rgb, Eight, &[0, 255, 0], |encoder| encoder.set_trns(vec![0, 0, 0, 255, 0, 0]));
    check(&keyed, [&[0, 255, 0], &[149], &[0, 255, 0], &[0, 255, 0, 0]]);
    let opaque = encode(Indexed, Eight, &[0], |encoder| encoder.set_palette(vec![0, 255, 0]));
    check(&opaque, [&[0, 255, 0], &[149], &[0, 255, 0], &[0, 255, 0, 255]]);
    let clear = encode(Indexed, Eight, &[0], |encoder| {
        encoder.set_palette(vec![0, 255, 0]);
        encoder.set_trns(vec![7]);
    });
    check(&clear, [&[0, 255, 0, 7], &[149], &[0, 255, 0], &[0, 255, 0, 7]]);
}

#[test]
fn grey_mixes_light_where_the_gamma_is_known() {
    let file =
        encode(Rgb, Eight, &[0, 255, 0], |encoder| encoder.set_source_gamma(png::ScaledFloat::from_scaled(45455)));
    check(&file, [&[0, 255, 0], &[200], &[0, 255, 0], &[0, 255, 0, 255]]);
}

#[test]
fn depths_keep_the_high_byte_or_repeat_the_only_one() {
    let (narrow, wide) = (encode(Grayscale, Eight, &[9], |_| {}), encode(Grayscale, Sixteen, &[9, 250], |_| {}));
    let pixel = |file, dtype| decode(json!({"transform": {"dtype": dtype}}), file).1;
    assert_eq!(pixel(&wide, "uint8"), [9]);
    assert_eq!(pixel(&wide, "float32"), 9f32.to_le_bytes());
    assert_eq!(pixel(&wide, "uint16"), (9 * 256 + 250u16).to_le_bytes());
    assert_eq!(pixel(&narrow, "uint16"), (9 * 257u16).to_le_bytes());
}

#[test]
fn every_cut_and_a_bad_checksum_are_errors() {
    let mut file = encode(Rgb, Eight, &[1, 2, 3], |_| {});
    for len in 8..file.len() {
        assert_eq!(refusal(json!({}), &file[..len]), "the PNG image is cut short", "{len} of {}", file.len());
    }
    let checksum = file.len() - 13;
    file[checksum] ^= 1;
    assert!(refusal(json!({}), &file).starts_with("corrupt PNG image: "));
}

#[test]
fn a_claimed_size_is_checked_before_anything_is_allocated() {
    let mut file = Vec::new();
    drop(Encoder::new(&mut file, 20_000, 20_000).write_header().unwrap());
    assert_eq!(refusal(json!({}), &file), "the image has 20000 by 20000 pixels, more than max_pixels=134217728");
    assert!(refusal(json!({"max_pixels": 1 << 30}), &file).ends_with("bytes cannot hold 20000 by 20000 pixels"));
}
