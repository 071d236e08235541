"""INFUSE's files, written from the oracle's notation."""

import json
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from holdtrue.rules.infuse.constraints import ConstraintFiles
from holdtrue.rules.infuse.offline import check_file
from holdtrue.rules.options import Options
from tests.support import START


def formula_xml(formula):
    kind, *parts = formula
    if kind == "bfunc":
        # Last first, so that only `pos` tells the order.
        parameters = reversed([f'<param pos="{pos}" var="{name}"/>' for pos, name in enumerate(parts[1:], 9)])
        return f'<bfunc name="{parts[0]}">{"".join(parameters)}</bfunc>'
    if kind in ("forall", "exists"):
        return f'<{kind} var="{parts[0]}" in="{parts[1]}">{formula_xml(parts[2])}</{kind}>'
    return f"<{kind}>{''.join(map(formula_xml, parts))}</{kind}>"


def rules_xml(rules):
    """Rule k is on line k + 1."""
    lines = (f"<rule><id>{name}</id><formula>{formula_xml(body)}</formula></rule>\n" for name, body in rules.items())
    return f"<rules>\n{''.join(lines)}</rules>"


def patterns_xml(patterns):
    """Each is (name, kind, amount, the matcher's XML)."""
    lines = (
        f"<pattern><id>{name}</id><freshness><type>{kind}</type><value>{amount}</value></freshness>{matcher}</pattern>\n"
        for name, kind, amount, matcher in patterns
    )
    return f"<patterns>\n{''.join(lines)}</patterns>"


def function_matcher(name, *arguments):
    extra = f"<extraArgumentList>{''.join(f'<argument>{a}</argument>' for a in arguments)}</extraArgumentList>"
    return f"<matcher><type>function</type><functionName>{name}</functionName>{extra if arguments else ''}</matcher>"


def key_matcher(field, *values):
    listed = f"<optionalValueList>{''.join(f'<value>{value}</value>' for value in values)}</optionalValueList>"
    return f"<matcher><type>primaryKey</type><primaryKey>{field}</primaryKey>{listed}</matcher>"


def raw_lines(records):
    stamps = (f"{START + timedelta(milliseconds=time):%Y-%m-%d %H:%M:%S:%f}"[:-3] for time, _ in records)
    return [
        json.dumps({"timestamp": stamp, "fields": fields}) for stamp, (_, fields) in zip(stamps, records, strict=True)
    ]


def change_lines(changes):
    return [
        json.dumps({"changeType": sign, "patternId": pattern, "context": {"contextId": context, "fields": fields}})
        for sign, pattern, context, fields in changes
    ]


def write_files(folder, rules, patterns, functions, lines):
    texts = {"rules.xml": rules, "patterns.xml": patterns, "funcs.py": functions, "data.txt": "\n".join(lines)}
    for name, text in texts.items():
        Path(folder, name).write_text(text, "utf-8")


@contextmanager
def written(*contents):
    with TemporaryDirectory() as folder:
        write_files(folder, *contents)
        yield Path(folder)


def report_of(folder, *, changes=False, data="data.txt", functions="funcs.py", **options):
    files = ConstraintFiles(*(str(folder / name) for name in ("rules.xml", "patterns.xml", functions, functions)))
    return check_file(files, str(folder / data), Options.checked(**options), changes=changes)
