#!/usr/bin/env bash
# Runs the demo outside the checkout, installed from a wheel, the sdist and a git URL.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
temporary_directory=$(mktemp -d)
trap 'rm -rf "$temporary_directory"' EXIT
cd "$temporary_directory"

# The three builds share the compiled dependencies.
export CARGO_TARGET_DIR=$checkout/target/installs
"${PYTHON:-python3}" -m venv builder
builder/bin/pip install --quiet build
builder/bin/python -m build --sdist --wheel --outdir dist "$checkout" >build.log 2>&1 ||
    { cat build.log; exit 1; }

"${PYTHON:-python3}" -m venv user
for source in dist/*.whl dist/*.tar.gz "git+file://$checkout"; do
    user/bin/pip install --quiet --no-cache-dir "$source"
    user/bin/heatwire demo >demo.log
    # The report also shows that the templates were packaged.
    test -s heatwire-demo/report.html
    echo "The demo runs from $source"
    rm -r heatwire-demo
    user/bin/pip uninstall --quiet --yes heatwire
done
