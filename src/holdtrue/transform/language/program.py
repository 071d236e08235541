"""A transformation together with its metamodels and contracts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from holdtrue.core import SourceError, name_hint
from holdtrue.transform.language.contracts import Contract
from holdtrue.transform.language.declarations import Helper, ModelDeclaration, Rule, Unit
from holdtrue.transform.language.expressions import TypeName
from holdtrue.transform.models.metamodel import Class, Metamodel

COLLECTION_KINDS = ("Sequence", "Set", "OrderedSet", "Bag", "Collection")


@dataclass(frozen=True, eq=False)
class Program:
    module: Unit
    source_model: ModelDeclaration
    target_model: ModelDeclaration
    source: Metamodel
    target: Metamodel  # the same object as `source` if the module gives both one name
    others: tuple[Unit, ...]  # its libraries, and the files of contracts
    contracts: tuple[Contract, ...]
    _classes: dict[TypeName, Class] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def rules(self) -> dict[str, Rule]:
        return {rule.name: rule for rule in self.module.rules}

    @cached_property
    def helpers(self) -> list[Helper]:
        return [helper for unit in (self.module, *self.others) for helper in unit.helpers]

    @property
    def module_attributes(self) -> list[Helper]:
        """ATL works these out before it matches any rule."""
        return [helper for helper in self.module.helpers if helper.context is None and helper.parameters is None]

    @property
    def preconditions(self) -> list[Contract]:
        return [contract for contract in self.contracts if not contract.is_post]

    @property
    def postconditions(self) -> list[Contract]:
        return [contract for contract in self.contracts if contract.is_post]

    def class_of(self, type_name: TypeName) -> Class:
        if type_name not in self._classes:
            self._classes[type_name] = self._find_class(type_name)
        return self._classes[type_name]

    def _find_class(self, type_name: TypeName) -> Class:
        metamodels = {self.source.name: self.source, self.target.name: self.target}
        if type_name.metamodel is None:
            raise SourceError(f"expected a class, such as {self.source.name}!{type_name.name}", type_name.span)
        if type_name.metamodel not in metamodels:
            hint = name_hint(type_name.metamodel, metamodels, "metamodels")
            raise SourceError(f"no metamodel is named {type_name.metamodel!r}", type_name.span, hint)
        metamodel = metamodels[type_name.metamodel]
        if type_name.name not in metamodel.by_name:
            hint = name_hint(type_name.name, (cls.name for cls in metamodel.classes), "classes")
            raise SourceError(f"{metamodel.name} has no class {type_name.name!r}", type_name.span, hint)
        return metamodel.by_name[type_name.name]

    def helper(self, receiver: Class | str | None, name: str, *, is_call: bool) -> Helper | None:
        """The most specific one for a class, a built-in type or, with None, the module."""
        if not (candidates := self._helpers.get((name, is_call))):
            return None
        contexts: Iterable[Class | str | None] = [None]
        if isinstance(receiver, Class):
            contexts = [*receiver.ancestors, "OclAny"]
        elif receiver is not None:
            contexts = [receiver, *(["Real"] if receiver == "Integer" else []), "OclAny"]
        return next((candidates[context] for context in contexts if context in candidates), None)

    def context_of(self, helper: Helper) -> Class | str | None:
        if helper.context is None:
            return None
        if helper.context.metamodel:
            return self.class_of(helper.context)
        return "Collection" if helper.context.name in COLLECTION_KINDS else helper.context.name

    @cached_property
    def _helpers(self) -> dict[tuple[str, bool], dict[Class | str | None, Helper]]:
        table: dict[tuple[str, bool], dict[Class | str | None, Helper]] = {}
        for helper in self.helpers:
            overloads = table.setdefault((helper.name, helper.parameters is not None), {})
            first = overloads.setdefault(self.context_of(helper), helper)
            if first is not helper:
                raise SourceError(
                    f"a second helper is named {helper.name!r}", helper.span, f"see {first.span.location}"
                )
        return table
