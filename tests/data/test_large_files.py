"""Files that are read a batch at a time, and the memory that there is for them."""

import gzip
import tracemalloc
from pathlib import Path

import polars as pl
import pytest
from support import blobs

from tenfold.data import memory
from tenfold.data.reading import open_source, read_table
from tenfold.data.table import ReadOptions
from tenfold.errors import TenfoldError

TABLE = blobs(2000)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("tenfold.data.files.LARGE_BYTES", 100)
    monkeypatch.setattr("tenfold.data.files.BATCH_CHARACTERS", 20_000)
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 1000)


@pytest.mark.parametrize(
    ("name", "content", "in_batches"),
    [
        ("t.csv", gzip.compress(TABLE.write_csv().encode()), True),
        ("t.csv.gz", TABLE.write_csv().encode(), True),
        ("t.dat", TABLE.write_csv().encode(), True),
        ("t.txt", TABLE.write_ndjson().encode(), False),
        ("t.txt", TABLE.write_json().encode(), False),
        ("t.csv", gzip.compress(TABLE.write_ndjson().encode()), False),
    ],
    ids=range(6),
)
def test_a_file_has_one_format_however_it_is_read(name, content, in_batches):
    Path(name).write_bytes(content)
    whole = read_table(name).frame
    batches = [each.frame for each in open_source(name, ReadOptions()).tables()]
    assert whole.shape == TABLE.shape
    assert pl.concat(batches).equals(whole)
    assert (len(batches) > 1) == (open_source(name, ReadOptions()).size() is not None) == in_batches


def write(path, rows):
    (rows.write_csv if path.suffix == ".csv" else rows.write_parquet)(path)


CHANGES = {
    "shorter": lambda path: write(path, TABLE.head(300)),
    "as long": lambda path: write(path, TABLE.reverse()),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:50_000]),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "folder/t.parquet"])
def test_a_file_that_changes_while_it_is_read_is_an_error(name, change):
    Path("folder").mkdir()
    write(Path(name), TABLE)
    batches = open_source(Path(name).parts[0], ReadOptions()).tables()
    next(batches)
    CHANGES[change](Path(name))
    with pytest.raises(TenfoldError, match="changed or removed while it was being read"):
        list(batches)


def test_a_csv_file_that_is_renamed_over_is_read_whole_but_not_twice():
    TABLE.write_csv("t.csv")
    passes, batches = open_source("t.csv", ReadOptions()), open_source("t.csv", ReadOptions()).tables()
    first = next(batches)
    TABLE.head(900).write_csv("other.csv")
    Path("other.csv").replace("t.csv")
    assert sum(each.frame.height for each in (first, *batches)) == TABLE.height
    with pytest.raises(TenfoldError, match="changed or removed"):
        list(passes.batches())


@pytest.mark.parametrize("given", ["lake", "lake/table", "lake/table/data"])
@pytest.mark.parametrize(
    ("sign", "kind"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
    ],
)
def test_a_table_format_is_refused_by_name(given, sign, kind):
    TABLE.write_parquet("lake/table/data/part.parquet", mkdir=True)
    assert read_table(given).frame.height == TABLE.height
    Path("lake/table", sign).parent.mkdir()
    Path("lake/table", sign).touch()
    with pytest.raises(TenfoldError, match=f"table is an? {kind} table"):
        read_table(given)


@pytest.mark.parametrize(
    ("group", "root", "system", "name"),
    [
        ("0::/jobs/one/step", "/", "cgroup2 cgroup2 rw", "memory.max"),
        ("4:cpu,memory:/jobs/one/step", "/", "cgroup cgroup rw,cpu,memory", "memory.limit_in_bytes"),
        ("4:memory:/box/jobs/one/step", "/box", "cgroup cgroup rw,memory", "memory.limit_in_bytes"),
    ],
)
def test_the_limit_of_any_enclosing_cgroup_counts(tmp_path, group, root, system, name):
    for folder, limit in {"jobs": 5000, "jobs/one": 7000, "jobs/one/step": "max", "jobs/two": 10}.items():
        Path("c groups", folder).mkdir(parents=True)
        Path("c groups", folder, name).write_text(f"{limit}\n")
    Path("cgroup").write_text(f"9:pids:/jobs/two\n{group}\n")
    Path("mountinfo").write_text(
        f"20 1 8:1 / / rw - ext4 /dev/a rw\n30 20 0:2 {root} {tmp_path}/c\\040groups rw shared:1 - {system}\n"
    )
    assert memory._cgroup_limits(tmp_path) == [7000, 5000]


def test_parquet_is_read_in_fewer_rows_where_its_text_is_long(monkeypatch):
    monkeypatch.setattr("tenfold.data.source.BATCH_CELLS", 1000)
    pl.DataFrame({"text": ["word " * 400] * 300}).write_parquet("t.parquet")  # which packs to nearly nothing
    assert max(each.frame.height for each in open_source("t.parquet", ReadOptions()).tables()) <= 11


def test_a_gzip_file_is_large_or_refused_by_its_unpacked_size(monkeypatch):
    Path("t.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,2\n" * 20_000))
    monkeypatch.setattr("tenfold.data.files.LARGE_BYTES", 10_000)
    monkeypatch.setattr("tenfold.data.files.BATCH_CHARACTERS", 20_000)
    assert len(list(open_source("t.csv.gz", ReadOptions()).batches())) == 4
    monkeypatch.setattr("tenfold.data.table.MOST_UNPACKED_BYTES", 50_000)
    with pytest.raises(TenfoldError, match="unpacks to more"):
        open_source("t.csv.gz", ReadOptions()).head()


@pytest.mark.parametrize("cell", [b"x" * 999 + b" ", b"x" * 999 + b"\n"], ids=["one line", "many lines"])
def test_an_overlong_cell_is_refused_before_it_is_held(cell, monkeypatch):
    monkeypatch.setattr("tenfold.data.files.BATCH_CHARACTERS", 600_000)
    Path("t.csv").write_bytes(b'a,b\n1,"' + cell * 50_000 + b'"\n')
    tracemalloc.start()
    with pytest.raises(TenfoldError, match="line 2: a cell is longer"):
        read_table("t.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40_000_000
