"""Measures `holdtrue transform` on other people's files, which it takes by path. See docs/performance.md."""

import argparse
from pathlib import Path

from benchmarks.transform import conformance, paper, zoo


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.transform", description=__doc__)
    parts = {
        "--hsm": (paper.hsm, "a checkout of veriatl/OclDecompose"),
        "--uml": (paper.uml, "the folder UML/Source of veriatl/veriatl, branch experiment"),
        "--atl-tests": (conformance.test_modules, "the folder tests/org.eclipse.m2m.atl.tests of eclipse-atl/atl"),
        "--zoo": (zoo.run, "the folder atltransformations of eclipse-atl/atl-website, to run"),
        "--zoo-proofs": (zoo.prove, "the same folder, to prove generated contracts"),
    }
    for option, (_, what) in parts.items():
        parser.add_argument(option, dest=option, type=Path, metavar="DIR", help=what)
    lists = {"nargs": "+", "default": []}
    parser.add_argument("--uml2", **lists, type=Path, metavar="ECORE", help="UML2's metamodels, the newest first")
    parser.add_argument("--include", **lists, metavar="FILE", help="models that others point to, such as UML2's types")
    parser.add_argument("--only", **lists, metavar="WORD", help="only the modules and tests with this in their name")
    parser.add_argument("--timeout", type=float, default=0.5, help="for each sub-goal of the Zoo (0.5)")
    options = parser.parse_args()
    chosen = {option: vars(options)[option] for option in parts if vars(options)[option]}
    if not chosen:
        parser.error(f"give at least one of {', '.join(parts)}")
    for option, folder in chosen.items():
        if not folder.is_dir():
            parser.error(f"{option}: {folder} is not a folder")
        parts[option][0](folder.resolve(), options)


if __name__ == "__main__":
    main()
