import re
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.rules.infuse.files import function_matcher, patterns_xml, raw_lines, rules_xml, write_files
from tests.support import command

APPROACHES = [*(f"{a}+{b}" for a in ("ECC", "PCC", "ConC") for b in ("IMD", "GEAS_ori")), "INFUSE"]
RULES = rules_xml({"slow": ("forall", "v1", "pat_a", ("bfunc", "slow", "v1"))})
PATTERNS = patterns_xml([("pat_a", "time", 1000, function_matcher("in_lane", "1"))])
FUNCTIONS = """\
def slow(car):
    return int(car.speed) < 50

def in_lane(car, lane):
    return car.lane == lane
"""
DISPATCHERS = """\
def bfunc(name, bindings):
    if name == "slow":
        return int(bindings["v1"]["speed"]) < 50
    raise ValueError(name)

def mfunc(name, fields, args):
    return int(fields["lane"]) == int(args[0])
"""
ONE_RETURN = """\
def bfunc(name, bindings):
    match name:
        case "fast":
            result = True
        case _:
            raise ValueError(name)
    return result

mfunc = lambda name, fields, args: True
"""
CARS = [("1", "70"), ("1", "30"), ("2", "70"), ("1", "80")]
LINKS = "slow(VIOLATED,{(v1,1)})\nslow(VIOLATED,{(v1,4)})\n"
FILES = ("-rules", "rules.xml", "-patterns", "patterns.xml", "-bfuncs", "funcs.py", "-mfuncs", "funcs.py")
COMMON = ("infuse", "-approach", "INFUSE", "-datatype", "rawData", *FILES)
OFFLINE = (*COMMON, "-mode", "offline", "-data", "data.txt")


def lines_of(cars):
    return raw_lines([(100 * index, {"lane": lane, "speed": speed}) for index, (lane, speed) in enumerate(cars)])


def links():
    return Path("inconsistencies.txt").read_text()


@pytest.fixture(autouse=True)
def files(folder):
    write_files(folder, RULES, PATTERNS, FUNCTIONS, lines_of(CARS))


@pytest.mark.parametrize("flags", [(), ("-mg",)])
@pytest.mark.parametrize("approach", APPROACHES)
def test_every_approach(holdtrue, approach, flags):
    said = "2 links in 4 records; written to inconsistencies.txt\n"
    assert (holdtrue(*OFFLINE, "-approach", approach, *flags), links()) == ((0, "", said), LINKS)


def test_links_can_go_to_standard_output(holdtrue):
    assert holdtrue(*OFFLINE, "-mode", "OFFLINE", "-incs", "-") == (0, LINKS, "2 links in 4 records\n")


def test_the_papers_constraints_have_a_target_and_a_field(holdtrue):
    Path("rules.xml").write_text(RULES.replace("</id>", "</id><target>vio</target>").replace("pos=", 'field="x" pos='))
    assert (holdtrue(*OFFLINE)[0], links()) == (0, LINKS)


@pytest.mark.parametrize(
    ("file", "old", "new", "says"),
    [
        ("rules.xml", "</forall>", "", "rules.xml:2: error: malformed XML: mismatched tag"),
        ("rules.xml", "pat_a", "pat_b", "rules.xml:2: error: there is no pattern 'pat_b'"),
        ("rules.xml", '"9" var="v1"', '"9" var="v2"', "rules.xml:2: error: no quantifier above binds"),
        ("rules.xml", "bfunc", "bfunk", "rules.xml:2: error: <forall> cannot hold <bfunk>"),
        ("rules.xml", "<rules>", '<!DOCTYPE r [<!ENTITY e "x">]><rules>&e;', "error: XML entities, such as 'e'"),
        ("rules.xml", "<rules>", '<!DOCTYPE r [<!ENTITY e SYSTEM "funcs.py">]><rules>&e;', "are never expanded"),
        ("patterns.xml", "1000", "soon", "patterns.xml:2: error: a freshness must be a whole number"),
        ("funcs.py", "def slow", "def slov", "rules.xml:2: error: funcs.py has no function 'slow'"),
        ("funcs.py", "def in_lane", "def lane", "patterns.xml:2: error: funcs.py has no function 'in_lane'"),
        ("funcs.py", FUNCTIONS, DISPATCHERS.replace("slow", "fast"), "bfunc in funcs.py has no case for 'slow'"),
        ("funcs.py", FUNCTIONS, ONE_RETURN, "bfunc in funcs.py has no case for 'slow'"),
        ("funcs.py", FUNCTIONS, "class Bfunction: ...", "outside any class"),
        ("funcs.py", "int(car.speed)", "car.speed", "every field is a string"),
    ],
)
def test_bad_constraints_are_named_before_any_data_is_read(holdtrue, file, old, new, says):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    Path("data.txt").write_text("not JSON")
    Path("inconsistencies.txt").write_text("from an earlier run")
    status, _, errors = holdtrue(*OFFLINE)
    assert (status, links()) == (1, "from an earlier run")
    assert says in re.sub(r"(xml:\d+):\d+", r"\1", errors)


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((*OFFLINE, "-bfuncs", "Bfunction.class"), "def bfunc(name, bindings):"),
        ((*OFFLINE, "-approach", "GEAS"), "'GEAS' is not one of"),
        ((*OFFLINE, "-mode", "online"), "-mode online takes no -data"),
        ((*COMMON, "-mode", "offline"), "-mode offline needs -data FILE"),
        ((*OFFLINE, "-incs", "data.txt"), "would be lost"),
        ((*OFFLINE, "-datatype", "change"), "write -datatype rawData"),
    ],
)
def test_bad_usage_has_infuses_status(holdtrue, arguments, says):
    status, _, errors = holdtrue(*arguments)
    assert status == 1
    assert says in errors


@pytest.mark.parametrize("approach", ["INFUSE", "PCC+IMD"])
@pytest.mark.parametrize("bad", ['{"time', '{"timestamp": "noon", "fields": {}}', '{"timestamp": 1e9}', "[]"])
def test_a_bad_line_keeps_the_links_so_far(holdtrue, approach, bad):
    *before, last = lines_of(CARS)
    Path("data.txt").write_text("\n".join([*before, bad, last]))
    status, _, errors = holdtrue(*OFFLINE, "-approach", approach)
    assert (status, links()) == (1, "slow(VIOLATED,{(v1,1)})\n")
    assert errors.startswith("data.txt:4: error: ")


@pytest.mark.parametrize("approach", ["INFUSE", "PCC+IMD"])
@pytest.mark.parametrize("bad", [("1", "fast"), ("left", "10")], ids=["bfunc", "mfunc"])
def test_a_record_on_which_a_function_raises_keeps_the_links_so_far(holdtrue, folder, approach, bad):
    write_files(folder, RULES, PATTERNS, DISPATCHERS, lines_of([("1", "70")] * 100 + [bad] + CARS * 30))
    status, _, errors = holdtrue(*OFFLINE, "-approach", approach)
    assert (status, links().splitlines()) == (1, sorted(f"slow(VIOLATED,{{(v1,{n})}})" for n in range(1, 101)))
    assert "rule 'slow' was not checked from data.txt:101 on" in errors
    assert "raised ValueError" in errors


@pytest.mark.parametrize("approach", ["INFUSE", "PCC+IMD"])
@pytest.mark.parametrize("cars", [[("1", "fast")], [("left", "10")]], ids=["bfunc", "matcher"])
def test_an_exception_in_a_compiled_function_is_no_pass(holdtrue, folder, approach, cars):
    write_files(folder, RULES, PATTERNS, FUNCTIONS.replace("car.lane == lane", "int(car.lane) == 1"), lines_of(cars))
    status, _, errors = holdtrue(*OFFLINE, "-approach", approach)
    assert status == 1
    assert "rule 'slow' may have wrong links" in errors


def test_a_pattern_that_nothing_enters_and_a_misspelt_field_get_warnings(holdtrue):
    Path("funcs.py").write_text(FUNCTIONS.replace("return car.lane", "assert lane\n    return car.lame"))
    status, _, errors = holdtrue(*OFFLINE)
    assert status == 0
    assert "funcs.py:6:12: the records seen have no field 'lame'; did you mean 'lane'?" in errors
    assert "no context ever entered 'pat_a'" in errors


@contextmanager
def listener(*arguments):
    """The process, and a function that sends it a datagram."""
    online = command(*COMMON, "-mode", "online", "-port", "0", *arguments)
    with subprocess.Popen(online, stderr=subprocess.PIPE, text=True) as process:
        try:
            announced, port = process.stderr.readline().rsplit(" ", 1)
            assert announced == "listening on 127.0.0.1, UDP port"
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
                yield process, lambda datagram: sender.sendto(datagram, ("127.0.0.1", int(port)))
        finally:
            process.kill()


@pytest.mark.parametrize("approach", ["INFUSE", "ECC+IMD"])
def test_the_listener_counts_malformed_datagrams_and_goes_on(approach):
    first, *rest = (f"  {line}\r\n".encode() for line in lines_of(CARS))
    with listener("-idle", "0", "-approach", approach) as (process, send):
        for datagram in (first, b"{", b"", b"\xff\xfe", first + first, b'{"fields": {}}', *rest):
            send(datagram)
        process.send_signal(signal.SIGTERM)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, links()) == (0, LINKS)
    assert "left out 5 malformed datagrams" in errors


def test_silence_ends_the_listener():
    with listener("-idle", "0.05") as (process, _):
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, links()) == (0, "")
    assert "nothing was checked" in errors


def test_a_port_in_use_is_named(holdtrue):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as holder:
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        status, _, errors = holdtrue(*COMMON, "-mode", "online", "-port", port)
    assert status == 1
    assert f"cannot listen on 127.0.0.1, UDP port {port}" in errors
