from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import compare

from tenfold.data.kinds import decide_columns
from tenfold.data.reading import read_table
from tenfold.errors import TenfoldError

HEADER = (
    "@relation r\n@attribute n real [0,5]\n@ATTRIBUTE 'a b' {z, 'x y', '?'}\n@attribute s string\n@data\n"
)


def read(text):
    Path("t.arff").write_text(text, encoding="utf-8")
    return read_table("t.arff")


def test_only_a_bare_question_mark_is_missing():
    table = read(HEADER + "1.7, 'x y', '50% it\\'s' % remark\n?,'?','?'\n2,?,?\n3,z,a\n")
    expected = [(1.7, "x y", "50% it's"), (None, "?", "?"), (2.0, None, None), (3.0, "z", "a")]
    assert decide_columns(table, table.frame.columns).frame.rows() == expected
    assert table.default_target == "s"


def test_a_sparse_row_omits_zero_and_the_first_level():
    table = read(HEADER + "{2 'a, b'}\n{0 3, 1 'x y'}, {2}\n{}\n")
    assert table.frame.rows() == [("0", "z", "a, b", "1"), ("3", "x y", None, "2"), ("0", "z", None, "1")]


def test_weights_in_braces_count_as_a_column_of_weights_does():
    header = "@relation r\n@attribute x real\n@attribute y {a,b}\n@data\n"
    rows = [(n * 7 % 23 + 8 * (n % 2), "ab"[n % 2], 1 + 4 * (n % 2)) for n in range(60)]
    Path("plain.arff").write_text(header + "".join(f"{x},{y}\n" for x, y, _ in rows))
    Path("t.arff").write_text(header + "".join(f"{x},{y}{',{5}' * (w > 1)}\n" for x, y, w in rows))
    Path("t.csv").write_text("x,y,w\n" + "".join(f"{x},{y},{w}\n" for x, y, w in rows))

    def chances(data, **options):
        return compare(data, models="logistic", **options).model.predict_proba("plain.arff")

    assert chances("t.arff", test="plain.arff") == pytest.approx(chances("t.csv", weight="w"))
    assert chances("t.arff", drop="instance weight") == pytest.approx(chances("plain.arff"))
    assert chances("t.arff") != pytest.approx(chances("plain.arff"), abs=0.1)


def test_a_date_is_read_by_its_declared_format():
    table = read("@relation r\n@attribute d date 'MM/dd/yyyy HH:mm'\n@data\n'03/04/2026 10:30'\n")
    assert decide_columns(table, ["d"]).frame["d"].to_list() == [datetime(2026, 3, 4, 10, 30)]


def test_numbers_declared_nominal_are_categories():
    table = read("@relation r\n@attribute c {3,1,2}\n@data\n1\n2\n3\n")
    assert decide_columns(table, ["c"]).columns[0].kind == "categorical"


def test_the_xml_file_wins_over_the_relation_name(tmp_path):
    path = tmp_path / "t.arff"
    path.write_text(HEADER.replace("@relation r", "@relation 'r: -C 2'") + "1,z,a\n")
    assert read_table(path).default_labels == ("n", "a b")
    (tmp_path / "t.xml").write_text('<labels><label name="s"/></labels>')
    assert read_table(path).default_labels == ("s",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,z\n", "line 6: the row has 2 values"),
        (HEADER + "1,q,a\n", '"q" is not a declared value'),
        (HEADER + "1,z,'a\n", "closing quote"),
        (HEADER + "{7 1}\n", "indices 0 to 2"),
        ("@relation r\n@attribute a relational\n", 'type "relational"'),
        ("@relation r\n@attribute a real\n", "no @data"),
    ],
)
def test_bad_files_are_refused_with_the_cause(text, message):
    with pytest.raises(TenfoldError, match=message):
        read(text)


@given(st.text("a,%{}?'\"\\\n\t ", max_size=12), st.booleans())
def test_any_quoted_string_is_read_back(inner, sparse):
    value = f"x{inner}x"
    quoted = "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"
    row = f"{{2 {quoted}}}" if sparse else f"0,z,{quoted}"
    assert read(HEADER + row).frame.rows() == [("0", "z", value)]


@given(st.text("z01,%{}?'\\\n\t ", max_size=25))
def test_any_data_gives_a_table_or_our_error(data):
    try:
        assert set(read(HEADER + data).frame["a b"]) <= {"z", "x y", "?", None}
    except TenfoldError as error:
        assert str(error).startswith(("t.arff, line", "t.arff has no rows"))


def test_spaces_separate_values_as_in_weka():
    header = "@relation r\n@attribute n real\n@attribute s {'a b' '' ' a' a}\n@attribute c {n y}\n@data\n"
    table = read(header + "1 'a b' n\n2,'' y\n3 ' a',y\n4 a ?\n")
    assert table.frame["s"].to_list() == ["a b", "''", "' a'", "a"]
    assert table.frame["c"].to_list() == ["n", "y", "y", None]


def test_the_century_of_two_digit_years_is_noted():
    assert "1969 to 2068" in read("@relation r\n@attribute d date yyMMdd\n@data\n310102\n").notes[0]
