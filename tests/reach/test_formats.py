"""Model files as tools and people write them."""

import shutil
import subprocess

import pytest

from holdtrue.reach.formats.loading import load
from tests.reach.outline import edges_of, finals_of, graph_of, marks_of
from tests.support import ROOT

SCXML = '<scxml xmlns="http://www.w3.org/2005/07/scxml" {}>\n{}\n</scxml>'


@pytest.mark.parametrize(
    ("body", "edges"),
    [
        ('a->b[label="ACK+PSH(V,V,1)/RST"]', ["a b ACK+PSH(V,V,1)/RST"]),
        ("7 -> 6 [label=go color=red; style=bold,][weight=2]\n6->-1.5", ["7 6 go", "6 -1.5"]),
        ("a -> b -> c [label=x]", ["a b x", "b c x"]),
        ("a -> {b; c} -> d", ["a b", "a c", "b d", "c d"]),
        ("a, b -> c", ["a c", "b c"]),
        ("a:out:e -> b:w", ["a b"]),
        ("a -> b [label=<Hello<br />Alert &amp; <b>close</b>>]", ["a b Hello Alert & close"]),
        ('a -> b [label="x < 2\\nand " + "y\\l"]', ["a b x < 2 and y"]),
        ('"a \\"1\\"" -> "no\\\nde" [label="// # /* */"]', ['a "1" node // # /* */']),
        ("# cpp\n/* a -> c */ a -> b // -> d\n", ["a b"]),
        (
            'EDGE [label=x]; a -> b; subgraph s { edge [label=y]; b -> c }; c -> a; a -> a [label=""]',
            ["a b x", "b c y", "c a x", "a a"],
        ),
        ('a -> b [label="n &lt; 2 &&not x"]; b -> a [label=<&amp;lt;>]', ["a b n < 2 &&not x", "b a &lt;"]),
        ('a -> b [xlabel=x]; b -> a [label=y, xlabel=z]; a -> a [label="", xlabel=z]', ["a b x", "b a y", "a a z"]),
        ("subgraph s { a }; edge [label=x]; subgraph s { a -> b }", ["a b x"]),
        ("subgraph s { edge [label=y] }; subgraph s { a -> b }; { subgraph s { b -> a } }", ["a b y", "b a"]),
        ("a -> b [dir=back]; b -> c [dir=both, label=x]; c -> d [dir=none]", ["b a", "b c x", "c b x", "c d", "d c"]),
        ("x; edge [dir=back]; a -> b; b -> c [dir=forward]; c -> d;", ["b a", "b c", "d c"]),
        ("x; a -> b [dir=both, arrowhead=none]; b -> c [style=invis]; c -> d [style=bold];", ["b a", "c d"]),
        ("subgraph cluster_s { a -> b } a -> c [ltail=cluster_s, label=x]", ["a b", "a c x", "b c x"]),
        ("subgraph cluster_s { a -> b } c -> b [lhead=cluster_s]", ["a b", "c b", "c a"]),
        ("subgraph cluster_s { a -> b } c -> a [lhead=cluster_s, dir=back]", ["a b", "a c", "b c"]),
        ("subgraph cluster_s { __start1 -> b; a } __start0 -> c; c -> a [lhead=cluster_s]", ["c b"]),
        ("subgraph cluster_s { a -> b } cluster_s -> c; c -> cluster_s", ["a b", "a c", "b c", "c a"]),
        ('rankdir=LR; graph [label="title"]; Tür -> 開 [label=é]', ["Tür 開 é"]),
    ],
)
def test_dot(write, body, edges):
    assert edges_of(load(write("m.dot", f'digraph "m" {{ {body} }}'))) == edges


def test_dots_marks_and_defaults(write):
    body = 'a; {node [bad=true]; a; b; c [bad=false]}; d [Bad="True"]; e; __start0 -> e [label=<x>]'
    model = load(write("m.gv", f"\ufeffdigraph {{\r\n{body}\r\n}}"), bad=["a"])
    assert (marks_of(model), edges_of(model)) == (("e", ["a", "b", "d"]), [])


def test_a_double_circle_is_a_final_state(write):
    body = "x; a [shape=doublecircle]; node [shape=doublecircle]; b; c [shape=box]; node [shape=circle]; a -> d;"
    assert finals_of(load(write("m.dot", f"digraph {{ {body} }}"))) == ["a", "b"]


def test_a_strict_graph_merges_parallel_edges(write):
    assert edges_of(load(write("m", "strict digraph { a -> b [label=x]; a -> b [label=y]; a -> b }"))) == ["a b y"]


@pytest.mark.skipif(shutil.which("dot") is None, reason="Graphviz is not installed")
@pytest.mark.parametrize("form", ["canon", "xdot"])
def test_dot_as_graphviz_rewrites_it(write, form):
    original = ROOT / "examples" / "reach" / "drone.dot"
    rewritten = subprocess.run(["dot", f"-T{form}", original], capture_output=True, text=True, check=True).stdout
    ours, theirs = load(original), load(write("m.dot", rewritten))
    assert (sorted(edges_of(theirs)), marks_of(theirs)) == (sorted(edges_of(ours)), marks_of(ours))


def test_scxml(write):
    body = """<datamodel><data id="n"/></datamodel><qt:editorinfo/>
        <state id="off"><onentry><log expr="1"/></onentry><transition event="start power-up" target="on"/></state>
        <state id="on"><transition event="alarm.*" cond="n &gt;= -1.5 &amp;&amp; !(ok || mode === '!a')" target="hot"/>
            <transition event="halt" cond="f('x') &amp;&amp; y" target="end"/></state>
        <state id="hot" holdtrue:bad="true"/><final id="end"/>"""
    model = load(
        write("m.scxml", SCXML.format('initial="on" version="1.0" name="m" datamodel="null" binding="late"', body))
    )
    assert edges_of(model) == [
        "off on start",
        "off on power-up",
        "on hot alarm and (n >= -1.5 and not (ok or mode == '!a'))",
        "on end halt and f('x') && y",
    ]
    assert (marks_of(model), finals_of(model)) == (("on", ["hot"]), ["end"])


def test_scxml_with_a_prefix_starts_in_its_first_state(write):
    text = '<s:scxml><s:state id="a"><s:transition target="b"/></s:state><s:state id="b" bad="true"/></s:scxml>'
    model = load(write("m.txt", text))
    assert (edges_of(model), marks_of(model)) == (["a b"], ("a", ["b"]))


def test_aldebaran(write):
    model = load(write("m.aut", 'des (1, 3, 4)\r\n(0, "send(a, b)", 1)\r\n\r\n( 1,i,2 )\r\n(2,"",0)\r\n'), bad=[3])
    assert (edges_of(model), marks_of(model)) == (["0 1 send(a, b)", "1 2 i", "2 0"], ("1", ["3"]))


MERMAID = """---
title: Pump
---
%%{init: {"theme": "dark"}}%%
stateDiagram-v2
    direction LR
    classDef bad fill:red
    state "Waiting {idle}" as idle
    state pick <<choice>>
    [*] --> idle
    idle-->pick: level #lt; 3 and mode == "a:b" %% a comment
    pick --> fill
    fill : Filling --> fast
    note right of fill
        fill --> nowhere
    end note
    note left of idle : waits
    fill --> spill:::bad : level &gt; 9
    fill --> dry
    dry --> [*]
    class dry, fill bad
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [("m.mmd", MERMAID.replace("\n", " \r\n")), ("m.md", f"# Pump\n\n```mermaid\n{MERMAID}```\nText.")],
)
def test_mermaid(write, name, text):
    model = graph_of(load(write(name, text)))
    assert edges_of(model) == ['idle pick level < 3 and mode == "a:b"', "pick fill", "fill spill level > 9", "fill dry"]
    assert (marks_of(model), model.final) == (("idle", ["dry", "fill", "spill"]), {model.numbers["dry"]})
    assert model.label_lines[1] == text.count("\n", 0, text.index("idle-->")) + 1


@pytest.mark.parametrize("mark", ["Class b bad", "class b Bad", "class b warn bad", "class b bad,warn;", "b:::BAD"])
def test_mermaids_keywords_and_classes_in_any_case(write, mark):
    text = f'stateDiagram-v2\nState "A" as a\nClass a not-bad\nNote left of a\nc\nEnd note\n[*] --> a\na --> b\n{mark}'
    model = graph_of(load(write("m.mmd", text)))
    assert (model.states, marks_of(model)) == (["a", "b"], ("a", ["b"]))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.dot", "", "m.dot: error: the file is empty"),
        ("m.dot", "digraph {}", "the model has no states"),
        ("m.dot", "graph { a -- b }", "m.dot:1:1: error: the graph is undirected"),
        ("m.dot", "digraph {\na -- b }", "m.dot:2:3: error: this edge is undirected"),
        ("m.dot", "digraph {\na -> b\n", "the file ends before its closing '}'"),
        ("m.dot", 'digraph {\n\na [label="x] }', "m.dot:3: error: this quote is never closed"),
        ("m.dot", "digraph {\na -> }", "m.dot:2:6: error: expected a name, but found '}'"),
        ("m.dot", "digraph { edge -> a }", "'edge' is a keyword"),
        ("m.dot", "digraph { a [bad=ture] }", "bad must be true or false, not 'ture'"),
        ("m.dot", "digraph { a -> b [bad=true] }", "m.dot:1:19: error: bad marks an edge or a graph"),
        ("m.dot", "digraph { {a b} [bad=true] }", "bad marks an edge or a graph"),
        ("m.dot", "digraph { subgraph s { bad=true; a } }", "bad marks an edge or a graph"),
        ("m.dot", "digraph { graph [bad=true]; a }", "bad marks an edge or a graph"),
        ("m.dot", "digraph { a } digraph { b }", "text follows the graph"),
        ("m.dot", "digraph { a -> __start0 }", "no edge may enter it"),
        ("m.dot", "digraph " + "{" * 5000, "m.dot:1: error: the graph has more than 1,000 levels of nesting"),
        ("m.aut", "(0, a, 1)", "m.aut:1: error: expected the header"),
        ("m.aut", "des (0, 1, 2)\n(0, a, 2)", "m.aut:2:8: error: there is no state 2"),
        ("m.aut", "des (0, 2, 2)\n(0, a, 1)", "declares 2 transitions, but the file has 1"),
        ("m.mmd", "flowchart LR\na --> b", "expected stateDiagram-v2"),
        ("m.mmd", "stateDiagram\na -> b", "m.mmd:2: error: cannot read 'a -> b'"),
        ("m.mmd", "stateDiagram\n\x1b[31ma --> b", "m.mmd:2: error: cannot read"),
        ("m.mmd", "stateDiagram\na->b", "cannot read 'a->b'"),
        ("m.mmd", "stateDiagram\nstate a {\nb", "m.mmd:2: error: the state 'a' is never closed"),
        ("m.mmd", "stateDiagram\na\n}", "m.mmd:3: error: this '}' closes nothing"),
        ("m.mmd", "stateDiagram\na --> b : x; b --> c : y", "m.mmd:2: error: the line has two transitions"),
        ("m.mmd", "stateDiagram\na\n--\nb", "m.mmd:3: error: regions must lie within a state"),
        ("m.dot", "digraph { a -> b [dir=bakc] }", "did you mean 'back'?"),
        ("m.dot", "digraph { subgraph cluster_a { a } b -> a [lhead=clustr_a] }", "did you mean 'cluster_a'?"),
        ("m.puml", "@startuml\n!include x\n@enduml", "m.puml:2: error: the preprocessor's lines are not read"),
        ("m.puml", "@startuml\na --> b\n", "the file ends before its @enduml"),
        ("m.puml", "@startuml\nnote left of a\na --> b\n@enduml", "m.puml:2: error: 'note left of a' is never closed"),
        ("m.puml", "@startuml\na => b\n@enduml", "m.puml:2: error: cannot read 'a => b'"),
        ("m.puml", "@startuml\na --> [H]\n@enduml", "a history state must lie within a state"),
        ("m.json", "{states: {}}", "m.json:1:2: error: malformed JSON"),
        ("m.json", "[1]", "no XState machine"),
        (
            "m.json",
            '{"states": {\n"idle": {"on": {"GO": "idel"}}}}',
            "m.json:2: error: state 'idle': there is no state",
        ),
        ("m.json", '{"states": {"a": {"on": {"GO": {"taget": "a"}}}}}', "did you mean 'target'?"),
        ("m.json", '{"states": {"a": {"type": "paralel"}}}', "did you mean 'parallel'?"),
        ("m.json", '{"states": {"a": {"on": 3}}}', '"on" must be an object'),
        ("m.mmd", "stateDiagram\nspill\nclass spil bad", "did you mean 'spill'?"),
        (
            "m.scxml",
            SCXML.format("", '<state id="a" initial="c"><state id="b"/></state><state id="c"/>'),
            "cannot start in",
        ),
        (
            "m.scxml",
            SCXML.format("", '<state id="a"><onentry><rase event="e"/></onentry></state>'),
            "did you mean 'raise'?",
        ),
        (
            "m.scxml",
            SCXML.format("", '<state id="a"><transition target="a b"/></state><state id="b"/>'),
            "never active together",
        ),
        ("m.scxml", SCXML.format("", '<state id="idle"><transition target="idel"/></state>'), "did you mean 'idle'?"),
        ("m.scxml", SCXML.format("", '<state id="a"><transtion/></state>'), "did you mean 'transition'?"),
        ("m.scxml", SCXML.format("", '<state id="a"/><state id="a"/>'), "there is already a state 'a'"),
        ("m.scxml", SCXML.format("", '<state id="a"><transition taget="a"/></state>'), "did you mean 'target'?"),
        ("m.scxml", SCXML.format('intial="a"', '<state id="a"/>'), "did you mean 'initial'?"),
        ("m.scxml", SCXML.format("", '<state id="a" Bad="true"/>'), "did you mean 'bad'?"),
        ("m.scxml", SCXML.format("", '<state id="a"><xi:include href="b"/></state>'), "other files are not read"),
        ("v.csv", "a,b\n0,1\n", "not a model in a known format"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes(write, refusal, name, text, message):
    assert message in refusal(load, write(name, text))
