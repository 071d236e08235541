"""Users' text inside the quotes of a diagram's label, where it must show as written and do nothing."""

from __future__ import annotations

from holdtrue.report._terminal import printable

_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
# A label is read as Markdown and HTML, so whatever means something there becomes an entity code.
_MERMAID_ESCAPES = {ord(letter): f"#{ord(letter)};" for letter in '"#&<>`*\\$%|'}


def dot_text(text: str) -> str:
    return printable(text).translate(_DOT_ESCAPES)


def mermaid_text(text: str) -> str:
    return printable(text).translate(_MERMAID_ESCAPES)
