use bumpalo::Bump;
use serde_json::{Value as Json, json};

use super::{Batch, Outcome, Parser, Row};
use crate::ErrorKind;
use crate::array::{Array, Value};
use crate::padded::Padded;
use crate::write::wire::{field, put_varint};

fn ints(values: &[i64]) -> Vec<u8> {
    let mut packed = Vec::new();
    values.iter().for_each(|&value| put_varint(&mut packed, value as u64));
    field(3, &field(1, &packed))
}

fn strings(values: &[&[u8]]) -> Vec<u8> {
    field(1, &values.iter().flat_map(|value| field(1, value)).collect::<Vec<_>>())
}

fn map(entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    entries.iter().flat_map(|(key, value)| field(1, &[field(1, key.as_bytes()), field(2, value)].concat())).collect()
}

fn example(features: &[(&str, Vec<u8>)]) -> Vec<u8> {
    field(1, &map(features))
}

/// One record for each list, which it holds as the feature `x`.
fn records(lists: &[&[i64]]) -> Vec<Vec<u8>> {
    lists.iter().map(|list| example(&[("x", ints(list))])).collect()
}

fn merged(mut defaults: Json, given: Json) -> Json {
    defaults.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
    defaults
}

fn column(key: &str, source: Json, options: Json) -> Json {
    let defaults = json!({
        "key": key.as_bytes(), "in_lists": false, "dtype": "int64", "source": source, "layout": "stack",
        "casts": [], "length_casts": [],
    });
    merged(defaults, options)
}

fn fixed(shape: &[usize]) -> Json {
    json!({"fixed": {"shape": shape, "default": null, "unset_is_missing": true}})
}

fn padded_list(padding: Json) -> Json {
    let padding = merged(json!({"sizes": [], "multiples": [], "truncate": false}), padding);
    column("x", json!({"list": {"shape": []}}), json!({"layout": {"pad": padding}}))
}

fn parser(columns: &[Json], options: Json) -> Parser {
    let defaults = json!({
        "columns": columns, "single": false, "exhaustive": false, "mark_padding": false, "stacks": [],
        "max_batch_bytes": 1 << 20, "max_nesting": 100,
    });
    Parser::new(serde_json::from_value(merged(defaults, options)).unwrap())
}

fn rows<'a>(arena: &'a Bump, records: &[Vec<u8>]) -> Vec<Row<'a>> {
    records.iter().map(|record| Row::new(Padded::join(arena, &[record]), 0)).collect()
}

fn parse(columns: &[Json], records: &[Vec<u8>]) -> Outcome<Vec<Value>> {
    parser(columns, json!({})).parse(&rows(&Bump::new(), records))
}

fn dense(value: &Value) -> &Array {
    let Value::Dense(array) = value else { panic!("not dense") };
    array
}

fn int64(value: &Value) -> (&[usize], &[i64]) {
    (&dense(value).shape, dense(value).values())
}

#[test]
fn a_missing_feature_takes_its_default_or_is_an_error() {
    let records = [example(&[("x", ints(&[-1]))]), example(&[("y", ints(&[2]))])];
    let optional =
        json!({"fixed": {"shape": [], "default": {"numbers": 7i64.to_le_bytes()}, "unset_is_missing": true}});
    assert_eq!(int64(&parse(&[column("x", optional, json!({}))], &records).unwrap()[0]), (&[2][..], &[-1, 7][..]));
    let fault = parse(&[column("x", fixed(&[]), json!({}))], &records).err().unwrap();
    assert_eq!(fault.row, Some(1));
    assert_eq!(
        fault.error.to_string(),
        "feature 'x': the feature is required but missing; the record has the keys ['y']"
    );
}

#[test]
fn a_fault_counts_rows_from_the_start_of_the_batch() {
    let mut records = vec![example(&[("x", ints(&[1, 2]))]); 3000];
    records[2500] = example(&[("x", ints(&[1]))]);
    let fault = parse(&[column("x", fixed(&[2]), json!({}))], &records).err().unwrap();
    assert_eq!((fault.row, &fault.error.reason[..]), (Some(2500), "expected 2 values, found 1"));
}

#[test]
fn rows_that_come_one_by_one_widen_the_batch() {
    let padding = json!({"value": {"numbers": 9i64.to_le_bytes()}, "report": "length"});
    let (parser, arena) = (parser(&[padded_list(padding)], json!({})), Bump::new());
    let rows = rows(&arena, &records(&[&[1], &[], &[2, 3, 4]]));
    let mut batch = Batch::new(&parser, rows.len()).unwrap();
    rows.chunks(1).for_each(|row| batch.add(row).unwrap());
    for values in [batch.finish().unwrap(), parser.parse(&rows).unwrap()] {
        assert_eq!(int64(&values[0]), (&[3, 3][..], &[1, 9, 9, 9, 9, 9, 2, 3, 4][..]));
        assert_eq!(int64(&values[1]).1, [1, 0, 3]);
    }
}

#[test]
fn a_long_list_is_cut_only_on_request() {
    let records = records(&[&[1], &[2, 3, 4]]);
    let fault = parse(&[padded_list(json!({"sizes": [2]}))], &records).err().unwrap();
    assert_eq!((fault.row, fault.error.kind), (Some(1), ErrorKind::DataLoss));
    let values = parse(&[padded_list(json!({"sizes": [2], "truncate": true}))], &records).unwrap();
    assert_eq!(int64(&values[0]).1, [1, 0, 2, 3]);
}

#[test]
fn a_batch_is_refused_before_it_outgrows_the_limit() {
    let fault = parse(&[padded_list(json!({"sizes": [1u64 << 40]}))], &records(&[&[1]])).err().unwrap();
    assert_eq!(fault.error.kind, ErrorKind::ResourceExhausted);
}

#[test]
fn strings_are_padded_with_a_string() {
    let records = [example(&[("x", strings(&[b"a\0", b""]))]), example(&[("x", strings(&[b"b"]))])];
    let column = merged(padded_list(json!({"value": {"strings": [b"pad"]}})), json!({"dtype": "string"}));
    let values = parse(&[column], &records).unwrap();
    assert_eq!(dense(&values[0]).strings().collect::<Vec<_>>(), [&b"a\0"[..], b"", b"b", b"pad"]);
}

#[test]
fn a_partition_divides_each_record_and_must_cover_it() {
    let source = json!({"nested": {"partitions": [{"RowLengths": b"n"}], "shape": []}});
    let columns = [column("x", source, json!({"layout": {"ragged": "int64"}}))];
    let record = |values, lengths| example(&[("x", ints(values)), ("n", ints(lengths))]);
    let parsed = parse(&columns, &[record(&[1, 2, 3], &[2, 1]), record(&[4], &[0, 1])]).unwrap();
    let Value::Ragged { values, splits } = &parsed[0] else { panic!("not ragged") };
    assert_eq!(values.values::<i64>(), [1, 2, 3, 4]);
    assert_eq!(splits.iter().map(Array::values::<i64>).collect::<Vec<_>>(), [&[0, 2, 4][..], &[0, 2, 3, 3, 4]]);
    assert_eq!(parse(&columns, &[record(&[1], &[1]), record(&[1, 2], &[1])]).err().unwrap().row, Some(1));
}

#[test]
fn a_sparse_feature_is_sorted_by_its_indices() {
    let source = json!({"sparse": {"index_keys": [b"at"], "size": [10], "sorted": false}});
    let records = [example(&[]), example(&[("x", ints(&[70, 20])), ("at", ints(&[7, 2]))])];
    let parsed = parse(&[column("x", source, json!({"layout": "sparse"}))], &records).unwrap();
    let Value::Sparse { indices, values, shape } = &parsed[0] else { panic!("not sparse") };
    assert_eq!((indices.values::<i64>(), values.values::<i64>()), (&[1, 2, 1, 7][..], &[20, 70][..]));
    assert_eq!(shape, &[2, 10]);
}

#[test]
fn steps_lie_on_the_axis_after_the_batch() {
    let record =
        |steps: &[&[i64]]| field(2, &map(&[("x", steps.iter().flat_map(|step| field(1, &ints(step))).collect())]));
    let steps = json!({"in_lists": true, "source": {"steps": {"shape": [2], "allow_missing": false}}});
    let columns = [merged(padded_list(json!({})), steps)];
    let values = parse(&columns, &[record(&[&[1, 2]]), record(&[&[3, 4], &[5, 6]])]).unwrap();
    assert_eq!(int64(&values[0]), (&[2, 2, 2][..], &[1, 2, 0, 0, 3, 4, 5, 6][..]));
    let fault = parse(&columns, &[record(&[&[1, 2], &[3]])]).err().unwrap();
    assert_eq!(fault.error.reason, "step 1: expected 2 values, found 1");
}

#[test]
fn raw_bytes_take_their_shape_from_another_feature() {
    let source = json!({"raw": {"stored": "uint8", "shape": [{"feature": b"n"}, "free"], "seed": 0}});
    let columns = [column("x", source, json!({"dtype": "uint8"}))];
    let record = |size| [example(&[("x", strings(&[b"abcdef"])), ("n", ints(&[size]))])];
    let values = parse(&columns, &record(2)).unwrap();
    assert_eq!((&dense(&values[0]).shape[..], &dense(&values[0]).data[..]), (&[1, 2, 3][..], &b"abcdef"[..]));
    let fault = parse(&columns, &record(4)).err().unwrap();
    assert_eq!(fault.error.reason, "expected a multiple of 4 bytes for uint8 of shape [4, -1], found 6");
}

#[test]
fn a_single_record_is_cast_then_stacked_and_has_no_batch_axis() {
    let cast = || json!({"casts": ["int16"]});
    let columns =
        [column("a", fixed(&[]), cast()), column("b", fixed(&[]), json!({})), column("c", fixed(&[2]), cast())];
    let record = example(&[("a", ints(&[1])), ("b", ints(&[2])), ("c", ints(&[3, 4]))]);
    let values =
        parser(&columns, json!({"stacks": [[2, 0]], "single": true})).parse(&rows(&Bump::new(), &[record])).unwrap();
    assert_eq!(int64(&values[0]), (&[][..], &[2][..]));
    assert_eq!((&dense(&values[1]).shape[..], dense(&values[1]).values::<i16>()), (&[3][..], &[3, 4, 1][..]));
}

#[test]
fn a_bucket_is_padded_to_just_below_its_boundary() {
    let bucket = json!({"bucket": {"column": 0, "axis": 0, "pad_to_boundaries": [2, 5]}});
    let (parser, arena) = (parser(&[padded_list(json!({}))], bucket), Bump::new());
    let rows = rows(&arena, &records(&[&[1, 2], &[3, 4, 5]]));
    assert_eq!(parser.bucket_lengths(&rows).unwrap(), [2, 3]);
    assert_eq!(int64(&parser.parse(&rows).unwrap()[0]).1, [1, 2, 0, 0, 3, 4, 5, 0]);
}
