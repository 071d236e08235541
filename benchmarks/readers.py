"""How the time to read each kind of text file grows with its size: `python -m benchmarks.readers`."""

import gc
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from holdtrue.cli import tune_collector
from holdtrue.contracts.language.saved import load_saved
from holdtrue.contracts.traces.daikon.reader import read_dtraces
from holdtrue.contracts.traces.native import read_traces
from holdtrue.core.text import read_text
from holdtrue.reach.formats.loading import load as load_model
from holdtrue.rules.infuse.constraints import ConstraintFiles
from holdtrue.rules.language.loading import load as load_rules
from holdtrue.transform.language.parser import parse
from holdtrue.transform.models.documents import Documents
from holdtrue.transform.models.ecore import read_metamodel
from holdtrue.transform.models.xmi_reader import read_models

ROUNDS = 3
CLASS = (
    '<eClassifiers xsi:type="EClass" name="C$i"><eStructuralFeatures xsi:type="EReference" name="parts" '
    'upperBound="-1" containment="true" eType="#//C$i"/><eStructuralFeatures xsi:type="EReference" name="next" '
    'eType="#//C$i"/></eClassifiers>'
)
INFUSE_RULE = '<rule><id>r$i</id><formula><forall var="v" in="p"><bfunc name="yes"/></forall></formula></rule>'
COMPANIONS = {
    "one.ecore": f"<EPackage>{CLASS.replace('$i', '')}</EPackage>",
    "patterns.xml": "<patterns><pattern><id>p</id></pattern></patterns>",
    "funcs.py": "def yes(): return True",
}
# By file name: the reader, the larger count, the frame, and the part that is repeated in it.
FILES: dict[str, tuple[Callable[[str], object], int, str, str]] = {
    "states.dot": (load_model, 100_000, "digraph {\n$parts}", 's$i -> s$j [label="a$i"];'),
    "states.mmd": (load_model, 100_000, "stateDiagram\n$parts", "s$i --> s$j : a$i"),
    "states.aut": (load_model, 100_000, "des (0, $count, $count)\n$parts", '($i, "a$i", $j)'),
    "states.scxml": (
        load_model,
        100_000,
        "<scxml>$parts</scxml>",
        '<state id="s$i"><transition event="a$i" target="s$j"/></state>',
    ),
    "rules.atl": (
        lambda file: parse(read_text(file), file),
        2000,
        "module M; create OUT : B from IN : A;\n$parts",
        "rule R$i { from s : A!X (s.n > $i) to t : B!Y (name <- s.name + 'x') }",
    ),
    "classes.ecore": (
        lambda file: read_metamodel(file, "A", Documents()),
        10_000,
        "<EPackage>$parts</EPackage>",
        CLASS,
    ),
    "elements.xmi": (
        lambda file: read_models({"IN": (file, read_metamodel("one.ecore", "A", Documents()))}, Documents()),
        50_000,
        "<C>$parts</C>",
        '<parts next="//@parts.$j"/>',
    ),
    "rules.py": (
        load_rules,
        2000,
        "from holdtrue import rule, source\ns = source('s')\n$parts",
        "@rule\ndef r$i():\n    return all(a.x > $i for a in s)",
    ),
    "rules.xml": (
        lambda file: ConstraintFiles(file, "patterns.xml", "funcs.py", None).constraints(changes=True, in_order=False),
        2000,
        "<rules>$parts</rules>",
        INFUSE_RULE,
    ),
    "points.contracts": (lambda file: load_saved(Path(file)), 10_000, "holdtrue contracts 1\n$parts", "[m:f$i]\npre x"),
    "calls.trace": (
        lambda file: read_traces([Path(file)]),
        100_000,
        '{"holdtrue":"trace","version":1}\n["function","m:f","m.py",1,false,false,""]\n$parts',
        '["call","m:f","test",[null,true,{},{"x":$i},null,1,null]]',
    ),
    "calls.dtrace": (
        lambda file: read_dtraces([Path(file)]),
        1_000_000,
        "ppt f():::POINT\nvariable x\n  rep-type int\n\n$parts",
        "f():::POINT\nx\n$i\n1\n",
    ),
}


def seconds_to_read(name: str, count: int) -> float:
    read, _, frame, part = FILES[name]
    parts = "".join(part.replace("$i", str(i)).replace("$j", str((i + 1) % count)) + "\n" for i in range(count))
    Path(name).write_text(frame.replace("$count", str(count)).replace("$parts", parts), "utf-8")
    times = []
    for _ in range(ROUNDS):
        gc.collect()
        start = time.perf_counter()
        read(name)
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    tune_collector()
    print("| File | Count | Seconds | Against a tenth of it |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, text in COMPANIONS.items():
            Path(name).write_text(text, "utf-8")
        for name, (_, count, *_) in FILES.items():
            small, large = seconds_to_read(name, count // 10), seconds_to_read(name, count)
            print(f"| `{name}` | {count:,} | {large:.2f} | {large / small:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
