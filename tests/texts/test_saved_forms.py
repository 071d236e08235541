"""However a text file was saved, and in any locale, each command says the same."""

import os
import re
import shutil
from pathlib import Path

import pytest

from tests.support import ROOT, run_process
from tests.texts.readers import CONTRACTS, INFUSE, LIBRARY, SAMPLES

ORDERS = ROOT / "examples" / "orders"
RUN = "transform run Library2Site.atl library.xmi --source Library.ecore --target Site.ecore --contracts contracts.ocl"
OFFLINE = "infuse -mode offline -approach INFUSE -datatype rawData -incs - -data data.txt -bfuncs funcs.py"
LINKS = f"{OFFLINE} -rules rules.xml -patterns patterns.xml"
CHECK = "check rules.py orders=orders.csv payments=payments.csv"
# The file, the command, and a word of the file that gets a letter outside ASCII.
COMMANDS = {
    "door.dot": ("reach compile door.dot", "jammed"),
    "door.mmd": ("reach compile door.mmd", "spill"),
    "door.aut": ("reach compile door.aut --bad 2", "go"),
    "door.scxml": ("reach compile door.scxml", "off"),
    "door.py": ("reach compile door.py:door --bad Tür", "go"),
    "Library2Site.atl": (RUN, "Library2Site"),
    "contracts.ocl": (RUN, "NoEmptyPage"),
    "Library.ecore": (RUN, "nsPrefix"),
    "library.xmi": (RUN, "Logic"),
    "rules.py": (CHECK, "minutes"),
    "rules.xml": (LINKS, "rule_01"),
    "patterns.xml": (LINKS, "C"),
    "data.txt": (LINKS, "c3"),
    "funcs.py": (LINKS, "def"),
    "version_1.contracts": ("contracts export version_1.contracts --to deal", "credit"),
    "claims.json": ("contracts score version_1.contracts claims.json", "coin"),
    "version_1.trace": ("contracts infer version_1.trace", "credit"),
    "stack.dtrace": ("contracts infer --dtrace stack.dtrace", "x"),
}
FORMS = [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]


@pytest.fixture
def files(folder):
    for source in (SAMPLES, LIBRARY, CONTRACTS, INFUSE, ORDERS):
        shutil.copytree(source, folder, dirs_exist_ok=True)
    shutil.copy(INFUSE.parent / "funcs.py", folder)


def declaring(encoding, text, name):
    """XML and Python name their encoding in their first line."""
    encoding = encoding.removesuffix("-sig")
    if name.endswith(".py"):
        return f"# coding: {encoding}\n{text}"
    is_xml = text.startswith("<")
    return f'<?xml version="1.0" encoding="{encoding}"?>' + re.sub(r"^<\?xml.*?\?>", "", text) if is_xml else text


@pytest.mark.parametrize("name", COMMANDS)
def test_a_file_as_editors_save_it(name, files, holdtrue):
    command, word = COMMANDS[name]
    original = Path(name).read_text("utf-8")
    text = f"# é\n{original}" if word == "def" else re.sub(rf"\b{word}\b", f"{word}é", original)
    assert text != original
    Path(name).write_text(declaring("utf-8", text, name), "utf-8")
    expected = holdtrue(*command.split())
    assert expected[1], expected[2]
    renamed = f"my ä{name}"
    for encoding, line_end in FORMS:
        if name.endswith(".py") and encoding == "utf-16":  # Python itself takes none
            continue
        Path(renamed).write_text(
            declaring(encoding, text, name), encoding, newline="\r\n" if name.endswith(".py") else line_end
        )
        status, *outputs = holdtrue(*(argument.replace(name, renamed) for argument in command.split()))
        if (name, encoding) == ("data.txt", "cp1252"):
            warning, outputs[1] = outputs[1].split("\n", 1)
            assert "is read as Windows-1252" in warning
        assert (status, *(output.replace(renamed, name) for output in outputs)) == expected, encoding


@pytest.mark.parametrize("name", ["door.dot", "door.mmd", "door.aut", "door.scxml"])
def test_a_model_from_a_pipe(name, files, holdtrue):
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb") as stream:
        stream.write(Path(name).read_bytes())
        stream.close()
        piped = holdtrue("reach", "draw", f"/dev/fd/{reading}")
    assert piped == holdtrue("reach", "draw", name)
    assert piped[0] == 0


@pytest.mark.parametrize(
    "text", ["digraph { __start0 -> a; a -> Tür; Tu\u0308r [bad=true] }", "stateDiagram\n[*] --> Tür\nTu\u0308r:::bad"]
)
def test_a_state_is_one_however_its_accents_are_typed(text, folder, holdtrue):
    Path("model").write_text(text, "utf-8")
    assert holdtrue("reach", "check", "model", "--bad", "Tu\u0308r")[0] == 1


@pytest.mark.parametrize("space", ["\xa0", "\u3000", "\u200b", "\ufeff"], ids=ascii)
@pytest.mark.parametrize(
    "text", ["digraph {\n__start0 -> a\n~a~->~b~\nb [bad=true] }", "stateDiagram\n[*] --> a\n~a~-->~b~\nb:::bad"]
)
def test_a_pasted_space_is_no_part_of_a_name(text, space, folder, holdtrue):
    Path("model").write_text(text.replace("~", space), "utf-8")
    status, output, _ = holdtrue("reach", "check", "model")
    assert status == 1
    assert "2 states, 1 edge" in output


def test_a_damaged_source_in_a_trace_gets_a_warning(files, holdtrue):
    trace = Path("version_1.trace")
    trace.write_text(trace.read_text("utf-8").replace("def pay", "def\xa0pay"), "utf-8")
    assert "warning: the recorded source of Turnstile.pay cannot be read" in holdtrue("contracts", "infer", trace)[2]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        CHECK.replace("rules.py", "règles.py"),
        CHECK.replace("check", "explain"),
        "reach check door.dot --from Tür",
        "reach check door.mmd --from Tür --format json",
        "reach draw door.dot",
        "contracts infer version_1.trace",
        RUN,
        LINKS,
    ],
)
def test_any_locale_and_time_zone(command, files, holdtrue):
    shutil.copy("rules.py", "règles.py")
    locale = {"LANG": "C", "LC_ALL": "C", "TZ": "Pacific/Chatham"}
    done = run_process(*command.split(), env=os.environ | locale)
    assert (done.returncode, done.stdout.decode(), done.stderr.decode()) == holdtrue(*command.split())
