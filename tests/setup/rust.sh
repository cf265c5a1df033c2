# shellcheck shell=bash
# The binary under test, and a compiler for wasm32.

WASM_TARGET=wasm32-unknown-unknown

need_cargo() {
    have cargo || die "cargo is not on PATH: install Rust with rustup"
}

target_folder() {
    echo "${CARGO_TARGET_DIR:-$PWD/target}"
}

# workspace_cargo COMMAND ARGUMENT...
# Always the same crates, features and profile, so that all parts share one build of the libraries.
workspace_cargo() {
    need_cargo
    cargo "$1" --workspace --all-features --profile test "${@:2}"
}

# build_binary PROFILE_FOLDER COMMAND...
# Builds nothing if LALIAN names a binary already.
build_binary() {
    if [[ -z ${LALIAN:-} ]]; then
        need_cargo
        "${@:2}"
        LALIAN=$(target_folder)/$1/lalian
    fi
    export LALIAN
}

# Unoptimized, it builds in a third of the time, and checks for overflow.
need_binary() {
    build_binary debug workspace_cargo build --bins
}

need_release_binary() {
    build_binary release cargo build --release
}

need_addon() {
    if [[ -z ${LALIAN_NODE_LIBRARY:-} ]]; then
        workspace_cargo build --lib
        LALIAN_NODE_LIBRARY=$(target_folder)/debug/liblalian_node.so
    fi
    export LALIAN_NODE_LIBRARY
}

have_wasm_target() {
    [[ -d $(rustc --print target-libdir --target "$WASM_TARGET") ]]
}

# wasm_cargo ARGUMENT...
# Runs a cargo that can build for wasm32: the one on PATH if it has or can get the target, or else conda-forge's.
wasm_cargo() {
    local toolchain=$CACHE/rust-wasm
    need_cargo
    if ! have_wasm_target && [[ ! -x $toolchain/bin/cargo ]]; then
        say "adding the $WASM_TARGET target with rustup"
        if ! { have rustup && rustup target add "$WASM_TARGET"; }; then
            conda_install "$toolchain" rust=1.96.0 "rust-std-$WASM_TARGET=1.96.0" binaryen
        fi
    fi
    if have_wasm_target; then
        cargo "$@"
    else
        # Its own target folder, or the two compilers would keep rebuilding each other's work.
        CARGO_TARGET_DIR=$(target_folder)/conda-wasm PATH=$toolchain/bin:$PATH cargo "$@"
    fi
}
