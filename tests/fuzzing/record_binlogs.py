"""Records the logs in tests/binlogs, which the decoder's fuzz test damages.

usage, from tests/, after `tests/run mysql`: python -m fuzzing.record_binlogs
"""

import json
import re
import shutil
import tempfile
from pathlib import Path

from support import every_type, servers
from support.calendar import FIRST_MOMENT, GTIDS, ROW_FORMAT, Calendar, grant_the_log
from support.database import Database
from support.runner import CHECKOUT, Lalian

FOLDER = CHECKOUT / "tests/binlogs"
TRANSACTIONS = [
    "update t set id = id + 100 where id < 2",
    *["begin", "delete from t where id = 3", "savepoint a", "delete from t where id = 4", "rollback to a", "commit"],
    *["xa start 'x'", "delete from t where id = 5", "xa end 'x'", "xa prepare 'x'", "xa commit 'x'"],
]
PACKED = {
    "mysql": [
        "set binlog_row_value_options = partial_json, gtid_next = 'AUTOMATIC:tag'",
        """update t set j = '{"a": [1, 2, {"b c": "long enough to be edited in place"}], "d": 1}' where id = 6""",
        """update t set j = json_remove(json_set(j, '$.a[last]."b c"', 'x'), '$.d', '$.a[0]') where id = 6""",
        "set binlog_transaction_compression = on",
    ],
    "mariadb": ["set global log_bin_compress = 1"],
}


def _plain(sql: str) -> str:
    """Short, and without the character sets and labels for which lalian asks the server."""
    sql = re.sub(r"(repeat\([^,]*, )\d{4,}", r"\g<1>99", sql)
    sql = re.sub("character set (gbk|latin1|gb18030)", "", sql)
    return sql.translate(str.maketrans("🍵🍶?", "壶杯!"))


def record(flavour: str, folder: Path) -> None:
    options = GTIDS if flavour == "mysql" else []
    with servers.running(flavour, ROW_FORMAT, *options, binlog=True, clock=FIRST_MOMENT) as server:
        grant_the_log(server)
        calendar = Calendar(Lalian(folder), Database(server))
        create, fill = every_type.statements(flavour, "t")
        calendar.execute(_plain(create), "alter table t add j json")
        calendar.configure({"name": "t", "key": ["id"]})
        calendar.night()
        rows = [_plain(sql).removesuffix(")") + ", null)" for sql in fill[1:]]
        calendar.execute("flush binary logs", fill[0], *rows, *TRANSACTIONS, *PACKED[flavour])
        calendar.execute("update t set id = 200 where id = 6", "create table other (id int)")
        name = calendar.log_files()[-1]
        calendar.execute("flush binary logs")
        shutil.copyfile(server.folder / "data" / name, FOLDER / f"{flavour}.binlog")
        manifest = json.loads((calendar.pipeline.ods(calendar.first, "t") / "_lalian_day.json").read_text())
        (FOLDER / f"{flavour}.json").write_text(json.dumps(manifest["binlog"], ensure_ascii=False) + "\n")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for flavour in servers.FLAVOURS:
        with tempfile.TemporaryDirectory() as folder:
            record(flavour, Path(folder))
