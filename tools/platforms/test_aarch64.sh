#!/usr/bin/env bash
# Runs the demo and a slice of the suite on the aarch64 wheel, under QEMU.
source "$(dirname "$0")/environment.sh"
require_debian_package qemu-aarch64 qemu-user
activate_cross_toolchain

# Emulation is about 20 times slower. The slice is the part that depends on the instruction set:
# the NEON kernels, and the numerical code on NumPy and SciPy.
TEST_SLICE=(
    tests/diffusion/test_exact_values.py
    tests/diffusion/test_lesions.py
    tests/communities/test_scores.py
    tests/inputs/test_round_trip.py
)

prefix=$work_directory/aarch64-python
packages=$work_directory/aarch64-packages
CONDA_OVERRIDE_GLIBC=2.28 create_conda_environment aarch64-python --platform linux-aarch64 \
    "python=$FOREIGN_PYTHON_VERSION" sysroot_linux-aarch64=2.28
build_wheel aarch64-unknown-linux-gnu "$work_directory/aarch64-wheel"
install_for_platform aarch64-manylinux_2_28 "$packages" "$work_directory"/aarch64-wheel/*.whl

# This processor has NEON without SVE. With QEMU 7.2's default processor, NumPy returns NaN.
run_python() {
    PYTHONPATH=$packages qemu-aarch64 -cpu neoverse-n1 \
        -L "$prefix/aarch64-conda-linux-gnu/sysroot" "$prefix/bin/python" "$@"
}
run_demo_and_tests "${TEST_SLICE[@]}"
