"""What the source and the class's samples say is worth trying at one program point."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from holdtrue.contracts.language.expressions import ageless, variables
from holdtrue.contracts.language.values import Member
from holdtrue.contracts.source.links import Links, Uses
from holdtrue.contracts.source.path import Path

Partitions: TypeAlias = Literal["none", "methods", "product"]
Run: TypeAlias = Literal["driver", "suite"]


@dataclass(frozen=True, slots=True)
class Hints:
    links: Links
    constants: Mapping[str, object]
    scope: str = ""  # the function's name in `links`
    has_source: bool = True
    division: Partitions = "methods"
    paths: Sequence[Path] = ()
    tests: Sequence[str] = ()  # the function's own; for a class, those of all its methods over fields alone
    partitions: Sequence[Sequence[str]] = ()  # class-scoped: each has tests over fields that belong together
    flags: Sequence[str] = ()  # of those tests, the ones on flags, Enums and None
    compared: frozenset[frozenset[str]] = frozenset()  # the variables of each test
    mentioned: frozenset[str] | None = None  # None is everything
    is_constructor: bool = False
    arguments: Sequence[str] = ()  # the function's own parameters
    has_keywords: bool = False  # it takes **kwargs, of which the trace has only the names
    may_change_lengths: bool = False
    own_fields: frozenset[str] = frozenset()  # those that the class sets or changes, and not just its ancestors
    unchecked: frozenset[str] = frozenset()  # the fields to which a constructor gives whatever its caller passes
    run: Run | None = None  # None keeps every fact that holds
    written_by: Mapping[str, set[str]] = field(default_factory=dict)  # for each field, the methods but constructors
    refused: Sequence[tuple[str, str]] = ()  # the last test before each `raise`, with its scope
    parameters: Sequence[tuple[str, str]] = ()  # of all the methods, each with its scope
    assigned: frozenset[str] | None = None  # the fields that the methods set; None if the constructor is not known

    @property
    def divides(self) -> bool:
        return self.division != "none"

    @property
    def is_suite(self) -> bool:
        return self.run == "suite"

    def writers(self, name: str) -> set[str]:
        return self.written_by.get(name, set())

    def change_together(self, first: str, second: str) -> bool:
        """Whether the methods that change one of two fields all change the other too."""
        few, many = sorted((self.writers(first), self.writers(second)), key=len)
        return bool(few) and few <= many

    def are_tested_together(self, terms: Sequence[str]) -> bool:
        names = {ageless(variables(term)[0]) for term in terms}
        return any(names <= tested for tested in self.compared)

    def refuses(self, term: str, number: float) -> bool:
        """Whether the class raises for a value beyond this number, on its way to the term."""
        tests = ((scope, test) for scope, test in self.refused if test.endswith(f" {number!r}") and variables(test))
        return any(self.links.are_linked(scope, term, test) for scope, test in tests)

    def is_given(self, term: str) -> bool:
        """Whether a field may get its value from an argument."""
        is_settable = self.assigned is None or variables(term)[0] in self.assigned
        return is_settable and any(self.links.are_linked(scope, term, name) for scope, name in self.parameters)

    def are_linked(self, first: str, second: str) -> bool:
        return self.links.are_linked(self.scope, first, second)

    def are_compared(self, first: str, second: str) -> bool:
        pair = {ageless(variables(term)[0]) for term in (first, second)}
        return pair in self.compared

    def uses(self, term: str) -> Uses:
        return self.links.uses(self.scope, term)

    def mentions(self, text: str) -> bool:
        names = (ageless(name) for name in variables(text) if name not in self.constants)
        return self.mentioned is None or all(name in self.mentioned for name in names)

    def spelt(self, value: object) -> str | None:
        """The value as the module would write it."""
        if isinstance(value, Member):
            names = (
                name for name, held in self.constants.items() if isinstance(held, Member) and held.name == value.name
            )
            return max(names, key=lambda name: name == repr(value), default=None)
        return (
            repr(value) if isinstance(value, int | str) or (isinstance(value, float) and value - value == 0) else None
        )
