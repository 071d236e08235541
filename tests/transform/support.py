"""Writes small transformations for the tests."""

import re
from pathlib import Path

from holdtrue.transform import Transformation

CASES = Path(__file__).parent.parent / "cases" / "transform"
_STANDARD = {"String": "EString", "Int": "EInt", "Bool": "EBoolean", "Real": "EDouble", "Integer": "EIntegerObject"}
_STANDARD |= {"Long": "ELong", "Float": "EFloat"}
_FEATURE = re.compile(r"(\w+): (\w+)([*!+]?)( owns)?(?: ~(\w+))?")


def ecore(name, text):
    """A line is `[abstract] Class [< Super] = feature: Type[*|!|+] [owns] [~opposite], ...` or `enum Name = a, b`."""
    lines = [[part.strip() for part in line.partition("=")[::2]] for line in text.strip().splitlines()]
    enums = {head.split()[1] for head, _ in lines if head.startswith("enum")}
    parts = []
    for head, body in lines:
        modifier, cls, parent = re.fullmatch(r"(abstract |enum )?(\w+)(?: < (\w+))?", head).groups()
        if cls in enums:
            literals = "".join(f'<eLiterals name="{word}"/>' for word in body.split(", "))
            parts.append(f'<eClassifiers xsi:type="ecore:EEnum" name="{cls}">{literals}</eClassifiers>')
            continue
        inherits = f' eSuperTypes="#//{parent}"' if parent else ""
        parts.append(f'<eClassifiers xsi:type="ecore:EClass" name="{cls}" abstract="{bool(modifier)}"{inherits}>')
        parts += [_feature(*found, enums) for found in _FEATURE.findall(body)]
        parts.append("</eClassifiers>")
    namespaces = (
        'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xmlns:ecore="http://www.eclipse.org/emf/2002/Ecore"'
    )
    return "\n".join([f'<ecore:EPackage {namespaces} name="{name}">', *parts, "</ecore:EPackage>"])


def _feature(name, type_, mark, owns, opposite, enums):
    kind = "EAttribute" if type_ in _STANDARD or type_ in enums else "EReference"
    pointer = f"http://www.eclipse.org/emf/2002/Ecore#//{_STANDARD[type_]}" if type_ in _STANDARD else f"#//{type_}"
    bounds = f'lowerBound="{int(mark in ("!", "+"))}" upperBound="{-1 if mark in ("*", "+") else 1}"'
    more = (' containment="true"' if owns else "") + (f' eOpposite="#//{type_}/{opposite}"' if opposite else "")
    return f'<eStructuralFeatures xsi:type="ecore:{kind}" name="{name}" eType="{pointer}" {bounds}{more}/>'


SOURCE = """
    enum Colour = red, green
    Box = name: String, things: Thing* owns ~box, best: Thing, likes: Thing*, twin: Box ~twin, tags: String*
    abstract Thing = name: String, n: Int, on: Bool, box: Box ~things, next: Thing, colour: Colour
    Ball < Thing = size: Integer
    Cube < Thing = weight: Real
"""
TARGET = """
    enum Colour = red, green
    Bin = name: String, items: Item* owns ~bin, spare: Item owns, top: Item ~topOf, seen: Item* ~seenBy, tags: String*
    abstract Named = name: String, n: Int, on: Bool, colour: Colour
    Item < Named = mate: Item ~mate, bin: Bin ~items, topOf: Bin ~top, seenBy: Bin* ~seen, next: Item
    Toy < Item = weight: Real
"""


def write(folder, rules, contracts="", *, source=SOURCE, target=TARGET):
    """The module's own header takes line 1."""
    files = {
        "transform.atl": f"module M; create OUT : B from IN : A;\n{rules}",
        "source.ecore": ecore("A", source),
        "target.ecore": ecore("B", target),
        "contracts.ocl": contracts,
    }
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    return folder


def load(folder):
    files = {"source": "source.ecore", "target": "target.ecore", "contracts": "contracts.ocl"}
    return Transformation(folder / "transform.atl", **{role: folder / name for role, name in files.items()})


def arguments(folder):
    options = ["--source", folder / "source.ecore", "--target", folder / "target.ecore"]
    return [folder / "transform.atl", *options, "--contracts", folder / "contracts.ocl"]


def verdicts(result):
    kinds = ("verified", "refuted", "unknown")
    return {finding.subjects[0]: finding.kind for finding in result.findings if finding.kind in kinds}


def xmi(folder, elements):
    (folder / "model.xmi").write_text(f'<xmi:XMI xmlns:xmi="http://www.omg.org/XMI">\n{elements}\n</xmi:XMI>', "utf-8")
    return folder / "model.xmi"
