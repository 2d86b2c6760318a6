"""Input past each limit of docs/limits.md is refused by name, by a process that has little memory."""

import gzip
import json
import resource
import shlex

import pytest
from commands import run

CAP = 500 << 20


def uai(sizes, *scopes, tables=""):
    words = ["MARKOV", len(sizes), *sizes, len(scopes), *(word for scope in scopes for word in (len(scope), *scope))]
    return " ".join(map(str, (*words, tables)))


def own(kind, **fields):
    return json.dumps({"gmtool": 1, "kind": kind, **fields})


def names(prefix, count, separator=" "):
    return separator.join(f"{prefix}{number}" for number in range(count))


def rows(columns, count):
    cells = (",".join(str((row * row + row * column) % 7 % 2) for column in range(columns)) for row in range(count))
    return "\n".join([names("c", columns, ","), *cells])


def wide_bif(parents):
    variables = "".join(f"variable v{v} {{ type discrete [2] {{ a, b }}; }}\n" for v in range(parents + 1))
    return f"network n {{}}\n{variables}probability (v{parents} | {names('v', parents, ', ')}) {{ default 0.5, 0.5; }}"


def xml(declaration):
    return f'<?xml version="1.0"?><!DOCTYPE BIF [{declaration}]><BIF VERSION="0.3"><NETWORK>&a;</NETWORK></BIF>'


def deep_tree(depth):
    root = '{"options": {"go": ' * depth + "{}" + "}}" * depth
    return f'{{"gmtool": 1, "kind": "decision-tree", "root": {root}}}'


def process(states, body="T: * identity"):
    return f"discount: 0.9\nvalues: reward\nstates: {states}\nactions: 1\n{body}\n"


GREENHOUSE, ORCHARD = "sample_models/greenhouse.bif", "sample_models/orchard.csv"
TRACKED = "sample_models/weather.json sample_models/days.csv"
# The command, with a name after @ for the file; what makes the file's content; and a part of the message.
CASES = {
    "gzip bomb": ("info @m.bif.gz", lambda: gzip.compress(b" " * (16 << 20), 6) * 64, "unpacks to over 256 MiB"),
    "entity bomb": ("info @m.xml", lambda: xml('<!ENTITY b "bb"><!ENTITY a "&b;&b;">'), "XML entity"),
    "external entity": ("info @m.xml", lambda: xml('<!ENTITY a SYSTEM "other.txt">'), "XML entity"),
    "nested JSON": ("info @m.json", lambda: '{"a": ' + "[" * 10**6, "nested too deeply"),
    "states": ("info @m.uai", lambda: uai([2**24, 2]), "16,777,216"),
    "CNF variables": ("info @m.cnf", lambda: "p cnf 9000000 0", "8,388,608"),
    "entries": ("info @m.uai", lambda: uai([10**4] * 3, range(3)), "134,217,728"),
    "entries of BIF": ("info @m.bif", lambda: wide_bif(30), "134,217,728"),
    "variables of a table": ("info @m.uai", lambda: uai([1] * 65, range(65), tables="1 1"), "64"),
    "joint": (f"infer @m.uai --joint -q {names('', 21, ',')}", lambda: uai([2] * 21), "1,048,576"),
    "explanations": (f"infer {GREENHOUSE} --task mpe --best 100001", None, "100,000"),
    "sampled states": (
        "infer @m.uai --method is-wmb",
        lambda: uai([40_000, 2], [0, 1], tables="80000 " + "1 2 3 1 " * 20_000),
        "32,767",
    ),
    "edges": ("info @g.dot", lambda: f"{{{names('a', 4000)}}} -> {{{names('b', 4000)}}}", "10,000,000"),
    "statements": ("dsep @g.dot --find pairwise", lambda: names("a", 1000, "; "), "10,000,000"),
    "picture": ("draw @m.uai", lambda: uai([2] * 5001), "5,000"),
    "ranked entries": (f"infer {GREENHOUSE} --sensitivity alarm=on --entries 1001", None, "1,000"),
    "columns": ("learn @d.csv", lambda: rows(100_001, 2), "100,000"),
    "searched columns": ("learn @d.csv", lambda: rows(2001, 20), "2,000"),
    "exact columns": ("learn @d.csv --method exact", lambda: rows(40, 200), "25"),
    "states of a column": ("learn @d.csv --categorical c", lambda: "c\n" + names("s", 1001, "\n"), "1,000"),
    "given table": (f"learn @d.csv --graph '{{{names('c', 29)}}} -> c29'", lambda: rows(30, 20), "16,777,216"),
    "folds": (f"learn {ORCHARD} --folds 10001", None, "10000"),
    "event": (
        f"credal-bounds @m.json --event {names('v', 21, '=a,')}=a",
        lambda: own(
            "bayesian-network", variables={f"v{v}": {"states": ["a", "b"], "table": [1, 0]} for v in range(21)}
        ),
        "20 variables",
    ),
    "bounded states": ("credal-bounds @m.uai", lambda: "BAYES 1 3000 1 1 0 3000 1" + " 0" * 2999, "too many states"),
    "MDP states": ("solve-mdp @m.mdp", lambda: process(2**24 + 1), "16,777,216"),
    "transitions": ("solve-mdp @m.mdp", lambda: process(20_000, "T: * uniform"), "134,217,728"),
    "reward": ("solve-mdp @m.mdp", lambda: process(1, "T: * identity\nR: * : * : * : * 1e101"), "1e+100"),
    "horizon": ("solve-mdp @m.mdp --horizon 1000000001", lambda: process(1), "1,000,000,000"),
    "episodes": ("solve-mdp @m.mdp --simulate 100000000", lambda: process(1), "67,108,864"),
    "drawn states": ("draw @m.mdp", lambda: process(401), "400"),
    "depth of a tree": ("decide @m.json", lambda: deep_tree(5000), "nested too deeply"),
    "depth of a written tree": ("convert @m.json - --format json", lambda: deep_tree(101), "100 levels"),
    "jobs": (f"bench {GREENHOUSE} --seeds 2000 --jobs 1025 --memory-limit 1M", None, "1024"),
    "forecast": (f"track {TRACKED} --task forecast --horizon 10000001", None, "10,000,000"),
    "particles": (f"track {TRACKED} --method particles --particles 1000001", None, "1,000,000"),
    "lag": (f"track {TRACKED} --task smooth --lag 10001", None, "10,000"),
    "unrolled": ("convert sample_models/weather.json - --format bif --steps 400000", None, "1,000,000"),
    "hidden states": ("learn sample_models/days.csv --model hmm --hidden h=1001", None, "1,000"),
    "dynamic columns": ("learn @d.csv --model dbn", lambda: rows(501, 20), "500"),
    "real cell": ("track sample_models/reservoir.json @d.csv", lambda: "gauge\n1\n1e141", "1e+140"),
    "real evidence": ("infer sample_models/kiln.json -e heat=1e151", None, "1e+150"),
    "frame": (
        "belief @m.json",
        lambda: own(
            "belief-network",
            variables={f"v{v}": list("abcdefgh") for v in range(7)},
            sources={"s": {names("v", 7, "=a and ") + "=a": 1}},
        ),
        "1,048,576",
    ),
    "capacity": (
        "belief @m.json",
        lambda: own("belief-functions", frame=names("h", 17).split(), capacity={"h0": 0.5}),
        "16",
    ),
    "signs": (
        "infer @m.json",
        lambda: own("qualitative-network", variables={f"v{v}": {} for v in range(20_001)}),
        "20,000",
    ),
    "rank": (
        "infer @m.json",
        lambda: own("ranking-network", variables={"v": {"states": ["a", "b"], "ranks": [0, 10**6 + 1]}}),
        "1,000,000",
    ),
    "line of logic": ("credal-bounds @m.plog", lambda: f"P({names('a', 20_000, ' | ')}) = 0.5", "100,000"),
    "runs": (f"bench {GREENHOUSE} --seeds 1000001", None, "1,000,000"),
}


def refused_under_a_cap(*arguments):
    done = run(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)))
    assert done.returncode in (1, 2, 3) and "Traceback" not in done.stderr, done.stderr[-2000:]
    return done.stderr


@pytest.mark.parametrize(("command", "content", "message"), CASES.values(), ids=CASES)
def test_input_past_a_limit_is_refused(command, content, message, file):
    arguments = [file(word[1:], content()) if word.startswith("@") else word for word in shlex.split(command)]
    assert message in refused_under_a_cap(*arguments)


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "m.bif").open("wb") as sparse:
        sparse.truncate(5 << 30)
    assert "4 GiB" in refused_under_a_cap("info", tmp_path / "m.bif")
