# shellcheck shell=sh
# Functions that install what building and testing need. Each does nothing if that is there.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/flott-tests"

# Installs these Debian packages. On another system they are the user's to install.
need_packages() {
    command -v dpkg-query >/dev/null || return 0
    missing=
    for package in "$@"; do
        [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    as_root=
    [ "$(id -u)" = 0 ] || as_root="sudo --non-interactive"
    apt="$as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300"
    # shellcheck disable=SC2086 # Both variables are lists of words.
    if ! { $apt update && $apt install --no-install-recommends $missing; } >&2; then
        echo "Some packages are missing. Run: sudo apt-get install$missing" >&2
        exit 1
    fi
}

# Installs these conda-forge packages into the folder $1 of the cache.
need_conda() {
    prefix="$cache/$1"
    shift
    [ ! -e "$prefix/installed" ] || return 0
    if ! command -v micromamba >/dev/null; then
        echo "The tests need $*, which they get from conda-forge. Install micromamba and run them again." >&2
        exit 1
    fi
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$@" >&2
    touch "$prefix/installed"
}

need_rust() {
    command -v cargo >/dev/null || use_conda_rust
}

need_rust_tools() {
    { cargo fmt --version && cargo clippy --version; } >/dev/null 2>&1 ||
        rustup component add rustfmt clippy ||
        use_conda_rust
}

use_conda_rust() {
    need_conda rust 'rust>=1.95'
    export PATH="$cache/rust/bin:$PATH"
}
