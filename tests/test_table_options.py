"""The options that a table is created with."""

import itertools

import pytest

KEY = ("--key", "id")


def test_first_merge_needs_a_key(lalian, table):
    outcome = lalian.attempt(*table.merge_command("2026-03-01", ["id", "1"]))
    assert outcome.code in (1, 2)
    assert "--key" in outcome.stderr
    assert table.files() == []


@pytest.mark.parametrize(
    "flags",
    [
        ["--key", "nope"],
        [*KEY, "--order-by", "nope"],
        [*KEY, "--ignore", "nope"],
        [*KEY, "--deleted-when", "nope=1"],
        [*KEY, "--start-from", "nope"],
        [*KEY, "--types", "nope=int"],
    ],
    ids=lambda flags: flags[-2],
)
def test_option_that_names_no_column_is_refused(table, flags):
    table.refuses_merge("2026-03-01", ["id,state", "1,a"], *flags, naming=["nope"])


STORED = {
    "--key": ("id", "id,state"),
    "--order-by": ("seq", "state"),
    "--ignore": ("seq", "state"),
    "--deleted-when": ("state=gone", "state=lost"),
    "--start-from": ("born", "seen"),
    "--start-column": ("since", "from_day"),
    "--end-column": ("until", "to_day"),
    "--open-end": ("2999-12-31", "9999-12-31"),
    "--interval": ("half-open", "closed"),
    "--day-format": ("yyyyMMdd", "date"),
    "--timestamps": ("string", "native"),
}


@pytest.mark.parametrize("option", STORED)
def test_stored_option_may_be_repeated_but_not_contradicted(table, option):
    load = ["id,state,seq,born,seen", "1,a,1,2026-02-01,2026-02-02"]
    flags = [text for name, (value, _) in STORED.items() for text in (name, value)]
    table.merge("2026-03-01", load, *flags)
    table.merge("2026-03-02", load, option, STORED[option][0])
    table.refuses_merge("2026-03-03", load, option, STORED[option][1], naming=[option])
    assert table.lines("id, since, until") == ["1,20260201,29991231"]


@pytest.mark.parametrize(
    ("interval", "day_format", "open_end"),
    list(itertools.product(["closed", "half-open"], ["yyyy-MM-dd", "yyyyMMdd", "date"], ["2999-12-31", "null"])),
)
def test_every_convention_writes_its_own_days_and_slices_alike(table, interval, day_format, open_end):
    flags = ["--interval", interval, "--day-format", day_format, "--open-end", open_end]
    table.merge("2024-02-28", ["id,state", "1,a"], *KEY, *flags)
    table.merge("2024-03-01", ["id,state", "1,b"])
    end = "2024-02-29" if interval == "closed" else "2024-03-01"
    lines = [f"1,a,2024-02-28,{end}", f"1,b,2024-03-01,{open_end.removesuffix('null')}"]
    assert table.lines() == [line.replace("-", "") if day_format == "yyyyMMdd" else line for line in lines]
    assert table.types()["end_time"] == ("DATE" if day_format == "date" else "VARCHAR")
    for day, states in {"2024-02-27": [], "2024-02-29": ["a"], "2024-03-01": ["b"], "2030-01-01": ["b"]}.items():
        assert [line.split(",")[1] for line in table.shown("--as-of", day)] == states
    table.run("check")


@pytest.mark.parametrize(("types", "naming"), [("v=void", ["column v", "only NULL"]), ("v=int,V=string", ["twice"])])
def test_types_that_would_change_a_value_later_or_by_chance_are_refused(table, types, naming):
    table.refuses_merge("2026-03-01", ["id,v", "1,007"], "--key", "id", "--types", types, naming=naming)


def test_date_column_cannot_hold_an_open_end_that_is_no_date(table):
    flags = ["--day-format", "date", "--open-end", "9999-99-99"]
    table.refuses_merge("2026-03-01", ["id", "1"], *KEY, *flags, naming=["9999-99-99"])


def test_order_by_compares_text_that_is_no_number_by_its_bytes(table):
    table.merge("2026-03-01", ["id,state,seq", "1,won,v9", "1,lost,v10"], *KEY, "--order-by", "seq")
    assert table.lines("state") == ["won"]


def test_order_by_compares_numbers_exactly(table):
    rows = ["1,won,90071992547409930002", "1,lost,90071992547409930001", "2,lost,-10", "2,won,-9.5"]
    table.merge("2026-03-01", ["id,state,seq", *rows, "3,won,1.5", "3,lost,1.25"], *KEY, "--order-by", "seq")
    assert table.lines("id, state") == ["1,won", "2,won", "3,won"]


def test_order_by_refuses_mixed_numbers_and_text_only_where_they_would_decide(table):
    table.merge("2026-03-01", ["id,state,seq", "1,a,10", "2,a,n/a"], *KEY, "--order-by", "seq")
    table.refuses_merge("2026-03-02", ["id,state,seq", "1,b,10", "1,c,n/a"], naming=["seq"])


def test_tie_below_first_place_does_not_matter(table):
    table.merge("2026-03-01", ["id,state,seq", "1,a,1", "1,b,1", "1,c,2", "1,c,2"], *KEY, "--order-by", "seq")
    assert table.lines("state") == ["c"]


def test_delete_flag_counts_only_on_the_row_that_wins(table):
    table.merge("2026-03-01", ["id,op,seq", "1,I,1", "2,I,2"], *KEY, "--order-by", "seq", "--deleted-when", "op=D")
    table.merge("2026-03-02", ["id,op,seq", "1,D,3", "1,I,4", "2,D,6", "2,U,5"])
    assert table.lines() == [
        "1,I,1,2026-03-01,2026-03-01",
        "1,I,4,2026-03-02,9999-12-31",
        "2,I,2,2026-03-01,2026-03-01",
    ]


def test_delete_flag_of_a_typed_column_compares_by_value(table):
    flags = ["--types", "flag=decimal(3,1)", "--deleted-when", "flag=-1"]
    table.merge("2026-03-01", ["id,flag", "1,1", "2,-1.0", "3,"], *KEY, *flags)
    assert table.lines("id, flag") == ["1,1.0", "3,"]


def test_merge_that_brings_a_column_may_ignore_it(table):
    table.merge("2026-03-01", ["id,plan", "1,free", "2,free"], *KEY)
    table.merge("2026-03-02", ["id,plan,visits", "1,free,5", "2,pro,6"], "--ignore", "visits")
    table.merge("2026-03-03", ["id,plan,visits", "1,free,7", "2,pro,8"])
    assert table.lines() == [
        "1,free,,2026-03-01,9999-12-31",
        "2,free,,2026-03-01,2026-03-01",
        "2,pro,6,2026-03-02,9999-12-31",
    ]


def test_ignored_value_of_a_later_day_surfaces_when_a_late_day_splits_its_row(table):
    table.merge("2026-03-01", ["id,plan,seen", "1,free,sun"], *KEY, "--ignore", "seen")
    table.merge("2026-03-03", ["id,plan,seen", "1,free,tue"])
    table.merge("2026-03-02", ["id,plan,seen", "1,pro,mon"])
    assert table.lines("start_time, plan, seen") == ["2026-03-01,free,sun", "2026-03-02,pro,mon", "2026-03-03,free,tue"]


def test_start_from_applies_again_when_the_first_day_is_merged_again(table):
    table.merge("2026-03-10", ["id,created", "1,2026-01-05 10:00:00"], *KEY, "--start-from", "created")
    table.merge("2026-03-11", ["id,created", "2,2026-01-01 00:00:00"])
    table.merge("2026-03-10", ["id,created", "1,2026-02-06 10:00:00"])
    assert table.lines("id, start_time") == ["1,2026-02-06", "2,2026-03-11"]


def test_start_from_forbids_a_rollback_to_before_the_first_day(table):
    table.merge("2026-03-10", ["id,created", "1,2026-01-05"], *KEY, "--start-from", "created")
    table.refuses("rollback", table.path, "--to", "2026-03-09", naming=["2026-03-10"])


def test_start_from_refuses_a_value_that_is_no_day(table):
    load = ["id,created", "1,last week"]
    table.refuses_merge("2026-03-10", load, *KEY, "--start-from", "created", naming=["created", "last week"])
