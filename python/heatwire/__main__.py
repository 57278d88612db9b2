"""The entry point of ``python -m heatwire``."""

from heatwire.cli import main

main(prog_name="heatwire")
