"""The manual's commands run and print what it shows, its flags exist, and its links lead somewhere.

In the pages of RUN, each `console` block is run: `$ ` starts a command, and the lines after it are its output, with
`...` for any number of lines. Commands that need a server go into `sh` blocks, where only their flags are checked.
"""

import os
import re
import subprocess
from urllib.parse import unquote

import pytest

from support.runner import BINARY, CHECKOUT, PATIENCE_SECONDS

PAGES = sorted(str(page.relative_to(CHECKOUT)) for page in [*CHECKOUT.glob("README*.md"), *CHECKOUT.glob("docs/*.md")])
RUN = [
    "README.md",
    "README.zh-CN.md",
    "docs/changing-a-table.md",
    "docs/input.md",
    "docs/lake.md",
    "docs/migrating.md",
    "docs/table-format.md",
    "docs/times.md",
    "docs/zipper-tables.md",
]

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")


def read(page):
    return (CHECKOUT / page).read_text(encoding="utf-8")


def prose(text):
    return BLOCK.sub("", text)


def transcript(text):
    """Each command of the `console` blocks, with the output shown for it."""
    blocks = "".join(body for language, body in BLOCK.findall(text) if language == "console")
    return [step.split("\n", 1) for step in re.split(r"^\$ ", blocks, flags=re.MULTILINE)[1:]]


def matches(shown, printed):
    pattern = "".join("(?:.*\n)*" if line == "..." else re.escape(f"{line}\n") for line in shown.splitlines())
    return re.fullmatch(pattern, printed)


@pytest.mark.parametrize("page", RUN)
def test_commands_print_what_the_page_shows(tmp_path, page):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/lalian").symlink_to(BINARY)
    environment = {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    steps = transcript(read(page))
    assert steps
    for command, shown in steps:
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
        )
        assert done.returncode == (1 if shown.startswith("error:") else 0), f"$ {command}\n{done.stdout}"
        assert not shown or matches(shown, done.stdout), f"$ {command}\n{done.stdout}"


@pytest.mark.parametrize("page", ["README.md", "README.zh-CN.md"])
def test_first_command_of_the_readme_works(lalian, page):
    first = BLOCK.search(read(page))[2].splitlines()[0].partition("#")[0]
    assert first.startswith("cargo run -- ")
    assert "9999-12-31" in lalian(*first.partition(" -- ")[2].split()).stdout


def commands_in(text):
    """The name and the flags of every `lalian ...` in a shell block or in backquotes."""
    shells = [body for language, body in BLOCK.findall(text) if language in ("sh", "bash", "shell", "console", "")]
    lines = "".join(shells).replace("\\\n", " ").splitlines() + re.findall(r"`([^`]+)`", prose(text))
    for line in lines:
        bare = QUOTED.sub("TEXT", line).partition(" #")[0]
        for name, rest in re.findall(r"(?:^|[$&|;(] ?|=\S* )(?:[\w./]*/)?lalian ([a-z]+)\b([^&|;]*)", bare.strip()):
            yield name, FLAG.findall(rest)


@pytest.mark.parametrize("page", PAGES)
def test_commands_use_only_flags_that_their_help_has(lalian, page):
    for name, flags in commands_in(read(page)):
        unknown = set(flags) - {"--help", *FLAG.findall(lalian(name, "--help").stdout)}
        assert not unknown, f"lalian {name} has no {unknown}"


def test_every_command_is_in_the_manual(lalian):
    listed = re.findall(r"^  ([a-z]+)  ", lalian("--help").stdout, re.MULTILINE)
    reference = read("docs/zipper-tables.md")
    assert [name for name in listed if not re.search(rf"`(lalian )?{name}\b", reference)] == ["help"]


def anchors(text):
    """The headings, spelled as GitHub spells them in links."""
    headings = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(read(page))):
        path, _, anchor = unquote(link).partition("#")
        target = (CHECKOUT / page).parent / path if path else CHECKOUT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(read(target)), link


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_readme_links_to_every_page(readme):
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in read(readme)] == []


def test_map_of_the_code_names_paths_that_exist():
    paths = re.findall(r"`((?:core|cli|node|wasm|web|tests)/[\w./]*)`", prose(read("docs/architecture.md")))
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []
