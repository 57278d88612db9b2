# Shared set-up of the scripts in this directory, which source it.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cd "$checkout"
work_directory=$checkout/target/platforms
mkdir -p "$work_directory"
# The version of Python under QEMU and Wine.
FOREIGN_PYTHON_VERSION=3.13

# The Makefile installs the `platforms` dependency group here.
export PATH=$checkout/.venv/bin:$PATH
# uv only installs packages here. Every interpreter comes from .venv or from conda-forge.
export UV_PYTHON_DOWNLOADS=never

# Usage: require_program PROGRAM REMEDY
require_program() {
    if ! command -v "$1" >/dev/null; then
        echo "This target needs the program $1. $2" >&2
        exit 1
    fi
}

# Usage: require_debian_package PROGRAM PACKAGE...
# Installs the packages if the program is missing and this user can, and otherwise names them.
require_debian_package() {
    local program=$1
    shift
    if ! command -v "$program" >/dev/null && command -v apt-get >/dev/null && [ "$EUID" = 0 ]; then
        apt-get update --quiet=2
        apt-get install --quiet=2 --yes --no-install-recommends "$@"
    fi
    require_program "$program" "On Debian or Ubuntu, run: sudo apt-get install $*"
}

# Usage: create_conda_environment NAME ARGUMENT...
# Installs conda-forge packages into $work_directory/NAME, unless that has been done.
create_conda_environment() {
    local prefix=$work_directory/$1
    shift
    if [ -e "$prefix/complete" ]; then
        return
    fi
    require_program micromamba "See https://mamba.readthedocs.io for its installation."
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
    touch "$prefix/complete"
}

# Puts a Rust toolchain with the standard library of every target on the path.
activate_cross_toolchain() {
    # The compiler and each standard library must have the same version.
    local version=1.94.0
    create_conda_environment rust "rust=$version" \
        "rust-std-aarch64-unknown-linux-gnu=$version" \
        "rust-std-aarch64-apple-darwin=$version" \
        "rust-std-x86_64-apple-darwin=$version" \
        "rust-std-x86_64-pc-windows-msvc=$version"
    export PATH=$work_directory/rust/bin:$PATH
    export CARGO_TARGET_DIR=$work_directory/cargo
}

# Usage: build_wheel TARGET OUTPUT_DIRECTORY
# zig links for every target, so that no SDK or cross compiler is needed.
build_wheel() {
    local options=(--release --locked --zig --target "$1" --out "$2")
    if [[ $1 == *-linux-* ]]; then
        options+=(--compatibility manylinux2014)
    fi
    python tools/collect_licenses.py
    maturin build "${options[@]}"
}

# Builds a wheel for this machine into $work_directory/native-wheel, with its own Rust toolchain.
build_native_wheel() {
    rm -rf "$work_directory/native-wheel"
    pip wheel --quiet --no-deps --wheel-dir "$work_directory/native-wheel" .
}

# Usage: install_for_platform PLATFORM DIRECTORY REQUIREMENT...
# Installs the requirements and the test tools for an interpreter that cannot run natively.
install_for_platform() {
    uv pip install --quiet --python-platform "$1" --python-version "$FOREIGN_PYTHON_VERSION" \
        --only-binary :all: --reinstall-package heatwire --target "$2" --group test "${@:3}"
}

# Usage: run_demo_and_tests PYTEST_ARGUMENT...
# The caller defines run_python, which starts the interpreter under test.
run_demo_and_tests() {
    local demo_directory
    demo_directory=$(mktemp -d)
    (cd "$demo_directory" && run_python -m heatwire demo)
    rm -r "$demo_directory"
    run_python -m pytest --quiet -p no:cacheprovider "$@"
}
