"""What holds for every format: finding it, gzip, limits, damage, and whole writes."""

import gzip
import warnings
from contextlib import suppress
from pathlib import Path

import pytest
import strategies
from gmtool.formats.cells import as_cell
from hypothesis import given, settings, strategies as st

import gmtool
from gmtool import formats, limits
from gmtool.errors import GmtoolWarning

SAMPLES = [path for path in Path(__file__).parents[2].joinpath("sample_models").iterdir() if path.is_file()]
MODELS = sorted(set(formats.models_under(SAMPLES[0].parent)) & set(SAMPLES))
each_model = pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)


@each_model
def test_the_content_tells_the_format_through_gzip(file, path):
    assert repr(gmtool.read(file("no-extension", gzip.compress(path.read_bytes())))) == repr(gmtool.read(path))


@each_model
@settings(max_examples=3 * settings().max_examples)
@given(data=st.data())
def test_a_damaged_file_is_read_or_cleanly_refused(file, path, data):
    broken = file(path.name, data.draw(strategies.damaged(path.read_bytes())))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", GmtoolWarning)
        try:
            assert gmtool.read(broken) is not None
        except gmtool.InputError as error:
            assert error.file == str(broken) and error.cause


@given(data=st.data())
def test_damaged_evidence_is_read_or_cleanly_refused(file, data):
    sound = data.draw(st.sampled_from([b"/* Evidence */ 2\n1 0\n4 1\n", b'{"1": "0", "4": 1}', b"1\n2 1 0 4 1"]))
    with suppress(gmtool.InputError):
        path = file("e.evid", data.draw(strategies.damaged(sound)))
        assert gmtool.infer("sample_models/grid.uai", "pr", evidence_file=path).z > 0


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.bif", b" \n", "empty"),
        ("m.dat", b"hello", "none of the formats"),
        ("m.bif", b"// \n// caf\xe9\nvariable", ":2: this is not utf-8 text.*--encoding"),
        ("m.uai.gz", gzip.compress(b"MARKOV 0 0")[:-6], "cut short"),
    ],
)
def test_what_is_no_model_is_refused(file, name, content, message):
    with pytest.raises(gmtool.InputError, match=message):
        gmtool.read(file(name, content))


def test_another_encoding_can_be_named(file):
    text = Path("sample_models/greenhouse.bif").read_text().replace("air", "aïr")
    assert "aïr" in gmtool.read(file("m.bif", text.encode("cp1252")), encoding="cp1252").variables.numbers


def test_a_gzip_bomb_is_refused(file):
    with pytest.raises(gmtool.InputError, match="unpacks to over 256 MiB"):
        gmtool.read(file("m.uai.gz", gzip.compress(bytes(1 << 24)) * 1000))


def test_a_huge_file_is_refused_unread(file):
    with (path := file("m.uai", "")).open("wb") as sparse:
        sparse.truncate(limits.FILE_BYTES + 1)
    with pytest.raises(gmtool.InputError, match="larger than 4 GiB"):
        gmtool.read(path)


def test_an_interrupted_write_leaves_the_old_file_whole(file):
    path = file("out.txt", "old")
    with pytest.raises(KeyboardInterrupt), formats.whole_file(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [(other, other.read_text()) for other in path.parent.iterdir()] == [(path, "old")]


def test_only_what_a_spreadsheet_would_run_is_escaped():
    assert [as_cell(text) for text in ("=1+1", "@x", "-a()", "'=x")] == ["'=1+1", "'@x", "'-a()", "''=x"]
    assert all(as_cell(text) == text for text in ("-1", "+", "-2.5e-3", ">=7", "a=b", "'a"))
