"""The paper's four transition operators (its section 3.1). Each returns new text, with comments and layout kept."""

from __future__ import annotations

from holdtrue.core import UsageError, name_hint
from holdtrue.transform.language.declarations import Extent, Rule, Unit


def added(module: Unit, name: str, inputs: str, outputs: str) -> str:
    if _rule(module, name):
        return module.text
    return f"{module.text.rstrip()}\n\nrule {name} {{\n  from {inputs} (false)\n  to {outputs}\n}}\n"


def deleted(module: Unit, name: str) -> str:
    rule = _rule(module, name)
    return _replaced(module, rule.extent, "") if rule else module.text


def filtered(module: Unit, name: str, guard: str) -> str:
    if (rule := _rule(module, name)) and "called" in rule.modifiers:
        raise UsageError(f"{name} is a called rule, which has no guard", rule.span)
    return _replaced(module, rule.guard_extent, f" ({guard})") if rule else module.text


def bound(module: Unit, name: str, output_name: str, feature: str, value: str) -> str:
    if (rule := _rule(module, name)) is None:
        return module.text
    outputs = {output.name: output for output in rule.outputs}
    if output_name not in outputs:
        hint = name_hint(output_name, outputs, "outputs")
        raise UsageError(f"{name} has no output named {output_name!r}", rule.span, hint)
    output, text = outputs[output_name], f"{feature} <- {value}"
    if earlier := [binding for binding in output.bindings if binding.feature == feature]:
        return _replaced(module, earlier[-1].extent, text)
    if output.bindings:
        end = output.bindings[-1].extent[1]
        return _replaced(module, (end, end), f", {text}")
    end = output.extent[1]
    if module.text[end - 1] == ")":
        return _replaced(module, (end - 1, end - 1), text)
    return _replaced(module, (end, end), f" ({text})")


def _rule(module: Unit, name: str) -> Rule | None:
    return next((rule for rule in module.rules if rule.name == name), None)


def _replaced(module: Unit, extent: Extent, text: str) -> str:
    return module.text[: extent[0]] + text + module.text[extent[1] :]
