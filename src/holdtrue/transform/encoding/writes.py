"""What the bindings, reverse bindings and `do` blocks write to the target, each for any match or call of its rule."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import assert_never

from holdtrue.transform.encoding import flow
from holdtrue.transform.encoding.collections import flat, occurrences, some_item
from holdtrue.transform.encoding.logic import FALSE, TRUE, Symbol, Term, Variable, not_, on_objects, or_
from holdtrue.transform.encoding.opaque import Request
from holdtrue.transform.encoding.rules import Phase, Rules
from holdtrue.transform.encoding.translator import Scope, Translator
from holdtrue.transform.encoding.values import Given, Made, Option, Path, Unsupported, Value, single
from holdtrue.transform.language import declarations as ast
from holdtrue.transform.language import expressions as ocl
from holdtrue.transform.models.metamodel import Attribute, Class, Reference

Feature = Attribute | Reference


@dataclass(frozen=True, eq=False)
class Write:
    """It happens once for each choice of `variables` that meets `condition`. The rule's own variables come first."""

    rule: ast.Rule
    # Rules apply in the order declared, and within one match so do outputs, bindings and statements.
    step: tuple[int, ...]
    variables: tuple[Variable, ...]
    condition: Term
    owner: Made
    value: Value  # before resolution
    clears: Term  # it first unsets the feature
    is_own: bool  # the owner's match is just `variables`
    is_repeated: bool  # one match may do it several times, in an unknown order
    when: Term = TRUE  # of an own write: what `condition` asks beyond that the owner exists

    @cached_property
    def time(self) -> Symbol:
        """The moment of each write, which orders those whose order is not known."""
        return on_objects(len(self.variables), "Integer")


@dataclass(slots=True)
class _Action:
    """The reverse bindings and the `do` block of one rule."""

    writes: dict[Feature, list[Write]] = field(default_factory=dict)
    unknown: dict[str, Unsupported] = field(default_factory=dict)  # by the name of the feature
    faults: dict[ocl.Node, list[Term]] = field(default_factory=dict)


class Writes:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._program = rules, (program := rules.program)
        self.bindings: dict[Feature, dict[ast.Output, list[ast.Binding]]] = {}
        self._steps: dict[ocl.Node, tuple[int, ...]] = {}
        self._bound: dict[ast.Binding, list[Write] | Unsupported] = {}
        self._actions: dict[ast.Rule, _Action] = {}
        self._acting: dict[str, list[ast.Rule]] = {}
        self._unknown: dict[Feature, Unsupported] = {}
        self.unknown_classes: dict[Class, Unsupported] = {}
        for number, rule in enumerate(program.rules.values()):
            sites = [*(each for output in rule.outputs for each in (*output.reverse, *output.bindings)), *rule.action]
            self._steps |= {site: (number, index) for index, site in enumerate(sites)}
            for output in rule.outputs:
                for binding in output.bindings:
                    if feature := program.class_of(output.type).features.get(binding.feature):
                        self.bindings.setdefault(feature, {}).setdefault(output, []).append(binding)
            for name in dict.fromkeys(_written_names(site for site in sites if not isinstance(site, ast.Binding))):
                self._acting.setdefault(name, []).append(rule)
        self._note_reflection()
        self._note_subsets()
        self._note_removals()
        if rules.calls:
            self._close_calls()

    def of_binding(self, output: ast.Output, binding: ast.Binding) -> list[Write]:
        """One write for each part of a `foreach`. Raises Unsupported."""
        if binding not in self._bound:
            try:
                self._bound[binding] = [self._binding(output, binding, *each) for each in self.places(output)]
            except Unsupported as reason:
                self._bound[binding] = reason
                self._rules.leave_open(binding, reason)
        if isinstance(found := self._bound[binding], Unsupported):
            raise found
        return found

    def of(
        self, feature: Feature | None, owner: ast.Output | None = None, *, clearing: bool = False
    ) -> Iterator[Write]:
        """All writes of the feature, or those to one output's elements, or those that may clear it."""
        if feature is None:
            return
        if feature in self._unknown:
            raise self._unknown[feature]
        by_output = self.bindings.get(feature, {})
        for output in by_output if owner is None else [owner]:
            for binding in by_output.get(output, ()):
                if not (clearing and feature.many and not binding.replaces):
                    yield from self.of_binding(output, binding)
        for rule in self._acting.get(feature.name, ()):
            if feature.name in (action := self._action(rule)).unknown:
                raise action.unknown[feature.name]
            yield from (each for each in action.writes.get(feature, ()) if owner in (None, each.owner.output))

    def places(self, output: ast.Output) -> Iterator[tuple[Made, Path, Scope]]:
        """Where an output's bindings are evaluated."""
        rules, rule = self._rules, self._rules.rule_of[output]
        if (pattern := rules.pattern(rule)).condition is FALSE:
            return  # without a look at the bindings, which may have no encoding
        cls, scope = self._program.class_of(output.type), rules.scope(rule)
        if not output.each:
            yield Made(rule, output, cls, pattern.match), pattern.path, scope
            return
        for part, option in enumerate(rules.items(output).options):
            made = Made(rule, output, cls, (*pattern.match, *map(Given, option.variables)), part)
            yield made, pattern.path.within(option), {**scope, output.each.variable: single(option.item)}

    def faults(self, rule: ast.Rule) -> dict[ocl.Node, list[Term]]:
        """When each reverse binding and statement of the rule stops ATL's engine. Raises Unsupported."""
        return _Acting(self, self._rules, rule, strict=True).run(self._steps).faults

    def written(self, translator: Translator, node: ocl.Expression, scope: Scope, feature: Feature | None) -> Value:
        """A binding flattens its value, so here even one that is a collection only in some cases can be opaque."""
        try:
            return translator.value(node, scope)
        except Unsupported as reason:
            if translator.strict:
                raise
            self._rules.leave_open(node, reason)
            kinds = flow.leaves(self._rules.opaque.flow.of[node])
            if isinstance(feature, Attribute):  # anything else is a misfit, which changes nothing
                kinds &= flow.one(None, *flow.SCALARS)
            request = Request(translator.path, reason, translator.world.elements, may_fail=False)
            return self._rules.opaque.of_kinds(flow.many(kinds | flow.one(None)), request)

    def shaped(self, value: Value, feature: Feature, site: ocl.Node, path: Path) -> tuple[Value, Term]:
        """What is written and when that unsets the feature: a single one takes a collection's first item, if any."""
        if feature.many:
            return value, FALSE
        for option in value.options:
            if isinstance(option.item, Given) and self._resolves_to_many(option.item):
                raise Unsupported(f"binding the elements of a foreach to the single-valued {feature}", site)
        if value.shape == "one":
            return value, FALSE
        first = some_item(value, Unsupported("the first item of a collection", site).place, path)
        return first, not_(or_(value.some(), value.invalid))

    def _resolves_to_many(self, given: Given) -> bool:
        return any(not given.classes.isdisjoint(classes) for classes in self._matched_by_foreach)

    @cached_property
    def _matched_by_foreach(self) -> list[frozenset[Class]]:
        rules = (
            rule for rule in self._rules.matched if rule.outputs and rule.outputs[0].each and len(rule.inputs) == 1
        )
        return [self._program.class_of(rule.inputs[0].type).concrete for rule in rules]

    def _binding(self, output: ast.Output, binding: ast.Binding, owner: Made, path: Path, scope: Scope) -> Write:
        rule, feature = owner.rule, owner.cls.features.get(binding.feature)
        value = self.written(self._rules.running(phase_of(rule, self._rules), path), binding.value, scope, feature)
        if output.each and value.shape != "one":
            value = some_item(flat(value), Unsupported("a collection bound in a foreach", binding).place, path)
        value, clears = self.shaped(value, feature, binding, path) if feature else (value, FALSE)
        clears = not_(value.invalid) if binding.replaces else clears
        step, repeated = self._steps[binding], output.each is not None
        return Write(rule, step, path.variables, path.condition, owner, value, clears, True, repeated)

    def _action(self, rule: ast.Rule) -> _Action:
        if rule not in self._actions:
            self._actions[rule] = _Acting(self, self._rules, rule, strict=False).run(self._steps)
        return self._actions[rule]

    def _note_reflection(self) -> None:
        """These can touch any element, but only the features and classes that they name."""
        program = self._program
        for call in program.reflective_calls:
            reason = Unsupported(call.name, call)
            if call.name.startswith("newInstance"):
                self.unknown_classes |= {
                    cls: reason for cls in program.target_classes if program.class_named(call.source) in (None, cls)
                }
            elif not ocl.is_this_module(call.source):
                named = (
                    call.arguments[0].value if call.arguments and isinstance(call.arguments[0], ocl.Constant) else None
                )
                self._unknown |= {each: reason for each in program.target_features if named in (None, each.name)}

    def _note_subsets(self) -> None:
        """UML2 passes what is written to a feature on to its supersets."""
        references = [each for each in self._program.target_features if isinstance(each, Reference)]
        written = [
            each for each in references if each in self.bindings or each in self._unknown or each.name in self._acting
        ]
        for setter in self._program.setters:
            reason = Unsupported(f"the {setter.cls.name} that UML2 makes for a derived feature")
            self._unknown |= dict.fromkeys([setter.holder, setter.feature], reason)
            self.unknown_classes[setter.cls] = reason
            written += [each for each in (setter.holder, setter.feature) if isinstance(each, Reference)]
        for feature in written:  # the list grows with each superset
            for superset in (above for end in (feature, feature.opposite) if end for above in end.supersets):
                if superset not in self._unknown:
                    self._unknown[superset] = Unsupported(f"{superset}, which UML2 fills from {feature},")
                    written.append(superset)

    def _note_removals(self) -> None:
        """An element that Ecore's containment loses is gone, with all that it holds and all links to it."""
        program = self._program
        if program.mentions("<:=", "refUnsetValue"):
            for metamodel in (each for each in program.target_metamodels.values() if each.is_open):
                reason = Unsupported("unsetting a feature in a model of Ecore", program.module.targets[0])
                self.unknown_classes |= dict.fromkeys(metamodel.classes, reason)
                self._unknown |= {each: reason for each in metamodel.features if isinstance(each, Reference)}

    def _close_calls(self) -> None:
        """The axioms of a rule's calls need every place that can call it, so these are not translated on demand."""
        rules, program = self._rules, self._program
        for rule, calls in rules.calls.items():
            if not rule.inputs:
                for _ in rule.modifiers & {"entrypoint", "endpoint"}:
                    calls.at(Path(), (), is_new=True)
        unseen: list[ocl.Node | None] = [
            *(each for each in program.own_helpers if each.parameters is None),
            *(each.guard for each in rules.matched),
        ]
        unseen += [output.each for output in rules.rule_of]
        for node in filter(None, unseen):
            rules.leave_open(node, Unsupported("a call from a guard, an attribute or a foreach", node))
        for rule in (rule for rule in program.rules.values() if program.effects(rule)):
            try:
                self._count_calls(rule)
            except Unsupported as reason:
                rules.leave_open(rule, reason)
        for rule, calls in rules.calls.items():
            calls.close([rules.parameters(rule)[given.name] for given in rule.inputs])

    def _count_calls(self, rule: ast.Rule) -> None:
        self._rules.variables(rule)
        for output in rule.outputs:
            for binding in (each for each in output.bindings if self._program.effects(each)):
                try:
                    self.of_binding(output, binding)
                except Unsupported:
                    continue
        self._action(rule)


def phase_of(rule: ast.Rule, rules: Rules) -> Phase:
    return "match" if rule in rules.program.early_rules else "apply"


def _written_names(sites: Iterable[ocl.Node]) -> Iterator[str]:
    for node in (node for site in sites for node in ocl.walk(site)):
        match node:
            case ast.ReverseBinding():
                yield node.feature
            case ast.Assignment(place=ocl.Navigation() as place) if not ocl.is_this_module(place.source):
                yield place.name


class _Acting:
    """Translates the reverse bindings and the `do` block of one rule."""

    def __init__(self, writes: Writes, rules: Rules, rule: ast.Rule, *, strict: bool) -> None:
        self._writes, self._rules, self._rule, self._strict = writes, rules, rule, strict
        self._action, self._counter = _Action(), count()
        self._top: ocl.Node = rule
        self._step: tuple[int, ...] = ()

    def run(self, steps: dict[ocl.Node, tuple[int, ...]]) -> _Action:
        rules, rule = self._rules, self._rule
        sites: list[tuple[ast.Output | None, ocl.Node]] = [
            (output, each) for output in rule.outputs for each in output.reverse
        ]
        sites += [(None, statement) for statement in rule.action]
        if not sites or (pattern := rules.pattern(rule)).condition is FALSE:
            return self._action
        translator, scope = rules.running(phase_of(rule, rules), pattern.path, strict=self._strict), rules.scope(rule)
        changing = {
            **scope,
            **{name: Unsupported(f"the variable {name}, which is assigned to,") for name in rule.assigned},
        }
        for output, self._top in sites:
            self._step = steps[self._top]
            self._guarded(self._top, translator, scope if output else changing, output, is_repeated=False)
        return self._action

    def _guarded(
        self,
        node: ocl.Node,
        translator: Translator,
        scope: Scope,
        output: ast.Output | None = None,
        *,
        is_repeated: bool,
    ) -> None:
        """What cannot be encoded leaves unknown just the features that it names, and the rules that it calls."""
        try:
            if isinstance(node, ast.ReverseBinding):
                assert output
                self._reverse(node, translator, scope, output)
            else:
                assert isinstance(node, ast.Statement)
                self._statement(node, translator, scope, is_repeated=is_repeated)
        except Unsupported as error:
            reason = Unsupported(error.construct, error.node or node)
            if self._strict:
                raise reason from None
            self._rules.leave_open(node, reason)
            self._action.unknown |= dict.fromkeys(_written_names([node]), reason)

    def _fault(self, path: Path, condition: Term) -> None:
        if self._strict:
            self._action.faults.setdefault(self._top, []).append(path.sometimes(condition))

    def _statement(self, node: ast.Statement, translator: Translator, scope: Scope, *, is_repeated: bool) -> None:
        path = translator.path
        match node:
            case ast.Assignment(place=ocl.Navigation() as place) if not ocl.is_this_module(place.source):
                owners = translator.value(place.source, scope)
                value = self._writes.written(translator, node.value, scope, None)
                if owners.shape != "one":
                    raise Unsupported("assigning to a feature of a collection")
                self._fault(
                    path, or_(value.invalid, not_(owners.some(lambda item: TRUE if isinstance(item, Made) else FALSE)))
                )
                self._write(owners.options, place.name, value, node, path, is_repeated=is_repeated)
            case ast.Evaluation(expression=value_node) | ast.Assignment(value=value_node):
                if self._strict or self._rules.program.effects(value_node):
                    self._fault(path, translator.value(value_node, scope).invalid)
            case ast.Choice():
                test = translator.value(node.condition, scope)
                self._fault(path, test.neither)
                for when, branch in ((test.true, node.then), (test.false, node.otherwise)):
                    self._block(
                        branch if when is not FALSE else (), translator.where(when), scope, is_repeated=is_repeated
                    )
            case ast.Loop():
                items = flat(translator.value(node.source, scope))
                self._fault(path, items.invalid)
                for option in occurrences(items, path).options:
                    item = scope[node.variable] if node.variable in self._rule.assigned else single(option.item)
                    self._block(node.body, translator.within(option), {**scope, node.variable: item}, is_repeated=True)
            case _:
                assert_never(node)

    def _block(
        self, statements: Sequence[ast.Statement], translator: Translator, scope: Scope, *, is_repeated: bool
    ) -> None:
        for statement in statements:
            self._guarded(statement, translator, scope, is_repeated=is_repeated)

    def _reverse(self, node: ast.ReverseBinding, translator: Translator, scope: Scope, output: ast.Output) -> None:
        owners = translator.value(node.owner, scope)
        if self._strict or isinstance(value := scope[output.name], Unsupported):
            raise Unsupported("a reverse binding")
        self._write(list(self._rules.resolved(owners)), node.feature, value, node, translator.path, is_repeated=True)

    def _write(
        self, owners: Sequence[Option], name: str, value: Value, site: ocl.Node, path: Path, *, is_repeated: bool
    ) -> None:
        pattern = self._rules.pattern(self._rule)
        for option in owners:
            if isinstance(owner := option.item, Made) and (feature := owner.cls.features.get(name)):
                inner = path.within(option)
                shaped, clears = self._writes.shaped(value.copy(), feature, site, path)
                clears = TRUE if isinstance(site, ast.Assignment) and site.replaces else clears
                repeats = is_repeated or inner.variables != pattern.variables
                is_own = (
                    not repeats and owner.rule is self._rule and owner.match == pattern.match and not owner.output.each
                )
                step, when = (*self._step, next(self._counter)), Path(inner.steps[1:]).condition
                write = Write(
                    self._rule, step, inner.variables, inner.condition, owner, shaped, clears, is_own, repeats, when
                )
                self._action.writes.setdefault(feature, []).append(write)
