"""The manual's commands run and print what it shows, its flags exist, and its links lead somewhere.

The pages of RUN need no server. Those of ON_MYSQL are followed on a real one, in each language. In the other blocks
only the flags are checked.
"""

import re
from urllib.parse import unquote

import pytest

from support.manual import BLOCK, Reader, read
from support.runner import CHECKOUT
from support.servers import on_mysql_alone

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

ON_MYSQL = [["tutorial", "operations"], ["pipeline"]]
TWINS = [page for page in PAGES if page.endswith(".zh-CN.md")]

QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")


def prose(text):
    return BLOCK.sub("", text)


@pytest.mark.parametrize("page", RUN)
def test_commands_print_what_the_page_shows(tmp_path, page):
    Reader(tmp_path).follow(page)


@on_mysql_alone
@pytest.mark.parametrize("language", ["", ".zh-CN"])
@pytest.mark.parametrize("pages", ON_MYSQL, ids=" ".join)
def test_pages_can_be_followed_on_mysql(tmp_path, server, pages, language):
    reader = Reader(tmp_path, server)
    if "tutorial" not in pages:
        reader.type("mysql -e 'create database shop; create table shop.orders (id int primary key)'").check_returncode()
    try:
        for page in pages:
            reader.follow(f"docs/{page}{language}.md")
    finally:
        reader.type("mysql -e 'drop database shop; drop user lalian'")


@pytest.mark.parametrize("twin", TWINS)
def test_chinese_page_has_the_code_and_the_shape_of_the_english(twin):
    def outline(text):
        code = [re.sub(r" +(#|--) .*", "", body) for _, body in BLOCK.findall(text)]
        return code, re.findall(r"^(#+|\||-) ", prose(text), re.MULTILINE)

    assert outline(read(twin)) == outline(read(twin.replace(".zh-CN", "")))


@pytest.mark.parametrize("page", ["docs/operations.md", "docs/operations.zh-CN.md"])
def test_every_error_code_is_explained(page):
    codes = re.findall(r'Self::\w+ => "([A-Z_]+)"', read("core/src/error.rs"))
    assert sorted(re.findall(r"^\| `([A-Z_]+)` \|", read(page), re.MULTILINE)) == sorted(codes) != []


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
def test_readme_links_to_every_page_in_its_own_language(readme):
    english = [page for page in PAGES if page.startswith("docs/") and page not in TWINS]
    twin_of = {twin.replace(".zh-CN", ""): twin for twin in TWINS if readme in TWINS}
    assert [page for page in english if f"({twin_of.get(page, page)})" not in read(readme)] == []


def test_map_of_the_code_names_paths_that_exist():
    paths = re.findall(r"`((?:core|cli|node|wasm|web|tests)/[\w./]*)`", prose(read("docs/architecture.md")))
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []
