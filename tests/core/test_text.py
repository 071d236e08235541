import pytest

from holdtrue import HoldtrueError
from holdtrue.core import text
from holdtrue.core.text import decoded, read_text

TEXT = "Tür → 门\n\n€ 5\nend"
WESTERN = "Tür “offen”\n€ 5 é"


@pytest.fixture(params=[64, 1 << 20], ids=["pieces", "whole"])
def read(request, folder, monkeypatch):
    monkeypatch.setattr(text, "_PIECE_SIZE", request.param)

    def read(content, name="a file"):
        (folder / name).write_bytes(content)
        return read_text(name)

    return read


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, line_end):
    text = (WESTERN if encoding == "cp1252" else TEXT) * 70
    assert read(text.replace("\n", line_end).encode(encoding)) == text


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.xml", '<?xml version="1.0" encoding="GBK"?>\n门', "gbk"),
        ("a.xml", "<?xml version='1.0' encoding='UTF-16'?>\n门", "utf-8"),
        ("a.xml", '<?xml version="1.0" encoding="ASCII"?>\n门', "utf-8"),
        ("a.xml", '<?xml version="1.0" encoding="ISO-8859-1"?>\n门', "utf-8-sig"),
        ("a.py", "#!python\n# -*- coding: cp1251 -*-\nшлюз", "cp1251"),
        ("a.dot", "# encoding: one-hot\n门", "utf-8"),
    ],
)
def test_declared_encodings(read, name, text, encoding):
    assert read(text.encode(encoding), name) == text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"line\n" * 30 + b"\x81", "a file:31: error: this is not text in UTF-8 or Windows-1252"),
        (b"line\n" * 30 + b"\0", "a file:31: error: this is not text: it holds a null byte"),
        ("a".encode("utf-16") + b"b", "a file:1: error: this is not text in UTF-16"),
        (b'<?xml encoding="zlib"?>', "a file: error: the file declares the unknown encoding 'zlib'"),
        (b"short\n" * 30 + b"x" * 101 + b"\n", "a file:31: error: the line has more than 100 "),
    ],
)
def test_what_is_not_text_is_refused(read, monkeypatch, content, message):
    monkeypatch.setenv("HOLDTRUE_MAX_LINE", "100")
    with pytest.raises(HoldtrueError) as refusal:
        read(content)
    assert str(refusal.value).startswith(message)


def test_blocks_end_with_lines():
    assert list(decoded(iter([b"ab", b"c\r", b"\nd\xc3", b"\xa9"]), "f")) == ["abc\n", "dé"]
