# shellcheck shell=bash
# What every installer needs: the cache folder, messages, and packages from conda-forge or Debian.

CACHE=${LALIAN_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/lalian-tests}
mkdir -p "$CACHE"
CACHE=$(cd "$CACHE" && pwd)
export LALIAN_TEST_CACHE=$CACHE

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf 'tests/run: %s\n' "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# conda_install FOLDER PACKAGE...
conda_install() {
    local folder=$1 client
    shift
    for client in micromamba mamba conda; do
        have "$client" || continue
        say "installing $* from conda-forge into $folder"
        rm -rf "$folder"
        if ! "$client" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"; then
            rm -rf "$folder"
            die "$client could not install $*"
        fi
        return
    done
    die "cannot install $*: put micromamba, mamba or conda on PATH, or install these yourself and put them on PATH"
}

# debian_unpack FOLDER PACKAGE...
# Unpacks the packages and the libraries that this machine lacks. It needs no root, runs no package's
# scripts and keeps its own package lists, so the system stays as it is.
debian_unpack() {
    local folder=$1 work=$1.download package
    shift
    have apt-get || die "cannot install $* without apt-get: install your system's equivalent and put it on PATH"
    say "unpacking Debian's $* into $folder"
    rm -rf "$folder" "$work"
    mkdir -p "$work"/{lists,archives}/partial
    local apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "Dir::Cache::Archives=$work/archives"
        -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)")
    "${apt[@]}" update || say "some package lists could not be fetched; trying with the others"
    "${apt[@]}" install --yes --download-only --reinstall --no-install-recommends "$@"
    for package in "$work"/archives/*.deb; do
        dpkg-deb --extract "$package" "$work/root"
    done
    mv "$work/root" "$folder"
    rm -rf "$work"
}
