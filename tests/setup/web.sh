# shellcheck shell=bash
# Node.js, the playground's packages, and the browser that its tests drive.

need_node() {
    if ! have npm; then
        [[ -x $CACHE/node/bin/npm ]] || conda_install "$CACHE/node" nodejs=22
        PATH=$CACHE/node/bin:$PATH
    fi
}

need_web_packages() {
    need_node
    [[ web/node_modules/.package-lock.json -nt web/package-lock.json ]] || npm --prefix web ci
}

need_chromium() {
    if [[ -n ${LALIAN_TEST_CHROMIUM:-} ]] || have chromium; then
        return
    fi
    local root=$CACHE/chromium
    export LALIAN_TEST_CHROMIUM=$root/start
    [[ -x $LALIAN_TEST_CHROMIUM ]] && return
    debian_unpack "$root" chromium chromium-common fonts-liberation
    # Debian's own launcher expects the files under /usr.
    echo "<fontconfig><dir>$root/usr/share/fonts</dir><dir>/usr/share/fonts</dir><cachedir>$root/fonts</cachedir></fontconfig>" \
        >"$root/fonts.conf"
    cat >"$LALIAN_TEST_CHROMIUM" <<'START'
#!/usr/bin/env bash
root=$(dirname "$0")
libraries=("$root"/{usr/lib,lib}/*-linux-gnu "$root"/usr/lib/*-linux-gnu/pulseaudio "$root/usr/lib/chromium")
IFS=:
LD_LIBRARY_PATH="${libraries[*]}" FONTCONFIG_FILE=$root/fonts.conf exec "$root/usr/lib/chromium/chromium" "$@"
START
    chmod +x "$LALIAN_TEST_CHROMIUM"
}
