#!/usr/bin/env bash
# Runs the demo and a slice of the suite on Windows Python, under Wine.
# The extension is linked without Microsoft's SDK, for these tests only. A released wheel is linked
# on Windows, by .github/workflows/wheels.yml.
source "$(dirname "$0")/environment.sh"
require_debian_package wine wine wine64

# The slice is the part that depends on the operating system: paths, files, locks and threads.
TEST_SLICE=(
    tests/diffusion/test_commands.py
    tests/diffusion/test_exact_values.py
    tests/diffusion/test_threads.py
    tests/inputs
    tests/results
)

prefix=$work_directory/windows-python
packages=$work_directory/windows-packages
CONDA_OVERRIDE_WIN=10 create_conda_environment windows-python --platform win-64 \
    "python=$FOREIGN_PYTHON_VERSION"

# Usage: link_dll OUTPUT INPUT...
link_dll() {
    python -m ziglang cc -target x86_64-windows-gnu -shared -o "$@"
}

install_heatwire() {
    install_for_platform x86_64-pc-windows-msvc "$packages" --requirements pyproject.toml
    # The Linux wheel supplies the Python files and the metadata.
    pip install --quiet --no-deps --upgrade --target "$packages" "$work_directory"/native-wheel/*.whl
    PYO3_CROSS_LIB_DIR=$prefix/libs cargo rustc --release --locked --lib --crate-type staticlib \
        --features python --target x86_64-pc-windows-msvc
    link_dll "$packages/heatwire/_core.pyd" tools/platforms/windows/{core.def,msvc_symbols.c} \
        "$CARGO_TARGET_DIR/x86_64-pc-windows-msvc/release/heatwire.lib" \
        "$prefix/libs/python3.lib" -lntdll -luserenv -lws2_32
}

configure_wine() {
    export WINEPREFIX=$work_directory/wine
    export WINEDEBUG=-all
    # NumPy needs functions of Microsoft's C runtime, which conda-forge ships and Wine's lacks.
    export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree=;mshtml="
    export WINEPATH="Z:$prefix;Z:$prefix/Library/bin"
    wine winecfg -v win10
    link_dll "$prefix/bcryptprimitives.dll" tools/platforms/windows/bcryptprimitives.c -ladvapi32
    # Wine does not answer this module's queries. Without it, `platform` uses its fallback.
    rm -f "$prefix/DLLs/_wmi.pyd"
}

run_python() {
    # Under Wine, Python cannot open a regular file as its standard output, but it can open a pipe.
    PYTHONPATH=Z:$packages wine "$prefix/python.exe" "$@" </dev/null 2>&1 | cat
}

build_native_wheel
activate_cross_toolchain
install_heatwire
configure_wine
# The random runs write thousands of files, which takes too long under Wine.
run_demo_and_tests "${TEST_SLICE[@]}" --ignore tests/results/test_random_runs.py
