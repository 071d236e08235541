"""XML with the line of each element, which ElementTree forgets. No entity is expanded, and nothing is fetched."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NoReturn
from xml.parsers import expat

from holdtrue.core.errors import SourceError
from holdtrue.core.finding import Location
from holdtrue.core.hints import name_hint
from holdtrue.core.limits import MODEL_SIZE, NESTING
from holdtrue.core.text import read_bytes

_WRITE_OUT = "write the text out"
_IN_UTF8 = 'if its encoding is the cause, save it in UTF-8, and declare encoding="UTF-8" or none'
_OF_ENCODINGS = [
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_INVALID_TOKEN,
        expat.errors.XML_ERROR_INCORRECT_ENCODING,
        expat.errors.XML_ERROR_UNKNOWN_ENCODING,
    )
]


@dataclass(slots=True)
class XmlElement:
    tag: str
    attributes: dict[str, str]
    location: Location
    children: list[XmlElement] = field(default_factory=list)
    text: str = ""

    def attribute(self, name: str) -> str:
        if not (value := self.attributes.get(name, "").strip()):
            raise SourceError(f"<{self.tag}> needs the attribute {name!r}", self.location)
        return value

    def optional(self, tag: str) -> XmlElement | None:
        found = [child for child in self.children if child.tag == tag]
        if len(found) > 1:
            raise SourceError(f"<{self.tag}> has a second <{tag}>", found[1].location)
        return found[0] if found else None

    def child(self, tag: str) -> XmlElement:
        if (found := self.optional(tag)) is None:
            raise SourceError(f"<{self.tag}> needs a <{tag}>", self.location)
        return found

    def word(self) -> str:
        """The element's text, without the space around it."""
        if not self.text.strip():
            raise SourceError(f"<{self.tag}> is empty", self.location)
        return self.text.strip()

    def holding_only(self, tags: Iterable[str]) -> list[XmlElement]:
        """The element's children. A misspelt one is an error, and is not passed over."""
        tags = list(tags)
        for child in self.children:
            if child.tag not in tags:
                hint = name_hint(child.tag, tags, "elements allowed here")
                raise SourceError(f"<{self.tag}> cannot hold <{child.tag}>", child.location, hint)
        return self.children


def read_xml(file: str) -> XmlElement:
    """The root element. Raises SourceError."""
    return parse_xml(read_bytes(file), file)


def parse_xml(content: str | bytes, file: str) -> XmlElement:
    """Bytes are in the encoding that they declare."""
    if not content.strip():
        raise SourceError("the file is empty", Location(file))
    parser = expat.ParserCreate()
    parser.buffer_text = True
    open_elements = [XmlElement("", {}, Location(file))]
    open_texts: list[list[str]] = [[]]
    deepest, largest, counter = NESTING.value, MODEL_SIZE.value, count(1)

    def here() -> Location:
        return Location(file, parser.CurrentLineNumber, parser.CurrentColumnNumber + 1)

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) > deepest:
            raise NESTING.passed_by("the file", here())
        if next(counter) > largest:
            raise MODEL_SIZE.passed_by("the file", here())
        open_elements[-1].children.append(element := XmlElement(tag, attributes, here()))
        open_elements.append(element)
        open_texts.append([])

    def end(_tag: str) -> None:
        open_elements.pop().text = "".join(open_texts.pop())

    def refuse_default(_tag: str, name: str, _type: str, default: str | None, _required: int) -> None:
        if default is not None:  # like an entity, it would be copied to each use
            raise SourceError(f"a DTD's defaults, such as for {name!r}, are never filled in", here(), _WRITE_OUT)

    def refuse_entity(name: str, *_: object) -> NoReturn:
        raise SourceError(f"XML entities, such as {name!r}, are never expanded", here(), _WRITE_OUT)

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = lambda more: open_texts[-1].append(more)
    parser.AttlistDeclHandler = refuse_default
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except expat.ExpatError as error:
        place = Location(file, error.lineno, error.offset + 1)
        unclosed = open_elements[-1]
        hint = f"<{unclosed.tag}> of line {unclosed.location.line} is still open" if unclosed.tag else None
        hint = _IN_UTF8 if error.code in _OF_ENCODINGS and not content.isascii() else hint
        raise SourceError(f"malformed XML: {expat.ErrorString(error.code)}", place, hint) from None
    except (LookupError, ValueError) as error:
        raise SourceError(f"cannot read the encoding that it declares: {error}", Location(file, 1), _IN_UTF8) from None
    return open_elements[0].children[0]
