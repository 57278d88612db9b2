#!/usr/bin/env bash
# Usage: test_versions.sh lowest|newest
# Runs the suite on a wheel with the lowest or the newest allowed Python and dependencies.
source "$(dirname "$0")/environment.sh"

case $1 in
lowest)
    python_version=3.11
    resolution=lowest-direct
    ;;
newest)
    python_version=3.15
    resolution=highest
    ;;
esac

interpreter=python
if [[ $(python --version) != "Python $python_version."* ]]; then
    create_conda_environment "python-$python_version" "python=$python_version"
    interpreter=$work_directory/python-$python_version/bin/python
fi
environment=$work_directory/$1
uv venv --quiet --clear --python "$(command -v "$interpreter")" "$environment"
install=(uv pip install --quiet --python "$environment" --only-binary :all:)

# The dependencies of the product come first. Their versions then constrain those of the tests.
"${install[@]}" --resolution "$resolution" --all-extras --requirements pyproject.toml
uv pip freeze --quiet --python "$environment" | tee "$environment/versions.txt" | xargs
"${install[@]}" --constraints "$environment/versions.txt" --group test
build_native_wheel
"${install[@]}" --no-deps "$work_directory"/native-wheel/*.whl

run_python() {
    "$environment/bin/python" "$@"
}
run_demo_and_tests tests
