"""Polars and DuckDB query shards."""

import duckdb
import polars as pl
import pytest
from numbered import row, write_numbered

import tfrio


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
