#!/usr/bin/env bash
# Builds the wheels for Linux and macOS into dist/, and audits them. It runs on Linux.
source "$(dirname "$0")/environment.sh"
activate_cross_toolchain

rm -f dist/*.whl
for target in {x86_64,aarch64}-{unknown-linux-gnu,apple-darwin}; do
    build_wheel "$target" dist
done

for wheel in dist/*manylinux*.whl; do
    auditwheel show "$wheel" | tr '\n' ' ' | grep --only-matching 'consistent with.*"manylinux_2_17_[^"]*"'
done
abi3audit --strict --summary dist/*.whl
for wheel in dist/*.whl; do
    python -m zipfile --list "$wheel" | grep 'licenses/LICENSE-THIRD-PARTY'
done
create_conda_environment actionlint actionlint
"$work_directory/actionlint/bin/actionlint" .github/workflows/*.yml
