"""A column of times checks the order of the rows."""

import datetime
import warnings

import pytest

import gmtool

RESERVOIR = "sample_models/reservoir.json"
GAUGE = [399, 403, 410, 402, 395, 391, 420, 431, 428, 440, 436, 452, 449, 460]
DAYS = [datetime.date(2020, 1, 25) + datetime.timedelta(days) for days in range(len(GAUGE))]
CLOCKS = [("Year", range(2001, 2015)), ("time", range(14))] + [
    ("Date", [day.strftime(spelling) for day in DAYS]) for spelling in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y %H:%M")
]


def likelihood(file, header, rows):
    text = "\n".join([header, *(",".join(map(str, row)) for row in rows)])
    return gmtool.track(RESERVOIR, file("rows.csv", text)).log_likelihood


@pytest.mark.parametrize(("name", "times"), CLOCKS)
def test_rows_that_are_newest_first_give_the_same_answer(file, name, times):
    rows = list(zip(times, GAUGE, strict=True))
    with warnings.catch_warnings(action="error"):
        expected = likelihood(file, f"{name},gauge", rows)
    with pytest.warns(Warning, match="runs backwards"):
        assert likelihood(file, f"{name},gauge", rows[::-1]) == expected
    with pytest.warns(Warning, match="runs backwards"):
        mixed = [(label, *row) for row in rows[::-1] for label in "ab"]
        assert likelihood(file, f"sequence,{name},gauge", mixed) == pytest.approx(2 * expected)


def test_other_disorder_is_refused_unless_the_numbers_may_come_round(file):
    rows = list(zip([*range(5, 13), *range(1, 7)], GAUGE, strict=True))
    with pytest.raises(gmtool.InputError, match="'year' goes back") as caught:
        likelihood(file, "year,gauge", rows)
    assert caught.value.line == 10
    assert likelihood(file, "month,gauge", rows) == likelihood(file, "note,gauge", rows)


def test_a_skipped_year_is_pointed_out(file):
    with pytest.warns(Warning, match="'year' skips"):
        likelihood(file, "year,gauge", [(2001, 400), (2002, 401), (2005, 399)])
