"""What SCXML's expressions change on the side: in a `<log>` or a `<param>`, or through a second name for an object."""

from __future__ import annotations

import re
from collections.abc import Sequence

from holdtrue.core import XmlElement
from holdtrue.reach.formats.syntax import changed_by_code, names_in_code

_OBJECT = re.compile(r"\s*(?:[\[{]|new\s|(?:dict|list|set)\()")
_BINDING = ("id", "location", "item")


def changed_on_the_side(elements: Sequence[XmlElement]) -> set[str]:
    """Find the variables that may change where no assignment names them. `elements` are all of the document."""
    objects, changed, touched, handed = set[str](), set[str](), set[str](), set[str]()
    bindings: list[set[str]] = []  # names that may then refer to one object
    has_functions = False
    for element in elements:
        tag, attributes = element.tag.rpartition(":")[2], element.attributes
        codes = [text for key, text in attributes.items() if key.endswith("expr") or key in ("array", "cond")]
        codes += [element.text] if tag == "script" else []
        for code in codes:
            own = changed_by_code(code, arguments=False)
            (touched if tag == "script" else changed).update(own)
            handed |= changed_by_code(code, arguments=True) - own
            has_functions |= bool(re.search(r"\b(?:function|def|lambda)\b|=>", code))
        target = next((attributes[key].strip() for key in _BINDING if key in attributes), "")
        if target and tag in ("data", "assign", "foreach"):
            name, value = _root(target), attributes.get("expr", attributes.get("array", element.text))
            objects |= {name} if _OBJECT.match(value) else set()
            touched |= {name} if name != target else set()
            bindings.append({name, *map(_root, names_in_code(value))} if name == target else set())
    for names in bindings:
        for name in names & (changed | touched):
            changed |= (names - {name}) & objects
    return changed | (handed & objects if has_functions else set())


def _root(location: str) -> str:
    return re.split(r"[^\w$]", location)[0]
