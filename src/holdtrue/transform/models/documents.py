"""Finds the local file that a pointer into another document means. Nothing is downloaded."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

from holdtrue.core import XmlElement, read_xml
from holdtrue.transform.models.standard import ECORE, ecore_document, is_ecore

NAME_IT = "nothing is downloaded: name the file with --include"


def tops(root: XmlElement) -> list[XmlElement]:
    """The elements that a file holds side by side."""
    return root.children if root.tag.rpartition(":")[2] == "XMI" else [root]


def pointers(text: str) -> list[str]:
    """EMF writes an element's class before a pointer into another document."""
    words = text.split()
    return [
        word
        for word, after in zip(words, [*words[1:], ""], strict=False)
        if not ("#" in after and re.fullmatch(r"[\w.-]+:\w+", word))
    ]


class Documents:
    """Reads each file once. `included` are the further files that the user has named."""

    def __init__(self, included: Iterable[str] = ()) -> None:
        self.included = list(included)
        self.roots: dict[str, XmlElement] = {}

    def root(self, file: str) -> XmlElement:
        if file == ECORE:
            return ecore_document()
        if file not in self.roots:
            self.roots[file] = read_xml(file)
        return self.roots[file]

    def find(self, document: str, user: str, known: Iterable[str] = ()) -> str | None:
        """The file that `document` means in the file `user`: by path, else by namespace, else by its name."""
        if is_ecore(document):
            return ECORE
        candidates = [file for file in (user, *known, *self.included) if file != ECORE]
        path = os.path.normpath(Path(user).parent / unquote(document))
        if ":" not in document and os.path.isfile(path):
            return next((file for file in candidates if os.path.realpath(file) == os.path.realpath(path)), path)
        by_namespace = (file for file in candidates if document in _namespaces(tops(self.root(file))))
        name = unquote(document).rpartition("/")[2]
        by_name = (file for file in candidates if Path(file).name == name)
        beside = str(Path(user).parent / name)
        return next(by_namespace, None) or next(by_name, None) or (beside if os.path.isfile(beside) else None)


def _namespaces(packages: Iterable[XmlElement]) -> Iterator[str]:
    for package in packages:
        if package.tag.endswith(("EPackage", "eSubpackages")):
            yield package.attributes.get("nsURI") or package.attributes.get("name", "")
            yield from _namespaces(package.children)
