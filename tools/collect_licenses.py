"""Write LICENSE-THIRD-PARTY, the license texts of the crates that the extension module links."""

import json
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
OUTPUT_PATH = CHECKOUT / "LICENSE-THIRD-PARTY"
LICENSE_FILE_PREFIXES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE")
SEPARATOR = "=" * 79
HEADER = """\
heatwire's extension module links the Rust standard library, which is copyright The Rust Project
Developers and licensed under MIT OR Apache-2.0, and the crates below.
"""


def run_cargo(*arguments: str) -> str:
    """Run cargo with the features of the extension module, and return its output."""
    command = ["cargo", *arguments, "--locked", "--features", "python"]
    return subprocess.check_output(command, cwd=CHECKOUT, encoding="utf-8")


def list_linked_crates() -> set[tuple[str, str]]:
    """List the name and the version of each crate that is linked on any platform."""
    tree = run_cargo("tree", "--edges=normal,no-proc-macro", "--target=all", "--prefix=none")
    dependency_lines = tree.splitlines()[1:]
    crates = set()
    for line in dependency_lines:
        name, version, *_ = line.split()
        crates.add((name, version.removeprefix("v")))
    return crates


def format_crate(package: dict[str, str]) -> str:
    """Format the notice of one package of `cargo metadata`, with each license file that it has."""
    parts = [
        f"{SEPARATOR}\n{package['name']} {package['version']}",
        f"License: {package['license']}\nSource: {package['repository']}",
    ]
    for path in sorted(Path(package["manifest_path"]).parent.iterdir()):
        if path.is_file() and path.name.upper().startswith(LICENSE_FILE_PREFIXES):
            parts.append(f"--- {path.name} ---\n{path.read_text(encoding='utf-8')}")
    return "\n\n".join(parts)


def main() -> None:
    linked_crates = list_linked_crates()
    packages = json.loads(run_cargo("metadata", "--format-version=1"))["packages"]
    notices = [
        format_crate(package)
        for package in packages
        if (package["name"], package["version"]) in linked_crates
    ]
    OUTPUT_PATH.write_text("\n".join([HEADER, *notices]), encoding="utf-8")


if __name__ == "__main__":
    main()
