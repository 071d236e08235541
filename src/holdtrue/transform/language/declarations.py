"""What a file declares: helpers, rules and their statements, and invariants."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

from holdtrue.core import Span
from holdtrue.transform.language.expressions import Definition, Expression, Node, TypeName, Variable, walk
from holdtrue.transform.models.metamodel import Attribute, Reference

Extent: TypeAlias = tuple[int, int]  # where a part starts and ends in the text, so that an edit can replace it
Mark: TypeAlias = Literal["pre", "post"] | None  # the comment above a contract


@dataclass(frozen=True, slots=True, eq=False)
class Evaluation(Node):
    expression: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Assignment(Node):
    place: Expression
    value: Expression
    replaces: bool  # `<:=` first unsets the feature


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
    models: tuple[str, ...] = ()  # those that a rule's input names with `in`


@dataclass(frozen=True, slots=True, eq=False)
class Helper(Node):
    name: str
    context: TypeName | None
    parameters: tuple[Parameter, ...] | None  # None for an attribute
    result: TypeName
    body: Expression
    text: str = field(default="", repr=False)
    mark: Mark = None
    feature: Attribute | Reference | None = None  # the derived feature whose value it gives


@dataclass(frozen=True, slots=True, eq=False)
class Binding(Node):
    feature: str
    value: Expression
    replaces: bool  # `<:=` first unsets the feature
    extent: Extent = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class ReverseBinding(Node):
    """`-> (owner.feature)` binds the output to that feature of what `owner` resolves to."""

    owner: Expression
    feature: str


@dataclass(frozen=True, slots=True, eq=False)
class ForEach(Node):
    """`distinct ... foreach` makes one element for each item."""

    variable: str
    source: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Output(Node):
    name: str
    type: TypeName
    model: str | None
    each: ForEach | None
    reverse: tuple[ReverseBinding, ...]
    bindings: tuple[Binding, ...]
    extent: Extent = field(repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Rule(Node):
    name: str
    modifiers: frozenset[str]  # as written, and "called" for a rule with parameters, and "drop"
    inputs: tuple[Parameter, ...]
    guard: Expression | None
    using: tuple[Definition, ...]
    outputs: tuple[Output, ...]
    action: tuple[Statement, ...]
    extent: Extent = field(repr=False)
    guard_extent: Extent = field(repr=False)
    text: str = field(repr=False)
    parent: str | None = None
    family: str | None = None  # once flattened, the name of the topmost rule that it extends, or its own

    @property
    def is_matched(self) -> bool:
        return not self.modifiers & {"lazy", "called"}

    @property
    def assigned(self) -> list[str]:
        """The variables that its `do` block assigns to."""
        places = (node.place for statement in self.action for node in walk(statement) if isinstance(node, Assignment))
        return [place.name for place in places if isinstance(place, Variable)]

    @property
    def is_default(self) -> bool:
        """Whether bindings and `resolveTemp` find its outputs."""
        return self.is_matched and "nodefault" not in self.modifiers


@dataclass(frozen=True, slots=True, eq=False)
class Invariant(Node):
    name: str | None
    context: TypeName
    body: Expression
    mark: Mark


@dataclass(frozen=True, slots=True, eq=False)
class Contract:
    name: str
    span: Span
    is_post: bool
    context: TypeName | None
    claim: Expression  # closed: `self` is quantified
    of_metamodel: bool = False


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
    sources: list[ModelDeclaration] = field(default_factory=list)
    targets: list[ModelDeclaration] = field(default_factory=list)
    refines: bool = False
    libraries: list[Variable] = field(default_factory=list)
    helpers: list[Helper] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    invariants: list[Invariant] = field(default_factory=list)

    def is_named(self, name: str) -> bool:
        """Whether `uses name` can mean this file."""
        return name in (self.name, Path(self.file).stem)
