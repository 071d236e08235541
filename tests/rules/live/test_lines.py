"""Files that grow and rotate, and records that arrive in raw batches."""

import os
import shutil
from contextlib import closing
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdtrue.core.errors import DataError
from holdtrue.tables.feeds.cutting import Cutter
from holdtrue.tables.feeds.files import FileFeed
from holdtrue.tables.feeds.pipes import PipeFeed

CSV = '\ufefft,note\r\n1,"two\nlines"\r\n\r\nt,note\r\n2,5" pipe\r\n3,"open\n4,last'.encode()
_stamps = count(1_700_000_000)


def starts_with_t(text, _line):
    return text.startswith(b"t,")


@given(st.sets(st.integers(1, len(CSV) - 1)))
def test_records_do_not_depend_on_where_the_bytes_are_cut(cuts):
    cutter, ends = Cutter("x.csv", starts_with_t), sorted(cuts)
    messages = [m for a, b in zip([0, *ends], [*ends, len(CSV)], strict=True) for m in cutter.cut(CSV[a:b])]
    messages += cutter.cut(b"", is_last=True)
    assert [(m.line, m.payload) for m in messages] == [
        (2, b'1,"two\nlines"\r'),
        (6, b'2,5" pipe\r'),
        (7, b'3,"open'),
        (8, b"4,last"),
    ]
    assert {message.header for message in messages} == {b"t,note\r"}


def cut_whole(text, name="x.csv"):
    return [(m.header, m.payload) for m in Cutter(name, starts_with_t).cut(text, is_last=True)]


def test_two_stray_quotes_do_not_swallow_the_rows_between_them():
    rows = [b'1,"a', b"2,b", b'3,"c', b'4,"d,e"', b'5,"f\n""g""\nh"']
    assert [row for _, row in cut_whole(b"\n".join([b"t,note", *rows]))] == rows


def test_a_stray_quote_does_not_hold_rows_back_through_a_silence(monkeypatch):
    cutter = Cutter("x.csv", starts_with_t)
    assert cutter.cut(b't,note\n1,"a\n2,b\n') == []
    monkeypatch.setattr("holdtrue.tables.feeds.cutting._LONGEST_PAUSE_IN_A_RECORD", -1)
    assert [message.line for message in cutter.cut(b"")] == [2, 3]


def test_a_header_may_change_within_a_file_but_a_row_may_hold_its_words():
    assert cut_whole(b"t,on,off\n1,on,off\noff,on,t,more\na,b,2,c") == [
        (b"t,on,off", b"1,on,off"),
        (b"off,on,t,more", b"a,b,2,c"),
    ]


def test_what_stands_above_the_first_json_is_not_dropped():
    assert cut_whole(b'lf": 1}\n{}', "<stdin>") == [(None, b'lf": 1}'), (None, b"{}")]


def test_an_endless_line_is_given_up_and_the_next_is_read(monkeypatch):
    monkeypatch.setenv("HOLDTRUE_MAX_MESSAGE", "10")
    cutter = Cutter("x.jsonl", starts_with_t)
    found = [(m.line, m.payload) for part in [b"x" * 8] * 50 + [b"x\n{}\n"] for m in cutter.cut(part)]
    assert found == [(1, b"x" * 16), (2, b"{}")]


@pytest.mark.parametrize("head", [b"\x1f\x8b\x08", b"t,x\r1,2\r"], ids=["packed", "carriage returns"])
def test_a_file_without_lines_is_refused(head):
    with pytest.raises(DataError, match="JSON Lines or CSV"):
        Cutter("x.gz", starts_with_t).cut(head)


class Log:
    def __init__(self, folder):
        self.path, self.notes, self.written = folder / "log.jsonl", [], []

    def write(self, path=None):
        self.written.append(b'{"n": %d}' % len(self.written))
        with (path or self.path).open("ab") as file:
            file.write(self.written[-1] + b"\n")
        os.utime(path or self.path, (stamp := next(_stamps), stamp))

    def feed(self):
        return closing(FileFeed(str(self.path), starts_with_t, self.notes.append, follow=True))


def drain(feed):
    return [message.payload for _ in range(12) for message in feed.receive(0)]


def rename(log):
    log.path.rename(log.path.with_name("log.jsonl.1"))
    log.write(log.path.with_name("log.jsonl.1"))


def rename_twice(log):
    log.path.rename(log.path.with_name("log-2025-03-10.jsonl"))
    log.write()
    log.path.rename(log.path.with_name("log-2025-03-11.jsonl"))


def copy_and_truncate(log):
    shutil.copy2(log.path, log.path.with_name("log.jsonl.1"))
    os.truncate(log.path, 0)


@pytest.mark.parametrize("rotate", [rename, rename_twice, copy_and_truncate])
@pytest.mark.parametrize("restarts", [False, True], ids=["running", "restarted"])
def test_rotation_loses_nothing(tmp_path, rotate, restarts):
    log = Log(tmp_path)
    log.write()
    with log.feed() as first, log.feed() as second:
        read = drain(first)
        second.resume(first.position())
        log.write()
        rotate(log)
        for _ in range(5):
            log.write()
        assert (read + drain(second if restarts else first), log.notes) == (log.written, [])


@pytest.mark.parametrize("top", [b"", b"t,x\n"], ids=["no header", "a header"])
def test_a_table_that_was_rotated_before_its_first_row_goes_on(tmp_path, top):
    log = Log(tmp_path)
    log.path = tmp_path / "log.csv"
    log.path.write_bytes(b"t,x\n")
    with log.feed() as first, log.feed() as second:
        drain(first)
        second.resume(first.position())
        log.path.write_bytes(b"t,x\n1,a\n")
        log.path.rename(tmp_path / "log.csv.1")
        log.path.write_bytes(top + b"2,b\n")
        assert drain(second) == [b"1,a", b"2,b"]


@pytest.mark.parametrize("is_lost", [False, True], ids=["nothing was read", "the file is gone"])
def test_files_that_came_and_were_rotated_between_two_runs_are_read(tmp_path, is_lost):
    log = Log(tmp_path)
    log.write(tmp_path / "log.jsonl.9")
    if is_lost:
        log.write()
    with log.feed() as first, log.feed() as second:
        read = drain(first)
        second.resume(first.position())
        log.path.unlink(missing_ok=True)
        for path in (tmp_path / "log.jsonl.2", tmp_path / "log.jsonl.1", log.path):
            log.write(path)
        assert read + drain(second) == log.written[1:]
    assert len(second.take_losses()) == is_lost


def test_a_named_pipe_opens_at_once_and_when_followed_outlasts_its_writers(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with closing(PipeFeed(str(path), starts_with_t, follow=True, begun=False)) as feed:
        for _ in range(2):
            path.write_bytes(b"{}\n")
            assert (drain(feed), feed.ended) == ([b"{}"], False)
    with closing(PipeFeed(str(path), starts_with_t, follow=False, begun=False)) as feed:
        assert (drain(feed), feed.ended) == ([], False)
        path.write_bytes(b"{}\n")
        assert (drain(feed), feed.ended) == ([b"{}"], True)


def test_a_truncation_without_a_copy_is_told(tmp_path):
    log = Log(tmp_path)
    with log.feed() as feed:
        assert (drain(feed), feed.drained(), feed.ended) == ([], {0: True}, False)
        log.write()
        read = drain(feed)
        os.truncate(log.path, 0)
        log.write()
        assert read + drain(feed) == log.written
    assert "does not exist yet" in log.notes[0]
    assert "whatever came after its line 1 was not read" in feed.take_losses()[0].reason
