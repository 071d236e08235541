"""Tables that are not in Unicode. Their encoding is guessed once for each file, and the guess is never silent."""

from __future__ import annotations

from msgspec import Struct

from holdtrue.core import Location, encoding_of, phrases_beyond_ascii, unicode_form
from holdtrue.tables.bytes.lines import is_utf8
from holdtrue.tables.conventions import how_to_say

_NAME_IT = how_to_say("encoding", "NAME")
_CODE_PAGES = (*(f"cp{page}" for page in (*range(1250, 1259), 874, 932, 949, 950)), "gb18030", "euc_jp", "koi8-r")


class GuessedEncoding(Struct, frozen=True):
    file: str
    encoding: str
    sample: bytes

    @classmethod
    def of(cls, data: bytes | bytearray, file: str) -> GuessedEncoding:
        encoding = encoding_of(data, Location(file), f"name it with {_NAME_IT}")
        return cls(file, encoding, b"\n".join(phrases_beyond_ascii(data)))

    def warning(self) -> str:
        name = self.encoding.replace("cp12", "Windows-12")
        return f"{self.file} is read as {name}; for another encoding, give {_NAME_IT}"

    def misreading(self, text: str) -> str | None:
        """Say so if the file would hold a rule's text in another encoding. A word or two can mislead the guess."""
        for phrase in (phrase.decode().strip() for phrase in phrases_beyond_ascii(text.encode(errors="replace"))):
            pages = (self.encoding, *_CODE_PAGES)
            page = next((page for page in pages if phrase.encode(page, "namereplace") in self.sample), self.encoding)
            if page != self.encoding:
                return f"{text!r:.40} is there if the encoding is {page}, but {self.warning()}"
        return None


class Recoder(Struct):
    """A function that puts a file's blocks into UTF-8. Below a head of ASCII, the first other block shows how."""

    file: str
    is_utf8: bool = False
    guessed: GuessedEncoding | None = None

    def __call__(self, block: bytearray) -> bytearray:
        if not (self.is_utf8 or self.guessed or block.isascii()):
            self.is_utf8 = is_utf8(block) or bool(unicode_form(b"\n" * 4 + block))  # which cannot be UTF-16
            self.guessed = None if self.is_utf8 else GuessedEncoding.of(block, self.file)
        if self.is_utf8 or not self.guessed:
            return block
        return bytearray(block.decode(self.guessed.encoding, "surrogateescape").encode(errors="surrogateescape"))
