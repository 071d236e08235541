"""Measures `holdtrue transform` on other people's files, which it takes by path. See docs/performance.md."""

import argparse
from pathlib import Path

from benchmarks.transform import conformance, paper


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.transform", description=__doc__)
    parts = {
        "--hsm": (paper.hsm, "a checkout of veriatl/OclDecompose"),
        "--uml": (paper.uml, "the folder UML/Source of veriatl/veriatl, branch experiment"),
        "--atl-tests": (conformance.test_modules, "the folder tests/org.eclipse.m2m.atl.tests of eclipse-atl/atl"),
        "--zoo": (conformance.zoo, "the folder atltransformations of eclipse-atl/atl-website"),
    }
    for option, (_, what) in parts.items():
        parser.add_argument(option, dest=option, type=Path, metavar="DIR", help=what)
    chosen = {option: folder for option, folder in vars(parser.parse_args()).items() if folder}
    if not chosen:
        parser.error(f"give at least one of {', '.join(parts)}")
    for option, folder in chosen.items():
        if not folder.is_dir():
            parser.error(f"{option}: {folder} is not a folder")
        parts[option][0](folder.resolve())


if __name__ == "__main__":
    main()
