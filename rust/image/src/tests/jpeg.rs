use libjpeg_turbo_rs::{Encoder, PixelFormat, ScalingFactor, Subsampling};
use serde_json::json;

use super::{decode, decode_seeded, picture, refusal};
use crate::random::Random;
use crate::{Decoder, Window, encode_jpeg};

type Style = fn(Encoder) -> Encoder;

const STYLES: [Style; 7] = [
    |encoder| encoder,
    |encoder| encoder.quality(100).optimize_huffman(true),
    |encoder| encoder.quality(30).restart_blocks(3),
    |encoder| encoder.progressive(true),
    |encoder| encoder.quality(95).progressive(true).restart_blocks(2),
    |encoder| encoder.grayscale_from_color(true),
    |encoder| encoder.arithmetic(true),
];

fn encode([height, width]: [usize; 2], subsampling: Subsampling, style: Style) -> Vec<u8> {
    let pixels = picture([height, width, 3], 40);
    style(Encoder::new(&pixels, width, height, PixelFormat::Rgb).subsampling(subsampling)).encode().unwrap()
}

fn sample_file() -> Vec<u8> {
    encode([40, 56], Subsampling::S420, STYLES[0])
}

fn position(file: &[u8], marker: u8) -> usize {
    file.windows(2).position(|pair| pair == [0xff, marker]).unwrap()
}

#[test]
fn pixels_equal_those_of_libjpeg_turbo() {
    let mut random = Random(0);
    for subsampling in [Subsampling::S444, Subsampling::S422, Subsampling::S420, Subsampling::S440, Subsampling::S411] {
        for (number, style) in STYLES.into_iter().enumerate() {
            for size in [[1, 1], [9, 2], [3, 5], [17, 33], [32, 64], [47, 71]] {
                let file = encode(size, subsampling, style);
                for ratio in [1, 1, 2, 4, 8] {
                    // At quality 100 the fast DCT overflows, which the reference's scalar code does otherwise.
                    let (fast, fancy) = (random.below(2) == 0 && number != 1, random.below(4) != 0);
                    let (channels, format) =
                        [(1, PixelFormat::Grayscale), (3, PixelFormat::Rgb)][random.below(4).min(1)];
                    let reference = libjpeg_turbo_rs::Decoder::new(&file)
                        .unwrap()
                        .with_output_format(format)
                        .with_scale(ScalingFactor::try_new(1, ratio).unwrap())
                        .with_fast_dct(fast)
                        .with_fast_upsample(!fancy)
                        .decode_image()
                        .unwrap();
                    let method = if fast { "INTEGER_FAST" } else { "INTEGER_ACCURATE" };
                    let options =
                        json!({"channels": channels, "dct_method": method, "fancy_upscaling": fancy, "ratio": ratio});
                    let expected = ([reference.height, reference.width, channels], reference.data);
                    assert!(decode(options.clone(), &file) == expected, "{subsampling:?} {number} {size:?} {options}");
                }
            }
        }
    }
}

#[test]
fn any_columns_have_the_pixels_of_the_whole() {
    for subsampling in [Subsampling::S444, Subsampling::S422, Subsampling::S420, Subsampling::S440, Subsampling::S411] {
        for (style, ratio) in [(0, 1), (0, 2), (0, 4), (0, 8), (3, 1), (5, 1)] {
            let (file, options) = (encode([18, 131], subsampling, STYLES[style]), json!({"ratio": ratio}));
            let ([height, width, channels], whole) = decode(options.clone(), &file);
            let mut decoder: Decoder = serde_json::from_value(options).unwrap();
            for (left, count) in (0..width).flat_map(|left| [1, 2, 40].map(|most| (left, most.min(width - left)))) {
                decoder.part = Some(Window { start: [0, left], size: [height, count] });
                let mut part = vec![0; height * count * channels];
                decoder.decode(&file, 0, &mut part).unwrap();
                let rows = whole.chunks(width * channels).flat_map(|row| &row[left * channels..][..count * channels]);
                assert!(rows.eq(&part), "{subsampling:?} {style} {ratio}: {count} from {left}");
            }
        }
    }
}

/// A flat image of 16 by 16 pixels in which every component is 138. It has no Huffman tables, as in Motion JPEG.
fn flat(header: &[u8], sampling: &[u8], scans: &[&[u8]]) -> Vec<u8> {
    let segment = |marker: u8, payload: &[u8]| [&[0xff, marker, 0, payload.len() as u8 + 2], payload].concat();
    let mut frame = vec![8, 0, 16, 0, 16, sampling.len() as u8];
    frame.extend(sampling.iter().zip(0..).flat_map(|(&factors, id)| [id, factors, 0]));
    let steps = [&[0][..], &[16; 64]].concat();
    let mut file = [&[0xff, 0xd8], header, &segment(0xdb, &steps), &segment(0xc0, &frame)].concat();
    for ids in scans {
        let names: Vec<u8> = ids.iter().flat_map(|&id| [id, 0]).collect();
        file.extend(segment(0xda, &[&[ids.len() as u8], &names[..], &[0, 63, 0]].concat()));
        // A component's first block has a DC of 5, and the rest repeat it.
        let blocks =
            |&id: &u8| "1001011010".to_owned() + &"001010".repeat(if sampling[id as usize] == 0x22 { 3 } else { 0 });
        let bits: Vec<u8> = ids.iter().map(blocks).collect::<String>().into();
        file.extend(bits.chunks(8).map(|bits| (0..8).fold(0, |byte, i| byte << 1 | bits.get(i).unwrap_or(&1) & 1)));
    }
    [file, vec![0xff, 0xd9]].concat()
}

fn adobe(transform: u8) -> Vec<u8> {
    [b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0".as_slice(), &[transform]].concat()
}

#[test]
fn components_may_be_sampled_and_shared_among_scans_in_any_way() {
    let expected = ([16, 16, 3], [152, 127, 156].repeat(256));
    assert_eq!(decode(json!({}), &flat(&[], &[0x22, 0x11, 0x11], &[&[0], &[1, 2]])), expected);
    assert_eq!(decode(json!({}), &flat(&[], &[0x11, 0x22, 0x11], &[&[0, 1, 2]])), expected);
    assert_eq!(
        refusal(json!({}), &flat(&[], &[0x22, 0x11, 0x11], &[&[0]])),
        "corrupt JPEG image: a component has no scan"
    );
}

#[test]
fn colour_spaces_follow_tensorflow() {
    let pixel = |channels: usize, header: &[u8], count: usize| {
        let file = flat(header, &[0x22, 0x11, 0x11, 0x11][..count], &[&[0, 1, 2, 3][..count]]);
        let (shape, pixels) = decode(json!({"channels": channels}), &file);
        pixels[..shape[2]].to_vec()
    };
    assert_eq!(pixel(0, &adobe(0), 3), [138; 3], "RGB");
    assert_eq!(pixel(0, &adobe(0), 4), [74; 3], "Adobe's CMYK: 138 * 138 / 255");
    assert_eq!(pixel(0, &[], 4), [53; 3], "plain CMYK: 117 * 117 / 255");
    assert_eq!(pixel(0, &adobe(2), 4), [55, 69, 53], "YCCK");
    assert_eq!(pixel(1, &adobe(2), 4), [63]);
    assert_eq!(pixel(1, &[], 3), [138]);
    assert_eq!(pixel(4, &[], 3), [152, 127, 156, 255]);
}

#[test]
fn arithmetic_coding_that_would_be_misread_is_refused() {
    let file =
        encode([40, 56], Subsampling::S420, |encoder| encoder.arithmetic(true).progressive(true).restart_blocks(2));
    assert!(refusal(json!({}), &file).ends_with("with progressive scans and restart markers are not supported"));
    let mut file = flat(&[], &[0x22, 0x11, 0x11], &[&[0], &[1, 2]]);
    let frame = position(&file, 0xc0);
    file[frame + 1] = 0xc9;
    assert!(refusal(json!({}), &file).ends_with("with several sequential scans are not supported"));
}

#[test]
fn every_cut_is_an_error_and_trailing_bytes_are_not() {
    for style in STYLES {
        let file = encode([17, 20], Subsampling::S420, style);
        for len in 3..file.len() {
            assert!(refusal(json!({}), &file[..len]).contains("cut short"), "{len} of {}", file.len());
        }
        assert_eq!(decode(json!({}), &[&file[..], b"\xff\xd8 junk"].concat()), decode(json!({}), &file));
    }
}

#[test]
fn missing_data_is_an_error_even_before_an_end_marker() {
    let file = sample_file();
    let patched = [&file[..file.len() - 100], &[0xff, 0xd9]].concat();
    assert_eq!(refusal(json!({}), &patched), "corrupt JPEG image: its data ends before its last pixel");

    let mut file = encode([40, 56], Subsampling::S420, STYLES[2]);
    file.drain(position(&file, 0xd0)..position(&file, 0xd1));
    assert_eq!(refusal(json!({}), &file), "corrupt JPEG image: a restart marker is missing");
}

#[test]
fn damage_never_panics_or_leaves_stale_bytes() {
    let mut random = Random(2);
    for style in &STYLES[..6] {
        let file = encode([19, 37], Subsampling::S420, *style);
        let survives = |_: &usize| {
            let mut damaged = file.clone();
            damaged[random.below(file.len())] = random.next() as u8;
            decode_seeded(&json!({"ratio": 1 << random.below(4), "max_pixels": 10_000}), &damaged, 0).is_ok()
        };
        assert!((1..500).contains(&(0..500).filter(survives).count()));
    }
}

#[test]
fn a_claimed_size_is_checked_before_anything_is_allocated() {
    let mut file = sample_file();
    let frame = position(&file, 0xc0);
    file[frame + 5..frame + 9].copy_from_slice([13000u16.to_be_bytes(); 2].as_flattened());
    let error = Decoder::default().shape(&file, 0).unwrap_err();
    assert!(error.is_limit());
    assert_eq!(error.to_string(), "the image has 13000 by 13000 pixels, more than max_pixels=134217728");
    assert!(refusal(json!({"max_pixels": 1 << 30}), &file).ends_with("bytes cannot hold 13000 by 13000 pixels"));
    assert_eq!(
        refusal(json!({"max_pixels": 40 * 56, "transform": {"size": [80, null]}}), &sample_file()),
        "the resized image has 80 by 112 pixels, more than max_pixels=2240"
    );
}

#[test]
fn reducing_keeps_the_shape_and_picks_the_largest_ratio_that_fits() {
    let file = encode([64, 96], Subsampling::S420, STYLES[0]);
    for (size, ratio) in [([33, 20], 1), ([20, 48], 2), ([16, 24], 4), ([2, 2], 8)] {
        let reduced = decode(json!({"reduce": true, "transform": {"size": size}}), &file);
        assert_eq!(reduced, decode(json!({"ratio": ratio, "transform": {"size": size}}), &file));
    }
}

#[test]
fn other_formats_are_named() {
    for (start, found) in [
        (&b"II*\0"[..], "a TIFF image"),
        (b"", "no bytes"),
        (b"\x1b[0m", "4 bytes that start with b\"\\x1b[0m\" (RawFeature reads bare pixels)"),
    ] {
        assert_eq!(refusal(json!({}), start), format!("expected a JPEG, PNG, GIF, BMP or WebP image, found {found}"));
    }
}

#[test]
fn wrong_calls_are_errors() {
    assert_eq!(refusal(json!({"channels": 2}), &sample_file()), "channels must be 0, 1, 3 or 4, found 2");
    assert_eq!(refusal(json!({"ratio": 3}), &sample_file()), "ratio must be 1, 2, 4 or 8, found 3");
    let error = Decoder::default().decode(&sample_file(), 0, &mut [0; 5]).unwrap_err();
    assert_eq!(error.to_string(), "the output of shape [40, 56, 3] takes 6720 bytes, found 5");
    for (shape, quality) in [([2, 1, 2], 90), ([0, 4, 1], 90), ([2, 2, 1], 101), ([3, 3, 1], 90)] {
        assert!(encode_jpeg(&[0; 4], shape, quality, false, false, true).is_err());
    }
}

#[test]
fn encoded_images_read_back() {
    for (shape, progressive) in [([20, 30, 3], false), ([20, 30, 3], true), ([9, 7, 1], false)] {
        let pixels = picture(shape, 0);
        let file = encode_jpeg(&pixels, shape, 100, progressive, true, false).unwrap();
        assert_eq!(file.windows(2).any(|pair| pair == [0xff, 0xc2]), progressive);
        let (found, decoded) = decode(json!({}), &file);
        assert_eq!(found, shape);
        assert!(pixels.iter().zip(decoded).all(|(before, after)| before.abs_diff(after) <= 4));
    }
}
