"""A parser gives back what was written, and answers a damaged file with an error of ours."""

import re
from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch
from xml.sax.saxutils import quoteattr

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue import HoldtrueError
from holdtrue.contracts.language.saved import parse_saved, saved_lines
from holdtrue.core.quoting import dot_text, mermaid_text
from holdtrue.expr.durations import parse_duration
from holdtrue.expr.printing import show_duration
from holdtrue.reach.formats import dot_tokens
from holdtrue.reach.formats.aut import read_aut
from holdtrue.reach.formats.dot import read_dot
from holdtrue.reach.formats.mermaid import read_mermaid
from holdtrue.reach.formats.scxml import read_scxml
from holdtrue.reach.model.model import Source
from holdtrue.transform.language.parser import parse
from holdtrue.transform.language.printing import printed
from holdtrue.transform.models.documents import Documents
from holdtrue.transform.models.ecore import read_metamodel
from holdtrue.transform.models.records import records_of
from holdtrue.transform.models.xmi_reader import read_models
from holdtrue.transform.models.xmi_writer import xmi_text
from tests.reach.outline import edges_of
from tests.texts.readers import READERS
from tests.transform import generating
from tests.transform.support import SOURCE, ecore

FEWER = settings(max_examples=settings().max_examples // 5)
RANDOM = st.randoms(use_true_random=True)
ODD_WORDS = [*"\"'\\(){}[]<>&;:,.#%-=\n\t²é门\x1b\ufeff", "", "-1", "1e999", "9" * 5000, "null", "[]", "<!--", "/*"]


def damaged(text, random):
    words = re.findall(r"\w+|\s+|.", text)
    for _ in range(random.randint(1, 3)):
        start, other = random.randrange(len(words)), random.randrange(len(words))
        stop = start + random.choice([0, 1, 1, 1, 5, 30])
        copied = words[other : other + random.choice([1, 1, 8])]
        words[start:stop] = random.choice([copied, copied, [random.choice(ODD_WORDS)]])
    return "".join(words)


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(name, folder):
    sample, read = READERS[name]
    file, text = folder / sample.name, sample.read_text("utf-8")
    file.write_text(text, "utf-8")
    read(file)

    @FEWER
    @given(RANDOM)
    def check(random):
        file.write_text(damaged(text, random), "utf-8")
        with suppress(HoldtrueError):
            read(file)

    check()


@pytest.mark.parametrize(
    ("name", "word", "damage"),
    [
        ("dot", "über", f"&#{'9' * 5000};"),
        ("mermaid", "level", f"#{'9' * 5000};"),
        ("ocl", "self", "0" * 5000),
        ("contracts", "30", f"0x{'f' * 5000}"),
        ("claims", "coin", f"0x{'f' * 5000}"),
        ("trace", "Gate.LOCKED", "1e999.LOCKED"),
        ("trace", '"credit":0', f'"credit":{"9" * 400}'),
    ],
    ids=lambda text: text[:9],
)
def test_damage_that_is_rarely_drawn(name, word, damage, folder):
    sample, read = READERS[name]
    text = sample.read_text("utf-8")
    assert word in text
    (folder / sample.name).write_text(text.replace(word, damage, 1), "utf-8")
    with suppress(HoldtrueError):
        read(folder / sample.name)


LETTERS = st.characters(categories=["L", "N", "P", "S"]) | st.sampled_from('"\\&#;<>-_%: amp')
WRITERS = {
    read_dot: ("digraph {{\n{}}}", lambda tail, head, label: f'{tail} -> {head} [label="{dot_text(label)}"];\n'),
    read_aut: ("des (0, {1}, 4)\n{0}", lambda tail, head, label: f'({tail}, "{_backslashed(label)}", {head})\n'),
    read_mermaid: ("stateDiagram\n{}", lambda tail, head, label: f"{tail} --> {head} : {mermaid_text(label)}\n"),
}


def _backslashed(label):
    return label.replace('"', '\\"')


@pytest.mark.parametrize("read", WRITERS)
@FEWER
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.text(LETTERS).map("<{}x".format)), min_size=1))
def test_a_machine_comes_back(read, edges):
    frame, line = WRITERS[read]
    model = read(Source("m", frame.format("".join(line(*edge) for edge in edges), len(edges))))
    assert sorted(edges_of(model)) == sorted(" ".join(map(str, edge)) for edge in edges)


@FEWER
@given(st.text(LETTERS).map(lambda name: f"s{name.replace(' ', '')}"))
def test_a_state_of_scxml_comes_back(name):
    text = f"<scxml><state id={quoteattr(name)}><transition target={quoteattr(name)}/></state></scxml>"
    assert edges_of(read_scxml(text.encode(), "m")) == [f"{name} {name}"]


DOT_STATEMENTS = [
    *("a", "b -> c", '"a" -> "" [label=""]', "c -> 1 [label=x, color=red]", 'a -> b [x=1 label="y z"]', "d [label=n]"),
    *("b [bad=true]", 'c ["bad"=1]', "a -> d [xlabel=p]", "edge [label=e]", "Node [bad=1]", "a -> b [label=p,label=q]"),
    *("-> d", "[label=k]", "= b", ", e", ":port", '+ "s"', "{ e -> f }", "1.5", "aé", "subgraph s { g }", "// h\n"),
]


@given(st.lists(st.tuples(st.sampled_from(DOT_STATEMENTS), st.sampled_from([";", ";\n", "\n", "\n\n ", " "]))))
def test_plain_dot_statements_mean_what_they_do_word_by_word(statements):
    def outcome():
        try:
            model = read_dot(Source("m", f"digraph {{ z; {''.join(map(''.join, statements))} }}"))
        except HoldtrueError as error:
            return str(error)
        return model.states, model.state_lines, edges_of(model), model.label_lines, model.bad

    with patch.object(dot_tokens, "_PLAIN_STATEMENT", re.compile("(?!)")):
        word_by_word = outcome()
    assert outcome() == word_by_word


@FEWER
@given(st.integers(0, 2**32))
def test_printed_ocl_comes_back(seed):
    def reprinted(text):
        return printed(parse(f"helper def: h : Boolean = {text};", "t.atl").helpers[0].body)

    once = reprinted(generating.expression(generating.Dice(seed, approximates=True), "Claim", {"x": "Bin"}, 3))
    assert reprinted(once) == once


@FEWER
@given(RANDOM, st.text(st.characters(categories=["L", "P", "S", "Z", "Cf"]) | st.sampled_from("\r\n\t\x85")))
def test_xmi_comes_back(folder, random, name):
    (folder / "a.ecore").write_text(ecore("A", SOURCE), "utf-8")
    metamodel = read_metamodel("a.ecore", "A", Documents())
    model = generating.model(random, "IN", metamodel)
    for element in model.elements:
        element.store(element.cls.features["name"], name)
    text = xmi_text(model)
    (folder / "a.xmi").write_text(text, "utf-8")
    read_back = read_models({"IN": ("a.xmi", metamodel)}, Documents())
    assert xmi_text(read_back["IN"]) == text
    assert [record.values["name"] for record in records_of(read_back)] == [[name]] * len(model.elements)


@FEWER
@given(st.text(), st.integers() | st.floats(allow_nan=False) | st.text())
def test_saved_contracts_come_back(text, value):
    contract = f"post if x == {text!r}: result != {value!r}".replace("inf", "1e999")
    first = parse_saved(f"holdtrue contracts 1\n[m]\nconst A = {text!r}\n[m:f]\n{contract}", "c").specification
    second = parse_saved("\n".join(saved_lines(first)), "c").specification
    assert list(saved_lines(second)) == list(saved_lines(first))
    assert second.constants == {"m": {"A": text}}


@FEWER
@given(st.timedeltas(timedelta(), timedelta(days=10**6)))
def test_a_duration_comes_back(length):
    assert parse_duration(show_duration(length)) == length
