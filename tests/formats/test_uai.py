import pytest

import gmtool
from gmtool.errors import GmtoolWarning
from gmtool.formats import read_evidence, read_query

MODEL = "MARKOV\n2\n2 3\n1\n2 1 0\n6\n1 2 3 4 5 6e0\n"


def test_the_last_variable_of_the_scope_as_written_changes_fastest(file):
    scope, table = gmtool.read(file("m.uai", MODEL)).factors[0]
    assert (scope, table.tolist()) == ((1, 0), [[1, 2], [3, 4], [5, 6]])


def test_bayes_tables_are_taken_as_written_in_any_order(file):
    path = file("m.uai", "BAYES 2 2 2 2  2 0 1  1 0  4 .5 .25 0 0  2 .5 .5")
    assert gmtool.read(path).parents == [(), (0,)]
    assert gmtool.infer(path, "pr").z == pytest.approx(0.375)


def test_bayes_without_a_table_for_each_variable_is_a_markov_network(file):
    with pytest.warns(GmtoolWarning, match="read as MARKOV"):
        assert gmtool.read(file("m.uai", MODEL.replace("MARKOV", "BAYES"))).kind == "markov-network"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (MODEL.replace("MARKOV", "MARCOV"), 1, "expected MARKOV or BAYES"),
        (MODEL.replace("2 1 0", "2 1 2"), 5, "mentions variable 2"),
        (MODEL.replace("2 1 0", "2 1 1"), 5, "twice"),
        (MODEL.replace("2 3", "2 0"), 3, "0 states"),
        (MODEL.replace("2 3", "2 1000000000000"), 3, "1,000,000,000,000 states"),
        (MODEL.replace("\n6\n", "\n1000000000000\n"), 6, "claims 1,000,000,000,000 entries"),
        (MODEL.replace("\n2\n", "\n1000000000000\n"), 2, "too short"),
        (MODEL.replace("2 3", "1000000 1000000", 1), 6, r"1e\+12 entries"),
        (MODEL.replace(" 6e0", ""), 7, "ends where entry 6 of 6"),
        (MODEL.replace("6e0", "-6"), 6, "negative"),
        (MODEL + "7", 8, "after the last table"),
        ("BAYES 2 2 2 2\n2 1 0\n2 0 1\n4 1 0 0 1 4 1 0 0 1", 2, "cycle: 0 -> 1 -> 0"),
    ],
)
def test_a_fault_is_named_with_its_line(file, text, line, message):
    with pytest.raises(gmtool.InputError, match=f":{line}: .*{message}"):
        gmtool.read(file("m.uai", text))


@pytest.mark.parametrize(
    ("text", "cases"),
    [
        ("/* Evidence */\n2\n4 0\n1 1\n", [[("4", "0"), ("1", "1")]]),
        ("1 4 0", [[("4", "0")]]),
        ("1\n1 4 0", [[("4", "0")]]),
        ("0", [[]]),
        ("1\n0", [[]]),
        ("2\n1 4 0\n0\n", [[("4", "0")], []]),
        ('{"a": 1.50, "b": true, "a": "x"}', [[("a", "1.50"), ("b", "true"), ("a", "x")]]),
    ],
)
def test_every_evidence_syntax(file, text, cases):
    assert read_evidence(file("e.evid", text)) == cases


@pytest.mark.parametrize("text", ["3 1 0", "1 a b", "1 -1 0", '["a"]', '{"a": null}', '{"a"', "[" * 100_000])
def test_bad_evidence_is_refused(file, text):
    with pytest.raises(gmtool.InputError, match=r"e\.evid"):
        read_evidence(file("e.evid", text))


def test_queries_keep_their_order(file):
    assert read_query(file("q", "3 7 2 5")) == read_query(file("q.json", '[7, "2", 5]')) == ["7", "2", "5"]
    with pytest.raises(gmtool.InputError, match="announces 3"):
        read_query(file("q", "3 7 2"))
