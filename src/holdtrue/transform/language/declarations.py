"""What a file declares: helpers, rules and their statements, and invariants."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias

from holdtrue.transform.language.expressions import Definition, Expression, Node, TypeName

Extent: TypeAlias = tuple[int, int]  # where a part starts and ends in the text, so that an edit can replace it


@dataclass(frozen=True, slots=True, eq=False)
class Evaluation(Node):
    expression: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Assignment(Node):
    place: Expression
    value: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Choice(Node):
    condition: Expression
    then: tuple[Statement, ...]
    otherwise: tuple[Statement, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Loop(Node):
    variable: str
    source: Expression
    body: tuple[Statement, ...]


Statement: TypeAlias = Evaluation | Assignment | Choice | Loop


@dataclass(frozen=True, slots=True, eq=False)
class Parameter(Node):
    name: str
    type: TypeName


@dataclass(frozen=True, slots=True, eq=False)
class Helper(Node):
    name: str
    context: TypeName | None
    parameters: tuple[Parameter, ...] | None  # None for an attribute
    result: TypeName
    body: Expression
    extent: Extent = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Binding(Node):
    feature: str
    value: Expression
    extent: Extent = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Output(Node):
    name: str
    type: TypeName
    bindings: tuple[Binding, ...]
    extent: Extent = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Rule(Node):
    name: str
    modifiers: frozenset[str]  # as written, and "called" for a rule with parameters
    inputs: tuple[Parameter, ...]
    guard: Expression | None
    using: tuple[Definition, ...]
    outputs: tuple[Output, ...]
    action: tuple[Statement, ...]
    extent: Extent = field(repr=False)
    guard_extent: Extent = field(repr=False)

    @property
    def is_matched(self) -> bool:
        return not self.modifiers & {"lazy", "called"}

    @property
    def is_default(self) -> bool:
        """Whether bindings and `resolveTemp` find its outputs."""
        return self.is_matched and "nodefault" not in self.modifiers


@dataclass(frozen=True, slots=True, eq=False)
class Invariant(Node):
    name: str | None
    context: TypeName
    body: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Construct(Node):
    """Something that is parsed, but not run or not proved."""

    description: str


@dataclass(frozen=True, slots=True, eq=False)
class ModelDeclaration(Node):
    name: str
    metamodel: str


@dataclass(slots=True)
class Unit:
    """One file."""

    file: str
    text: str
    name: str | None = None
    source: ModelDeclaration | None = None
    target: ModelDeclaration | None = None
    libraries: list[str] = field(default_factory=list)
    helpers: list[Helper] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    invariants: list[Invariant] = field(default_factory=list)
    unsupported: list[Construct] = field(default_factory=list)
