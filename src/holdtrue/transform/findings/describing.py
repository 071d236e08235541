"""Elements and models in words."""

from __future__ import annotations

from typing import Any

from holdtrue.transform.interpreter.checking import Breach
from holdtrue.transform.interpreter.execution import Conflict, Execution
from holdtrue.transform.interpreter.values import Value, shown
from holdtrue.transform.language.printing import literal
from holdtrue.transform.models.metamodel import Attribute
from holdtrue.transform.models.model import Element, Models, elements_of
from holdtrue.transform.models.records import labels

_MOST_LISTED = 8


class Describer:
    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        self._labels = labels(execution.sources) | labels(execution.targets)

    def label(self, value: Value) -> str:
        return (isinstance(value, Element) and self._labels.get(value)) or shown(value)

    def located(self, value: Value) -> str:
        """Label a value, with its line in the source file if it has one."""
        place = value.location if isinstance(value, Element) else None
        return f"{self.label(value)} at {place.file}:{place.line}" if place else self.label(value)

    def origin(self, element: Element) -> str | None:
        match = self._execution.origins.get(element)
        inputs = f" from {', '.join(map(self.located, match.inputs))}" if match and match.inputs else ""
        return f"by {match.rule.name}{inputs}" if match else None

    def models(self, models: Models) -> list[str]:
        return [f"{each.model.name}: " * (len(models) > 1) + self.element(each) for each in elements_of(models)]

    def element(self, element: Element) -> str:
        parts = []
        for name, feature in element.cls.stored.items():
            if isinstance(feature, Attribute):
                values = list(map(literal, element.values(feature)))
            else:
                values = list(map(self.label, element.linked(feature)))
            if values:
                parts.append(f"{name} = {_listed(values) if feature.many else values[0]}")
        origin = self.origin(element)
        content = f" ({', '.join(parts)})" if parts else ""
        return self.located(element) + content + (f", {origin}" if origin else "")

    def breach(self, breach: Breach) -> dict[str, Any]:
        elements = {
            name: self.element(value) if isinstance(value, Element) else shown(value)
            for name, value in breach.variables.items()
        }
        attributes = {name: _attributes(value) for name, value in breach.variables.items()}
        return {"elements": elements, "attributes": attributes, "fault": breach.fault and breach.fault.message}

    def conflict(self, conflict: Conflict) -> str:
        elements = ", ".join(map(self.located, conflict.elements))
        return f"{conflict.first.name} and {conflict.second.name} both match {elements}"


def _attributes(value: Value) -> str:
    """An element without its number, place and links, which change when other elements come and go."""
    if not isinstance(value, Element):
        return shown(value)
    own = ((name, value.values(each)) for name, each in value.cls.stored.items() if isinstance(each, Attribute))
    parts = (f"{name} = {', '.join(map(literal, values))}" for name, values in own if values)
    return f"{value.cls.name} ({'; '.join(sorted(parts))})"


def _listed(values: list[str]) -> str:
    more = f", and {len(values) - _MOST_LISTED} more" if len(values) > _MOST_LISTED else ""
    return f"[{', '.join(values[:_MOST_LISTED])}{more}]"
