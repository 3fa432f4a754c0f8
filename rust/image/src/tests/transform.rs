use serde_json::{Value, json};

use super::{decode, decode_seeded, picture};
use crate::error::Result;
use crate::{Sample, Transform, encode_jpeg};

fn apply(
    options: &Value,
    pixels: &[u8],
    sample: Sample,
    input: [usize; 3],
    seed: u64,
) -> Result<([usize; 3], Vec<u8>)> {
    let transform: Transform = serde_json::from_value(options.clone()).unwrap();
    let shape = transform.shape(input, seed)?;
    let mut out = vec![0xee; transform.dtype().size_of(shape)?];
    transform.apply(pixels, sample, input, seed, &mut out)?;
    Ok((shape, out))
}

fn floats(mut options: Value, pixels: &[u8], input: [usize; 3], seed: u64) -> Vec<f32> {
    options["dtype"] = json!("float32");
    let (_, out) = apply(&options, pixels, Sample::U8, input, seed).unwrap();
    out.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

#[test]
fn resizing_gives_tensorflows_values_on_both_axes() {
    let cases: [(Value, &[f32]); 7] = [
        (json!({}), &[5.0, 25.0]),
        (json!({}), &[1.6667, 15.0, 28.3333]),
        (json!({}), &[0.0, 2.5, 7.5, 12.5, 17.5, 22.5, 27.5, 30.0]),
        (json!({"antialias": true}), &[7.1429, 22.8571]),
        (json!({"antialias": true}), &[3.0, 15.0, 27.0]),
        (json!({"method": "bilinear_legacy"}), &[0.0, 13.3333, 26.6667]),
        (json!({"method": "bilinear_align_corners"}), &[0.0, 15.0, 30.0]),
    ];
    for (mut options, expected) in cases {
        for (input, size) in [([1, 4, 1], [1, expected.len()]), ([4, 1, 1], [expected.len(), 1])] {
            options["size"] = json!(size);
            let found = floats(options.clone(), &[0, 10, 20, 30], input, 0);
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3), "{options}: {found:?}");
        }
    }
}

#[test]
fn each_method_gives_tensorflows_values() {
    let cases: [(&str, bool, &[f32]); 14] = [
        ("lanczos3", false, &[0.9799, 9.2857, 64.3783]),
        ("lanczos3", true, &[2.6094, 43.1864]),
        ("lanczos5", false, &[2.3755, 6.7955, 63.487]),
        ("lanczos5", true, &[1.7709, 43.5293]),
        ("gaussian", false, &[1.192, 10.0, 24.2603, 64.0398]),
        ("gaussian", true, &[8.621, 38.7476]),
        ("mitchellcubic", false, &[0.5882, 10.0, 22.2222, 67.0588]),
        ("mitchellcubic", true, &[6.2899, 40.599]),
        ("nearest_legacy", false, &[0.0, 10.0, 20.0]),
        ("nearest_align_corners", false, &[0.0, 20.0, 70.0]),
        ("bicubic_legacy", false, &[0.0, 11.482, 54.8316]),
        ("bicubic_align_corners", false, &[0.0, 11.25, 70.0]),
        ("area", false, &[2.5, 15.0, 57.5]),
        ("area_align_corners", false, &[3.3333, 16.6667, 70.0]),
    ];
    for (method, antialias, expected) in cases {
        for (input, size) in [([1, 4, 1], [1, expected.len()]), ([4, 1, 1], [expected.len(), 1])] {
            let options = json!({"size": size, "method": method, "antialias": antialias});
            let found = floats(options, &[0, 10, 20, 70], input, 0);
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-4), "{method}: {found:?}");
        }
    }
}

#[test]
fn every_sample_type_resizes_alike() {
    for channels in 1..=6 {
        for (width, new_width, antialias) in
            [(3, 10, false), (16, 7, false), (40, 39, true), (41, 13, false), (90, 5, false)]
        {
            let (input, pixels) = ([5, width, channels], picture([5, width, channels], 255));
            let wide: Vec<u8> = pixels.iter().flat_map(|&value| u16::from(value).to_le_bytes()).collect();
            let real: Vec<u8> = pixels.iter().flat_map(|&value| f32::from(value).to_le_bytes()).collect();
            let options = json!({"size": [4, new_width], "antialias": antialias, "flip": true, "dtype": "float32"});
            for seed in 0..4 {
                let expected = apply(&options, &pixels, Sample::U8, input, seed).unwrap();
                assert_eq!(apply(&options, &wide, Sample::U16, input, seed).unwrap(), expected);
                assert_eq!(apply(&options, &real, Sample::F32, input, seed).unwrap(), expected);
            }
        }
    }
}

#[test]
fn a_flip_mirrors_the_result_for_half_of_all_seeds() {
    for options in [json!({}), json!({"size": [4, 9]}), json!({"size": [4, 9], "antialias": true})] {
        let (input, pixels) = ([6, 18, 3], picture([6, 18, 3], 255));
        let plain = floats(options.clone(), &pixels, input, 0);
        let width = options["size"][1].as_u64().unwrap_or(18) as usize;
        let mirrored: Vec<f32> = plain.chunks(width * 3).flat_map(|row| row.rchunks(3).flatten()).copied().collect();
        let mut flipping = options;
        flipping["flip"] = json!(true);
        let results: Vec<_> = (0..100).map(|seed| floats(flipping.clone(), &pixels, input, seed)).collect();
        assert!(results.iter().all(|result| *result == plain || *result == mirrored));
        assert!((35..65).contains(&results.iter().filter(|result| **result == mirrored).count()));
    }
}

#[test]
fn crops_normalises_and_lays_out() {
    let pixels: Vec<u8> = (0..24).collect();
    let options = json!({"crop": "center", "crop_fraction": 0.5, "mean": [10, 1], "std": [2], "layout": "CHW"});
    assert_eq!(floats(options, &pixels, [3, 4, 2], 0), [-4., -3., 0., 1., 4., 5., 1., 2., 5., 6., 9., 10.]);
    let cropped = apply(&json!({"crop": "center", "crop_fraction": 0.5}), &pixels, Sample::U8, [4, 6, 1], 0).unwrap();
    assert_eq!(cropped, ([2, 4, 1], vec![7, 8, 9, 10, 13, 14, 15, 16]));
}

#[test]
fn a_missing_side_keeps_the_aspect_ratio() {
    let shape = |options, input| serde_json::from_value::<Transform>(options).unwrap().shape(input, 0).unwrap();
    assert_eq!(shape(json!({"size": [32, null]}), [48, 100, 3]), [32, 67, 3]);
    assert_eq!(shape(json!({"size": [null, 10], "layout": "CHW"}), [2, 500, 3]), [3, 1, 10]);
}

#[test]
fn transforming_while_decoding_equals_transforming_afterwards() {
    let input = [75, 90, 3];
    let file = encode_jpeg(&picture(input, 60), input, 90, false, false, true).unwrap();
    for transform in [
        json!({"crop": "random"}),
        json!({"crop": "random", "size": [20, 24], "flip": true, "dtype": "float32", "mean": [100], "layout": "CHW"}),
        json!({"crop": "random", "size": [9, 100], "antialias": true}),
    ] {
        for seed in 0..30 {
            // Another image in between leaves other samples in the scratch memory.
            let (_, pixels) = decode(json!({}), &file);
            decode(json!({"dct_method": "INTEGER_FAST", "ratio": 2}), &file);
            let fused = decode_seeded(&json!({"transform": transform}), &file, seed).unwrap();
            assert!(fused == apply(&transform, &pixels, Sample::U8, input, seed).unwrap(), "{transform} {seed}");
        }
    }
}

#[test]
fn wrong_options_and_sizes_say_what_is_wrong() {
    for (options, len, expected) in [
        (json!({"size": [0, 4]}), 3, "size needs a positive height, a positive width or both"),
        (json!({"crop_fraction": 1.5}), 3, "crop_fraction must be above 0 and at most 1"),
        (json!({"mean": [1]}), 3, "mean and std need dtype float32"),
        (json!({"std": [0], "dtype": "float32"}), 3, "std must not be 0"),
        (
            json!({"std": [1, 2], "dtype": "float32"}),
            3,
            "std needs one value, or one for each of the image's 3 channels, found 2",
        ),
        (json!({}), 4, "an image of shape [1, 1, 3] takes 3 bytes, found 4"),
    ] {
        assert_eq!(apply(&options, &vec![0; len], Sample::U8, [1, 1, 3], 0).unwrap_err().to_string(), expected);
    }
}
