"""lalian reads a few messages of other programs. These tests fail when such a message changes."""

import pytest

from warehouse.hdfs import configure_hadoop
from warehouse.imports import ITEM_LINES, Sqoop


def test_json_parsers_position_is_told_as_a_character_of_the_files_line(lalian, table):
    file = lalian.write("day.jsonl", '{"id": 1}\n{"id": 2}\n{"id": 3,}\n')
    outcome = table.refuses("merge", table.path, file, "--date", "2026-03-01", "--key", "id", naming=["line 3"])
    assert "at character 10" in outcome.stderr
    assert "line 1" not in outcome.stderr


@pytest.mark.parametrize("settings", [{}, {"fs.defaultFS": "file:///"}], ids=["absent", "local"])
def test_bare_path_is_local_where_hadoop_has_no_cluster(lalian, database, settings):
    configure_hadoop(lalian, settings)
    sqoop = Sqoop(lalian, database)
    sqoop.target = ["--target-dir", sqoop.folder]
    lalian(*sqoop.command("--table", "items", "-m", "1"))
    assert sqoop.lines() == ITEM_LINES
