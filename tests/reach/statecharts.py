"""Random statecharts, and what python-statemachine's interpreter reaches when it is sent every sequence of events."""

import random
from dataclasses import dataclass, field
from types import SimpleNamespace
from xml.sax.saxutils import quoteattr

from statemachine.io import load
from statemachine.orderedset import OrderedSet

EVENTS = ["a", "b", "c", "c.sub", "d"]
RAISED = ["r", "q"]
FLAGS = ["x", "y"]


@dataclass(eq=False)
class Node:
    name: str
    tag: str
    parent: "Node | None"
    children: list = field(default_factory=list)
    attributes: str = ""
    body: list = field(default_factory=list)

    def lineage(self):
        return [self, *(self.parent.lineage() if self.parent else [])]

    def xml(self):
        inner = "\n".join([*self.body, *(child.xml() for child in self.children)])
        return f'<{self.tag} id="{self.name}"{self.attributes}>\n{inner}\n</{self.tag}>'


class RandomChart:
    """SCXML with nesting, regions, history, final states, raised events, In(), a counter and several targets."""

    def __init__(self, seed):
        self.random, self.nodes = random.Random(seed), []
        self.top = self._children(None, 0)
        self.states = [node for node in self.nodes if node.tag != "history"]
        for node in self.states:
            self._fill(node)

    def _add(self, tag, parent):
        self.nodes.append(node := Node(f"s{len(self.nodes)}", tag, parent))
        return node

    def _children(self, parent, depth):
        pick, children = self.random, []
        for index in range(pick.randint(2, 3)):
            in_parallel = parent is not None and parent.tag == "parallel"
            kinds = ["compound"] if in_parallel else ["atomic"] * (1 + 2 * depth) + ["final"] * (index > 0)
            kinds += ["compound", "parallel"] if depth < 3 and not in_parallel and len(self.nodes) < 14 else []
            kind = pick.choice(kinds)
            children.append(node := self._add(kind if kind in ("parallel", "final") else "state", parent))
            if kind in ("compound", "parallel"):
                node.children = self._children(node, depth + 1)
            if kind == "compound":  # left to itself, the library takes a <state> before an earlier <parallel>
                node.attributes = f' initial="{node.children[0].name}"'
            if kind == "compound" and pick.random() < 0.3:
                history = self._add("history", node)
                history.attributes = f' type="{pick.choice(["shallow", "deep"])}"'
                history.body = [f'<transition target="{node.children[0].name}"/>']
                node.children.append(history)
        return children

    def _fill(self, node):
        pick = self.random
        node.body += [f"<{tag}>{self._action()}</{tag}>" for tag in ("onentry", "onexit") if pick.random() < 0.15]
        for _ in range(0 if node.tag == "final" else pick.randint(0, 1) if node.children else pick.randint(1, 3)):
            events = [*EVENTS * 3, *RAISED * 2, "", *[f"done.state.{node.name}"] * 8 * bool(node.children)]
            event = pick.choice(events)
            attributes = f'event="{event}"' if event else ""
            attributes += f" cond={quoteattr(self._guard())}" if not event or pick.random() < 0.35 else ""
            attributes += f' target="{self._targets(node)}"' if not event or pick.random() < 0.93 else ""
            attributes += ' type="internal"' if self._may_stay(node, attributes) and pick.random() < 0.5 else ""
            node.body.append(f"<transition {attributes}>{self._action() if pick.random() < 0.25 else ''}</transition>")

    def _may_stay(self, node, attributes):
        inner = (each for each in self.states if node in each.lineage()[1:])
        return node.tag == "state" and any(f'target="{each.name}"' in attributes for each in inner)

    def _targets(self, node):
        pick = self.random
        near = [each for each in self.states if each.parent is node.parent and each is not node]
        far = [each for each in self.nodes if each.tag != "history" or each.parent not in node.lineage()]
        target = pick.choice(near if pick.random() < 0.65 else far)
        if target.tag == "parallel" and pick.random() < 0.4:
            return " ".join(pick.choice(region.children[:2]).name for region in target.children)
        return target.name

    def _guard(self):
        pick = self.random
        atoms = [*FLAGS, "not x", "n == 1", "n < 2", *(f"In('{pick.choice(self.states).name}')" for _ in range(3))]
        return f" {pick.choice(['and', 'or'])} ".join(pick.sample(atoms, pick.randint(1, 2)))

    def _action(self):
        pick = self.random
        raised = f'<raise event="{pick.choice(RAISED)}"/>'
        counted = '<assign location="n" expr="(n + 1) % 3"/>'
        return pick.choice(
            [raised, raised, counted, f"<if cond={quoteattr(self._guard())}>{raised}<else/>{counted}</if>"]
        )

    def xml(self, data='<datamodel><data id="n" expr="0"/></datamodel>'):
        head = '<scxml xmlns="http://www.w3.org/2005/07/scxml" version="1.0" datamodel="python" initial="s0">'
        return "\n".join([head, data, *(node.xml() for node in self.top), "</scxml>"])


class Endless(BaseException):
    """The machine never comes to rest, so the interpreter cannot say what follows."""


class _Witness:
    def __init__(self):
        self.entered, self.steps = set(), 0

    def on_enter_state(self, state):
        self.entered.add(state.id)

    def on_transition(self):
        self.steps += 1
        if self.steps > 60:
            raise Endless


def interpreted(chart, values):
    """The states that are ever entered, and the configurations in which the machine comes to rest."""
    # The library reads a <datamodel> only for the first machine of a class, so the data is given as its model.
    kind, witness = load(chart.xml(data=""), format="scxml", trusted=True), _Witness()
    events, data = [event for event in EVENTS if values[event]], {flag: values[flag] for flag in FLAGS}

    def started():
        return kind(model=SimpleNamespace(state=None, n=0, **data), listeners=[witness])

    def snapshot():
        histories = sorted((name, tuple(each.id for each in held)) for name, held in machine.history_values.items())
        return frozenset(each.id for each in machine.configuration), tuple(histories), machine.model.n

    machine = started()
    seen = [snapshot()]
    ended = {seen[0]} if machine.is_terminated else set()
    for before in (each for each in seen if each not in ended):
        for event in events:
            witness.steps, machine = 0, started() if machine.is_terminated else machine
            active, histories, machine.model.n = before
            machine.configuration = OrderedSet(state for name, state in machine.states_map.items() if name in active)
            machine.history_values.clear()
            machine.history_values.update({name: [machine.states_map[id] for id in held] for name, held in histories})
            machine.send(event)
            seen += [after] if (after := snapshot()) not in seen else []
            ended |= {after} if machine.is_terminated else set()
    return witness.entered, {active for active, _, _ in seen}
