"""Polars and DuckDB query shards, and the columns of Polars and pandas are written."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numbered import row, write_numbered

import tfrio
from tfrio.cli import main


@pytest.fixture
def shards(tmp_path):
    for number in range(2):
        write_numbered(tmp_path / f"part-{number}", range(500 * number, 500 * number + 500))
    return tfrio.TFRecordDataset(tmp_path).to_arrow(batch_size=64)


@pytest.fixture
def database():
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        yield connection


def test_polars(shards):
    for _ in range(2):
        assert pl.DataFrame(shards).to_dicts() == [row(number) for number in range(1000)]


def test_duckdb_scans_as_often_as_it_likes(shards, database):
    assert database.sql("select count(*), sum(id), sum(len(words)), max(pair[1]) from shards").fetchall() == [
        (1000, 499_500, 1500, 499.5)
    ]
    assert database.sql("select count(*) from shards a join shards b on a.id = 2 * b.id").fetchall() == [(500,)]
    assert database.sql("select name from shards where id > 6 limit 1").fetchall() == [(b"n7\0",)]


def test_damage_fails_the_query(shards, database, tmp_path):
    (tmp_path / "part-1").write_bytes((tmp_path / "part-1").read_bytes()[:-1])
    with pytest.raises(duckdb.Error, match="part-1, record 499"):
        database.sql("select sum(id) from shards").fetchall()


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([[1, None], [2, 3]]),
        pl.DataFrame({"a": [1, None]}),
        pl.Series([{"a": 1}, {"a": None}]),
        pd.Series([1, None, 2], dtype="category"),
        pd.Series([1.5, None], dtype="Float64"),
        pd.DataFrame({"a": pd.array([1, None], "Int64")}),
        pd.Series([[1, None]], dtype=pd.ArrowDtype(pa.list_(pa.int64()))),
    ],
)
def test_a_missing_number_is_not_written_as_nan(tmp_path, column):
    refusal = pytest.raises(tfrio.errors.InvalidArgumentError, match="missing numbers")
    with tfrio.TFRecordWriter(tmp_path / "data") as writer, refusal:
        writer.write_batch({"x": column})


def test_pandas_index_of_consecutive_numbers_is_converted(tmp_path):
    pd.DataFrame({"x": [7, 8, 9]}, pd.RangeIndex(10, 16, 2, name="id")).to_parquet(tmp_path / "in", row_group_size=2)
    assert main(["convert", str(tmp_path / "in"), str(tmp_path / "out")]) == 0
    rows = [{"id": 10, "x": 7}, {"id": 12, "x": 8}, {"id": 14, "x": 9}]
    assert list(tfrio.TFRecordDataset(tmp_path / "out")) == list(map(tfrio.serialize_example, rows))
