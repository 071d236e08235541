"""Users' text inside what we write, where it must show as it was written and do nothing. One function for each target.

Python needs none: `repr` escapes all that `printable` does.
"""

from __future__ import annotations

import re
import string
import unicodedata

_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"  # several scripts spell with them
# Controls outside ASCII, which JSON and XML may hold raw: a terminal acts on them, or shows the line in another order.
_WIDE_CONTROLS = re.compile("[\x80-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")
# A label is read as Markdown and HTML, and `fa:fa-` names an icon.
_ACTIVE_IN_MERMAID = re.compile(r"""["#&<>`*\\$%|]|(?<![^\W_])_|_(?![^\W_])|:(?=fa-)""")
# Also after a semicolon, where a spreadsheet in many locales starts a new cell.
_FORMULA_START = re.compile(r'(?:^|(?<=;))(?=[\s"]*[-+=@\uff0b\uff0d\uff1d\uff20])')
# A path made of a URL has one slash. After a port, an @ belongs to the path.
_LOGIN = re.compile(r"(\w\w://?[^\s/:]*):(?!\d{1,5}[/:])\S*@")
_IN_QUERY = re.compile(r"(?i)([?&][\w-]*(?:password|signature|token|sig)=)[^&\s]+")
# Without the characters that could end a string or a comment, or start a trigraph.
_HARMLESS_IN_C = frozenset(f"{string.ascii_letters}{string.digits} !#$%&'()+,-./:;<=>@[]^_{{|}}~".encode())


def printable(text: str) -> str:
    """For a terminal, and for a comment that runs to the end of its line."""
    return text if text.isprintable() else "".join(c if _is_inert(c) else ascii(c)[1:-1] for c in text)


def without_passwords(text: str) -> str:
    """For text that may quote a URL, of any scheme."""
    text = _IN_QUERY.sub(r"\1...", text) if "://" in text else text
    return _LOGIN.sub(r"\1:...@", text) if "@" in text else text


def _is_inert(character: str) -> bool:
    return character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs"


def encodable(text: str) -> str:
    """For UTF-8, which has no lone surrogates."""
    return text.encode(errors="backslashreplace").decode()


def width_of(text: str) -> int:
    """The columns that printable text takes in a terminal."""
    if text.isascii():
        return len(text)
    spacing = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in spacing)


def dot_text(text: str) -> str:
    """Between double quotes."""
    return re.sub(r"&(?=#?\w+;)", "&amp;", _backslashed(text))


def html_text(text: str) -> str:
    import html  # its table of entities would slow every start

    return html.escape(printable(text))


def mermaid_text(text: str) -> str:
    """Between double quotes."""
    return _ACTIVE_IN_MERMAID.sub(lambda found: f"#{ord(found[0])};", printable(text))


def c_string(text: str) -> str:
    """It may also stand in a comment."""
    encoded = text.encode(errors="surrogatepass")
    return '"' + "".join(chr(byte) if byte in _HARMLESS_IN_C else f"\\{byte:03o}" for byte in encoded) + '"'


def spot_string(text: str) -> str:
    return f'"{_backslashed(text)}"'


def spot_comment(text: str) -> str:
    return f"/* {printable(text).replace('*/', '* /')} */"


def csv_text(text: str) -> str:
    return spreadsheet_text(printable(text))


def spreadsheet_text(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes first."""
    return text if text[:1].isalnum() and ";" not in text else _FORMULA_START.sub("'", text)


def csv_cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text or "\n" in text or "\r" in text else text


def sarif_text(text: str) -> str:
    """In a message, braces mark a placeholder, and `[text](target)` is a link."""
    doubled = printable(text).replace("{", "{{").replace("}", "}}")
    return re.sub(r"[\\\[\]]", r"\\\g<0>", doubled) if "](" in doubled else doubled


def inert_json(document: bytes) -> bytes:
    """The same value, from an encoder that escapes only what JSON requires."""
    if document.isascii():
        return document
    return _WIDE_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", document.decode()).encode()


def inert_xml(document: str) -> str:
    """The same, for XML. A parser would read a bare carriage return as a line feed."""
    return _WIDE_CONTROLS.sub(lambda found: f"&#{ord(found[0])};", document).replace("\r", "&#13;")


def _backslashed(text: str) -> str:
    return printable(text).replace("\\", "\\\\").replace('"', '\\"')
