"""DataX jobs and Sqoop command lines that read the test's database and write into its working folder."""

import bz2
import gzip
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from support.database import Database
from support.runner import Argument, Lalian, Outcome
from support.servers import LOOPBACK, PASSWORD, READER

Json = dict[str, Any]

ITEMS_DDL = "create table items (id int primary key, name varchar(50), price decimal(11,2))"
ITEMS = [(1, "tea", "12.50"), (2, "月饼 🥮", "1234567.89"), (3, None, None), (4, "", "0.00")]
ITEM_LINES = ["1,tea,12.50", "2,月饼 🥮,1234567.89", "3,\\N,\\N", "4,,0.00"]


def jdbc_url(database: Database, options: str = "", port: int | None = None) -> str:
    return f"jdbc:mysql://{LOOPBACK}:{port or database.server.port}/{database.name}{options}"


def typed(columns: str) -> list[Json]:
    """hdfswriter's `column`, from `name TYPE name TYPE ...`."""
    words = columns.split()
    return [{"name": name, "type": kind} for name, kind in zip(words[::2], words[1::2], strict=True)]


def store_row(database: Database, values: Sequence[Sequence[str]]) -> None:
    """Makes a table `one_row` with columns c0, c1, ..., from pairs of a type and a value in SQL."""
    database.execute("set sql_mode = ''")
    database.execute(f"create table one_row ({', '.join(f'c{n} {kind} null' for n, (kind, *_) in enumerate(values))})")
    database.execute(f"insert into one_row values ({', '.join(value for _, value, *_ in values)})")


def visible_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*") if not path.name.startswith(("_", ".")))


def text_lines(folder: Path) -> list[str]:
    """The sorted lines of the text files that Hive would read, unpacked as their suffixes say."""
    codecs: dict[str, Any] = {".gz": gzip.decompress, ".bz2": bz2.decompress}
    text = b"".join(codecs.get(file.suffix, bytes)(file.read_bytes()) for file in visible_files(folder)).decode()
    assert text.endswith("\n") or not text
    return sorted(text.split("\n")[:-1])


def tree(folder: Path) -> dict[str, bytes | None]:
    """Every file and folder at any depth, hidden ones too."""
    return {str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


class Importer:
    """The database has a table `items`. Output goes to `folder`, a partition of the Hive table `table_folder`."""

    def __init__(self, lalian: Lalian, database: Database) -> None:
        self.lalian = lalian
        self.database = database
        self.table_folder = lalian.folder / "ods"
        self.folder = self.table_folder / "dt=2020-07-12"
        self.table_folder.mkdir(exist_ok=True)
        database.execute(ITEMS_DDL)
        database.put("items", ITEMS)

    def command(self, *flags: Argument) -> list[Argument]:
        raise NotImplementedError

    def run(self, *flags: Argument) -> Outcome:
        return self.lalian(*self.command(*flags))

    def lines_of(self, *flags: Argument) -> list[str]:
        self.run(*flags)
        return self.lines()

    def refuses(self, *flags: Argument, naming: Iterable[str]) -> Outcome:
        """The import must fail without showing the password, and leave all in the Hive table's folder as it was."""
        before = tree(self.table_folder)
        outcome = self.lalian.refuses(*self.command(*flags), naming=naming)
        assert tree(self.table_folder) == before
        assert PASSWORD not in outcome.output
        return outcome

    def lines(self) -> list[str]:
        return text_lines(self.folder)

    def names(self) -> list[str]:
        return sorted(path.name for path in self.folder.iterdir())


class DataX(Importer):
    """A job that copies `items` to comma-separated text, until a test changes its parts."""

    def __init__(self, lalian: Lalian, database: Database) -> None:
        super().__init__(lalian, database)
        self.folder.mkdir()
        self.setting: Json = {"speed": {"channel": 1}}
        self.connection: Json = {"jdbcUrl": [jdbc_url(database)], "table": ["items"]}
        self.reader: Json = {
            "username": READER,
            "password": PASSWORD,
            "column": ["id", "name", "price"],
            "connection": [self.connection],
        }
        self.writer: Json = {
            "defaultFS": "file:///",
            "path": str(self.folder),
            "fileName": "items",
            "fileType": "text",
            "fieldDelimiter": ",",
            "writeMode": "append",
            "column": typed("id INT name STRING price STRING"),
        }
        self.content: Json = {
            "reader": {"name": "mysqlreader", "parameter": self.reader},
            "writer": {"name": "hdfswriter", "parameter": self.writer},
        }
        self.job: Json = {"job": {"setting": self.setting, "content": [self.content]}}
        # Replacements in the job's text, for what is not JSON.
        self.edits: dict[str, str] = {}

    def query(self, sql: str, columns: str) -> None:
        self.connection.pop("table", None)
        self.connection["querySql"] = [sql]
        self.writer["column"] = typed(columns)

    def use_txtfilewriter(self, **parameters: object) -> None:
        self.content["writer"]["name"] = "txtfilewriter"
        self.writer.clear()
        self.writer.update({"path": str(self.folder), "fileName": "items", "writeMode": "truncate"} | parameters)

    def command(self, *flags: Argument) -> list[Argument]:
        text = json.dumps(self.job, ensure_ascii=False)
        for old, new in self.edits.items():
            assert old in text
            text = text.replace(old, new)
        return ["datax", self.lalian.write("job.json", text), *flags]


class Sqoop(Importer):
    def __init__(self, lalian: Lalian, database: Database) -> None:
        super().__init__(lalian, database)
        self.url = jdbc_url(database)
        self.login: list[Argument] = ["--username", READER, "--password", PASSWORD]
        self.target: list[Argument] = ["--target-dir", f"file://{self.folder}"]

    def command(self, *flags: Argument) -> list[Argument]:
        return ["sqoop", "import", "--connect", self.url, *self.login, *self.target, *flags]
