# shellcheck shell=bash
# A virtual environment that holds tests/requirements.txt.

VENV=$CACHE/venv

need_python() {
    local installed=$VENV/requirements.txt
    cmp -s tests/requirements.txt "$installed" && return
    if [[ ! -x $VENV/bin/pip ]]; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || die "the tests need python3, 3.11 or later"
        python3 -m venv "$VENV" || die "python3 cannot make a virtual environment (on Debian, install python3-venv)"
    fi
    say "installing tests/requirements.txt from PyPI into $VENV"
    "$VENV/bin/pip" install --quiet --disable-pip-version-check --requirement tests/requirements.txt
    cp tests/requirements.txt "$installed"
}

# linter NAME ARGUMENT...
# Asks for the version first, since a version manager's shim is on PATH even when its program is not.
linter() {
    if "$1" --version &>/dev/null; then
        "$@"
    else
        "$VENV/bin/$1" "${@:2}"
    fi
}

# Delta and Iceberg do not run on the Spark of the other tests yet.
need_lake_spark() {
    need_python
    need_jars spark tests/engines
    [[ -d $CACHE/lake-spark/pyspark ]] ||
        "$VENV/bin/pip" install --quiet --disable-pip-version-check --target "$CACHE/lake-spark" pyspark==4.1.1
}

# dbt pins other versions of some packages than the tests do.
need_dbt() {
    need_python
    [[ -x $CACHE/dbt/bin/dbt ]] && return
    python3 -m venv "$CACHE/dbt"
    "$CACHE/dbt/bin/pip" install --quiet --disable-pip-version-check 'dbt-core<1.11' dbt-duckdb
}

# Spark 3.3, and the Python 3.6 that its clusters often still have.
need_old_spark() {
    need_python
    need_java
    [[ -d $CACHE/old-spark/pyspark ]] ||
        "$VENV/bin/pip" install --quiet --disable-pip-version-check --target "$CACHE/old-spark" pyspark==3.3.4
    [[ -x $CACHE/old-python/bin/python ]] || conda_install "$CACHE/old-python" python=3.6
}
