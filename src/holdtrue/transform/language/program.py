"""A transformation together with its metamodels and contracts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from holdtrue.core import SourceError, name_hint
from holdtrue.transform.language.declarations import Assignment, Contract, Helper, Output, Parameter, Rule, Unit
from holdtrue.transform.language.expressions import Call, Constant, Navigation, Node, TypeName, is_this_module, walk
from holdtrue.transform.language.inheritance import flattened
from holdtrue.transform.language.operations import EFFECTS, OPERATIONS
from holdtrue.transform.models.metamodel import Attribute, Class, Metamodel, Reference, Setter

COLLECTION_KINDS = ("Sequence", "Set", "OrderedSet", "Bag", "Collection")


@dataclass(frozen=True, eq=False)
class Program:
    module: Unit
    metamodels: Mapping[str, Metamodel]
    libraries: tuple[Unit, ...]
    superimposed: tuple[Unit, ...]  # each replaces the rules and helpers of the same name before it
    contracts_file: Unit | None
    contracts: tuple[Contract, ...] = ()
    embedded: tuple[Helper, ...] = ()  # the metamodels' derivations and operations
    unread: tuple[tuple[Class, str], ...] = ()  # the source's invariants that cannot be checked, and why
    _classes: dict[TypeName, Class] = field(default_factory=dict, init=False, repr=False)
    _effects: dict[Node, list[Call]] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def source_metamodels(self) -> dict[str, Metamodel]:
        """The metamodel of each source model, by the model's name."""
        return {model.name: self.metamodels[model.metamodel] for model in self.module.sources}

    @cached_property
    def target_metamodels(self) -> dict[str, Metamodel]:
        """The metamodel of each target model, by the model's name."""
        return {model.name: self.metamodels[model.metamodel] for model in self.module.targets}

    @cached_property
    def target_classes(self) -> list[Class]:
        return [cls for metamodel in dict.fromkeys(self.target_metamodels.values()) for cls in metamodel.classes]

    @cached_property
    def target_features(self) -> list[Attribute | Reference]:
        """The features of the target's classes, derived ones too."""
        return [feature for cls in self.target_classes for feature in cls.own_features]

    def mentions(self, *words: str) -> bool:
        """Whether the transformation's text has one of the words, if only in a comment."""
        return any(word in unit.text for unit in (self.module, *self.superimposed, *self.libraries) for word in words)

    @property
    def others(self) -> list[Unit]:
        """All ATL and OCL files but the module."""
        return [*self.superimposed, *self.libraries, *filter(None, [self.contracts_file])]

    @cached_property
    def _flattened(self) -> tuple[list[Rule], list[Helper]]:
        return flattened(
            list({rule.name: rule for unit in (self.module, *self.superimposed) for rule in unit.rules}.values())
        )

    @cached_property
    def rules(self) -> dict[str, Rule]:
        """In the order in which they apply, with inheritance flattened."""
        return {rule.name: rule for rule in self._flattened[0]}

    @cached_property
    def own_helpers(self) -> list[Helper]:
        """The transformation's helpers. As in ATL's engine, a module's helper takes the place of a library's."""
        layers = [*self.libraries, self.module, *self.superimposed]
        merged = {key: helper for unit in layers for key, helper in self._by_signature(unit.helpers).items()}
        return [*merged.values(), *self._flattened[1]]

    @cached_property
    def helpers(self) -> list[Helper]:
        return [*self.own_helpers, *(self.contracts_file.helpers if self.contracts_file else ())]

    @property
    def module_attributes(self) -> list[Helper]:
        """ATL works these out before it matches any rule."""
        attributes = (each for each in self.own_helpers if each.context is None and each.parameters is None)
        return [helper for helper in attributes if not any(helper in unit.helpers for unit in self.libraries)]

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
        if type_name.metamodel is None:
            example = f"{next(iter(self.metamodels))}!{type_name.name}"
            raise SourceError(f"expected a class, such as {example}", type_name.span)
        if type_name.metamodel not in self.metamodels:
            hint = name_hint(type_name.metamodel, self.metamodels, "metamodels")
            raise SourceError(f"no metamodel is named {type_name.metamodel!r}", type_name.span, hint)
        metamodel = self.metamodels[type_name.metamodel]
        if type_name.name not in metamodel.by_name:
            hint = name_hint(type_name.name, (cls.name for cls in metamodel.classes), "classes")
            raise SourceError(f"{metamodel.name} has no class {type_name.name!r}", type_name.span, hint)
        return metamodel.by_name[type_name.name]

    def class_named(self, node: Node) -> Class | None:
        """The class, if the expression is simply its name and there is such a class."""
        if isinstance(node, TypeName) and (metamodel := self.metamodels.get(node.metamodel or "")):
            return metamodel.by_name.get(node.name)
        return None

    def sources_of(self, cls: Class) -> list[str]:
        """The source models that can hold an instance."""
        return [name for name, metamodel in self.source_metamodels.items() if metamodel is cls.metamodel]

    def targets_of(self, cls: Class) -> list[str]:
        """The target models that can hold an instance. A new one goes to the first, unless its rule names another."""
        return [name for name, metamodel in self.target_metamodels.items() if metamodel is cls.metamodel]

    def searched(self, given: Parameter) -> list[str]:
        """The models in which a rule looks for this input."""
        return list(given.models) or self.sources_of(self.class_of(given.type))

    def refines(self, rule: Rule) -> bool:
        """Whether the rule's first output is its first input, changed in place."""
        return self.module.refines and rule.is_matched and "drop" not in rule.modifiers

    def refined(self, target: str) -> str | None:
        """In refining mode, the source model of which this target is a changed copy."""
        metamodel = self.target_metamodels[target]
        targets = [name for name, each in self.target_metamodels.items() if each is metamodel]
        sources = [name for name, each in self.source_metamodels.items() if each is metamodel]
        return dict(zip(targets, sources, strict=False)).get(target)

    def effects(self, start: Node) -> list[Call]:
        """The calls of rules and of reflective operations that evaluating `start` may make, outside those rules."""
        if not self._has_effects:
            return []
        if start not in self._effects:
            calls = (node for node in self.reached(start) if isinstance(node, Call))
            self._effects[start] = [each for each in calls if each.name in EFFECTS or self.called(each)]
        return self._effects[start]

    @cached_property
    def _has_effects(self) -> bool:
        return bool(self.reflective_calls) or not all(rule.is_matched for rule in self.rules.values())

    @cached_property
    def _own_nodes(self) -> list[Node]:
        """The nodes of the rules and helpers, unless the text shows that none is reflective or assigns."""
        if not self.mentions(*EFFECTS) and not any(rule.action for rule in self.rules.values()):
            return []
        return [node for owner in (*self.rules.values(), *self.own_helpers) for node in walk(owner)]

    @cached_property
    def reflective_calls(self) -> list[Call]:
        """The calls of `refSetValue` and the like."""
        return [node for node in self._own_nodes if isinstance(node, Call) and node.name in EFFECTS]

    @cached_property
    def setters(self) -> list[Setter]:
        """The setters of the target's derived features that the module may set."""
        settable = ((each.name, each.setter) for each in self.target_features if each.setter)
        return [setter for name, setter in settable if self.reflective_calls or self.mentions(name)]

    def is_assigned(self, name: str) -> bool:
        """Whether the module's attribute of this name can change during a run."""
        return name in self._assigned or None in self._assigned

    @cached_property
    def _assigned(self) -> set[object]:
        places = (node.place for node in self._own_nodes if isinstance(node, Assignment))
        names: set[object] = {
            each.name for each in places if isinstance(each, Navigation) and is_this_module(each.source)
        }
        named = (each for call in self.reflective_calls if call.name == "refSetValue" for each in call.arguments[:1])
        return names | {each.value if isinstance(each, Constant) else None for each in named}

    @cached_property
    def early_rules(self) -> set[Rule]:
        """The lazy and called rules that can run before all rules have matched."""
        early = [rule for rule in self.rules.values() if "entrypoint" in rule.modifiers]
        starts: list[Node | None] = [*early, *(helper for helper in self.own_helpers if helper.parameters is None)]
        for rule in self.rules.values():
            starts += [rule.guard, *rule.using, *(output.each for output in rule.outputs)] if rule.is_matched else []
        for start in starts:  # the list grows with each rule that is found
            for callee in filter(None, map(self.called, self.effects(start) if start else ())):
                if callee not in early:
                    early.append(callee)
                    starts.append(callee)
        return set(early)

    def called(self, call: Call) -> Rule | None:
        """The lazy or called rule that this calls."""
        is_free = is_this_module(call.source) and not self.helper(None, call.name, is_call=True)
        return self.rules.get(call.name) if is_free else None

    def model_of(self, output: Output) -> str:
        return output.model or self.targets_of(self.class_of(output.type))[0]

    def helper(self, receiver: Class | str | None, name: str, *, is_call: bool, above: bool = False) -> Helper | None:
        """The most specific one for a class, a built-in type or, with None, the module. `above` skips the first."""
        if not (candidates := self._helpers.get((name, is_call))):
            return None
        contexts: list[Class | str | None] = [None]
        if isinstance(receiver, Class):
            contexts = [*receiver.ancestors, "OclAny"]
        elif receiver is not None:
            contexts = [receiver, *(["Real"] if receiver == "Integer" else []), "OclAny"]
        return next((candidates[context] for context in contexts[above:] if context in candidates), None)

    def answers_itself(self, receiver: Class | str, name: str) -> bool:
        """Whether `->name()` on a single value calls an operation of its own, as in `'abc'->size()`."""
        is_standard = isinstance(receiver, str) and name in OPERATIONS.get(receiver, ())
        return is_standard or self.helper(receiver, name, is_call=True) is not None

    def helpers_named(self, name: str, *, is_call: bool) -> Iterable[Helper]:
        return self._helpers.get((name, is_call), {}).values()

    def context_of(self, helper: Helper) -> Class | str | None:
        if helper.context is None:
            return None
        if helper.context.metamodel:
            return self.class_of(helper.context)
        return "Collection" if helper.context.name in COLLECTION_KINDS else helper.context.name

    def reached(self, start: Node) -> Iterator[Node]:
        """The nodes of `start`, and of every helper that it may use, going by names alone."""
        seen, waiting = {start}, [start]
        while waiting:
            for node in walk(waiting.pop()):
                yield node
                if isinstance(node, Navigation | Call):
                    found = self.helpers_named(node.name, is_call=isinstance(node, Call))
                    usable = [each for each in found if (each.context is None) == is_this_module(node.source)]
                    if node.name == "refGetValue":
                        usable = [each for each in (*self.helpers, *self.embedded) if each.parameters is None]
                    waiting += [each for each in usable if each not in seen]
                    seen.update(usable)

    def _by_signature(self, helpers: Iterable[Helper]) -> dict[tuple[str, bool, Class | str | None], Helper]:
        table: dict[tuple[str, bool, Class | str | None], Helper] = {}
        for helper in helpers:
            first = table.setdefault((helper.name, helper.parameters is not None, self.context_of(helper)), helper)
            if first is not helper:
                hint = f"see {first.span.location}"
                raise SourceError(f"a second helper is named {helper.name!r}", helper.span, hint)
        return table

    @cached_property
    def _helpers(self) -> dict[tuple[str, bool], dict[Class | str | None, Helper]]:
        table: dict[tuple[str, bool], dict[Class | str | None, Helper]] = {}
        for (name, is_call, context), helper in (
            self._by_signature(self.embedded) | self._by_signature(self.helpers)
        ).items():
            table.setdefault((name, is_call), {})[context] = helper
        return table
