import pytest

from holdtrue import HoldtrueError
from holdtrue.core import parse_xml
from holdtrue.core.text import decoded, read_text

TEXT = "Tür → 门\n\n€ 5\nend"
WESTERN = "Tür “offen”\n€ 5 é"


@pytest.fixture
def read(folder):
    def read(content, name="a file"):
        (folder / name).write_bytes(content)
        return read_text(name)

    return read


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, line_end):
    text = (WESTERN if encoding == "cp1252" else TEXT) * 70
    assert read(text.replace("\n", line_end).encode(encoding)) == text


@pytest.mark.parametrize(("text", "encoding"), [("шлюз -> насос", "cp1251"), ("门已经打开 -> 关闭", "gbk")])
def test_other_encodings(read, text, encoding):
    assert read(text.encode(encoding)) == text


def test_xml_is_in_the_encoding_that_it_declares():
    assert parse_xml('<?xml version="1.0" encoding="ISO-8859-2"?><a>ł</a>'.encode("iso-8859-2"), "f").text == "ł"
    for encoding in ("GBK", "zlib", "UTF-16"):
        with pytest.raises(HoldtrueError, match="save it in UTF-8"):
            parse_xml(f'<?xml version="1.0" encoding="{encoding}"?><a>门</a>'.encode("gbk"), "f")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("é\n".encode() * 30 + b"\x81", "a file:31: error: this is not text in UTF-8"),
        (b"line\n" * 30 + b"\0", "a file:31: error: this is not text: it holds a null byte"),
        ("a".encode("utf-16") + b"b", "a file:1: error: this is not text in UTF-16"),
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
