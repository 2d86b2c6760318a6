"""Files of rows, as people and spreadsheets save them."""

import gzip
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import strategies
from gmtool.formats.cells import as_cell, from_cell
from hypothesis import given, settings, strategies as st

import gmtool
from gmtool import formats
from gmtool.errors import GmtoolWarning

CLEAN = "kind,ripe,sugar\n" + "".join(f"{('None', 'b c')[n % 2]},{n % 3 == 0},{n * 7 % 31 / 4}\n" for n in range(40))
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": SEMICOLONS,
    "title": "Harvest, by crate\n\n" + CLEAN,
    "padded title": "sep=;\nHarvest;;\n;;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("\nb", "\n\n,,\n  \nb"),
    "padded cells": CLEAN.replace(",", " ,  "),
    "empty column": CLEAN.replace("\n", ",\n"),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("\nb c,True", "\nkind,ripe,sugar\nb c,True", 1),
    "no last newline": CLEAN.rstrip(),
}


def summary(path, **options):
    answer = gmtool.learn(path, method="chow-liu", **options)
    return answer.rows, answer.columns, answer.edges, answer.network.factors.values.tolist()


def cells(sheet):
    return {column.name: [column.texts[code] for code in column.codes] for column in sheet.columns}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_it_is_really_saved_gives_the_clean_files_model(file, name):
    assert summary(file("variant.csv", VARIANTS[name])) == summary(file("clean.csv", CLEAN))


def test_gzip_parquet_and_other_encodings_give_the_same_model(file, tmp_path):
    import pyarrow as pa
    from pyarrow import parquet

    columns = cells(formats.read_data(clean := file("clean.csv", CLEAN)))
    parquet.write_table(pa.table(columns | {"sugar": list(map(float, columns["sugar"]))}), tmp_path / "rows.parquet")
    assert summary(tmp_path / "rows.parquet") == summary(clean)
    assert summary(file("rows.gz", gzip.compress(CLEAN.encode()))) == summary(clean)
    assert summary(file("rows.txt", CLEAN.encode("utf-16")), encoding="utf-16") == summary(clean)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("y,n,y\nn,n,y\ny,y,n\n", ["V0", "V1", "V2"], 3),
        ("5.1,3.5,a\n4.9,3.0,b\n5.7,3.2,a\n", ["V0", "V1", "V2"], 3),
        ("1,0,1\n0,0,1\n1,1,0\n", ["V0", "V1", "V2"], 3),
        ("0,1,2\n0,0,1\n1,1,0\n", ["0", "1", "2"], 2),
        ("place,2019,2020\na,1,2\nb,2,3\n", ["place", "2019", "2020"], 2),
        (",a\n0,x\n1,y\n2,x\n", ["V0", "a"], 3),
        ("only\nx\ny\n", ["only"], 2),
    ],
)
def test_the_header_is_told_from_the_data(file, text, names, rows):
    sheet = formats.read_data(file("rows.csv", text))
    assert ([column.name for column in sheet.columns], len(sheet)) == (names, rows)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\na,b,c\n1,2,3\n\n1,2\n3,2,1\n", r":6: this row has 2 cells, and the header has 3"),
        ('a,b\n"x\ny",1\nx,1,2\ny,2\n', r":4: this row has 3 cells"),
        ("a,b,c\n1,2,3,4\n1,2,3,5\n", r":2: this row has 4 cells"),
        ('a,b\nx,1\ny,"2\nx,3\n', r":3: this row's quotes"),
        ("a,a\nx,y\n", "two columns named 'a'"),
        ("a,b\n", "no rows"),
        ("\n \n", "empty"),
        ("a;b\nx;1,234\ny;2,500\n", r":2: '1,234' in 'b' may be thousands or a fraction"),
        ("a\n" + "".join(f"{n}\n" for n in range(30)) + "\nlost\n", r":33: 'a' holds numbers, but also 'lost'"),
        (b"a,b\n\xe9,1\n", ":2: this is not utf-8"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        (b"PAR1 no more", "Parquet"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_cause(file, text, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.learn(file("rows.csv", text))


@given(st.text("'=+-@1a .", max_size=4))
def test_reading_a_cell_undoes_writing_it(text):
    assert from_cell(as_cell(text)) == text


@pytest.mark.compiled
@settings(max_examples=2 * settings().max_examples)
@given(data=st.data())
def test_a_damaged_file_is_learnt_from_or_cleanly_refused(file, data):
    sound = b"".join(Path("sample_models/orchard.csv").read_bytes().splitlines(True)[: data.draw(st.integers(1, 25))])
    broken = file("rows.csv", data.draw(strategies.damaged(sound, ["\r", "\t", "1e308", "-1e308", "''"])))
    with warnings.catch_warnings(), suppress(gmtool.GmtoolError):
        warnings.simplefilter("ignore", GmtoolWarning)
        answer = gmtool.learn(broken, method="hill-climbing", effort=0.01)
        assert np.isfinite(gmtool.predict(answer.network, broken).log_likelihood)


def test_a_row_of_totals_is_left_out_with_a_word(file):
    with pytest.warns(GmtoolWarning, match="the last row starts with 'Total'"):
        assert summary(file("summed.csv", CLEAN + "Total,,152.5\n")) == summary(file("clean.csv", CLEAN))
