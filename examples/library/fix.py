"""Verify, mend the transformation, and verify only what the edit changed. Run it in this folder."""

from tempfile import TemporaryDirectory

from holdtrue.transform import Transformation

original = Transformation("Library2Site.atl", source="Library.ecore", target="Site.ecore", contracts="contracts.ocl")
mended = original.filter("Shelf2Page", "s.books->exists(b | not b.lent)")

with TemporaryDirectory() as cache:
    for transformation in (original, mended):
        print(transformation.verify(cache=cache).summary.message)
