"""Verify, fix the transformation, and verify only what the edit changed. Run it in this folder."""

from tempfile import TemporaryDirectory

from holdtrue.transform import Transformation

original = Transformation("Library2Site.atl", source="Library.ecore", target="Site.ecore", contracts="contracts.ocl")
fixed = original.filter("Shelf2Page", "s.books->exists(b | not b.lent)")

with TemporaryDirectory() as cache:
    for transformation in (original, fixed):
        print(transformation.verify(cache=cache).summary.message)
