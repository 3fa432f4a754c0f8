//! Parsing a record, and decoding the strings in it.

use std::sync::LazyLock;

use bumpalo::Bump;
use serde_json::{Value as Json, json};
use tfrio_core::array::Value;
use tfrio_core::example::{Feature, Message};
use tfrio_core::padded::Padded;
use tfrio_core::parse::{Parser, Row};
use tfrio_core::write::wire::field;

fn parser(in_lists: bool, dtype: &str, source: &Json, layout: &Json) -> Parser {
    let column = json!({
        "key": b"a", "in_lists": in_lists, "dtype": dtype, "source": source, "layout": layout,
        "casts": [], "length_casts": [],
    });
    let spec = json!({
        "columns": [column], "single": false, "exhaustive": false, "mark_padding": false, "stacks": [], "bucket": null,
        "max_batch_bytes": 1 << 20, "max_nesting": 100,
    });
    Parser::new(serde_json::from_value(spec).expect("a valid spec"))
}

fn pad() -> Json {
    json!({"pad": {"sizes": [], "multiples": [2], "truncate": false, "value": null, "report": "shape"}})
}

/// For each type of list, a parser that gives its flat values, and then others that only must not panic.
fn parsers(in_lists: bool, others: &[(Json, Json)]) -> Vec<Vec<Parser>> {
    let nested = |partitions: Json| json!({"nested": {"partitions": partitions, "shape": []}});
    let mut forms = vec![(nested(json!([])), json!({"ragged": "int32"})), (nested(json!([])), json!("sparse"))];
    for partition in ["RowLengths", "RowSplits", "RowStarts", "RowLimits", "ValueRowIds"] {
        forms.push((nested(json!([{partition: b"b"}])), pad()));
    }
    let of =
        |dtype| forms.iter().chain(others).map(|(source, layout)| parser(in_lists, dtype, source, layout)).collect();
    ["string", "float32", "int64"].map(of).into()
}

/// Enough rows for the parser to learn the order of keys.
fn parse(parser: &Parser, record: Padded<'_>, rows: usize) -> Option<Vec<Value>> {
    parser.parse(&vec![Row::new(record, 0); rows]).ok()
}

/// The fast parser gives what the plain decoder does, wherever that accepts the record.
fn compare(data: &[u8], parsers: &[Vec<Parser>], features: impl Fn(Message) -> Vec<Feature>) {
    const ROWS: usize = 8;
    let arena = Bump::new();
    let record = Padded::join(&arena, &[data]);
    let features = Message::decode_example(record).ok().map(features);
    for (kind, parsers) in parsers.iter().enumerate() {
        parsers[1..].iter().for_each(|parser| drop(parse(parser, record, 1)));
        let found = parse(&parsers[0], record, ROWS).map(|mut values| {
            let values = values[0].values_mut();
            if kind == 0 { values.text.clone() } else { values.data.to_vec() }
        });
        let bytes = |feature: &Feature| match (feature, kind) {
            (Feature::Unset, _) => Some(Vec::new()),
            (Feature::Bytes(values), 0) => Some(values.concat()),
            (Feature::Float(values), 1) => Some(values.iter().flat_map(|value| value.to_le_bytes()).collect()),
            (Feature::Int64(values), 2) => Some(values.iter().flat_map(|value| value.to_le_bytes()).collect()),
            _ => None,
        };
        if let Some(features) = &features {
            assert_eq!(
                found,
                features.iter().map(bytes).collect::<Option<Vec<_>>>().map(|all| all.concat().repeat(ROWS))
            );
        }
    }
}

pub fn example(data: &[u8]) {
    static PARSERS: LazyLock<Vec<Vec<Parser>>> = LazyLock::new(|| {
        let fixed = |shape: Json| {
            (json!({"fixed": {"shape": shape, "default": null, "unset_is_missing": true}}), json!("stack"))
        };
        let sparse = json!({"sparse": {"index_keys": [b"b"], "size": [9], "sorted": false}});
        parsers(
            false,
            &[fixed(json!([])), fixed(json!([3])), (json!({"list": {"shape": [2]}}), pad()), (sparse, json!("sparse"))],
        )
    });
    compare(data, &PARSERS, |mut message| message.features.remove(&b"a"[..]).into_iter().collect());
}

pub fn sequence(data: &[u8]) {
    static PARSERS: LazyLock<Vec<Vec<Parser>>> =
        LazyLock::new(|| parsers(true, &[(json!({"steps": {"shape": [2], "allow_missing": true}}), pad())]));
    compare(data, &PARSERS, |mut message| message.lists.remove(&b"a"[..]).unwrap_or_default());
}

/// Parses an Example whose feature `a` is the one string `data`.
fn decode(data: &[u8], parsers: &[Parser]) {
    let entry = [field(1, b"a"), field(2, &field(1, &field(1, data)))].concat();
    let arena = Bump::new();
    let record = Padded::join(&arena, &[&field(1, &field(1, &entry))]);
    parsers.iter().for_each(|parser| drop(parse(parser, record, 1)));
}

pub fn tensor(data: &[u8]) {
    static PARSERS: LazyLock<Vec<Parser>> = LazyLock::new(|| {
        let of = |dtype: tfrio_core::dtype::DType| {
            parser(false, &dtype.to_string(), &json!({"tensor": {"shape": null}}), &pad())
        };
        tfrio_core::dtype::DType::ALL.map(of).into()
    });
    decode(data, &PARSERS);
}

pub fn image(data: &[u8]) {
    static PARSERS: LazyLock<Vec<Parser>> = LazyLock::new(|| {
        let of = |mut decoder: Json| {
            decoder["max_pixels"] = json!(1 << 14);
            let dtype = decoder["transform"]["dtype"].as_str().unwrap_or("uint8").to_owned();
            parser(false, &dtype, &json!({"image": {"decoder": decoder, "seed": 1}}), &pad())
        };
        let resized = json!({"size": [5, null], "crop": "random", "flip": true, "layout": "CHW", "dtype": "float32"});
        let decoders = [
            json!({}),
            json!({"channels": 3, "dct_method": "INTEGER_FAST", "reduce": true, "transform": resized}),
            json!({"channels": 1, "ratio": 2, "transform": {"dtype": "uint16"}}),
        ];
        decoders.map(of).into()
    });
    decode(data, &PARSERS);
}
