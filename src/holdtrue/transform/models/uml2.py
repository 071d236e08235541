"""The features of Eclipse's UML2, whose Java code follows the `union` and `subsets` annotations of its metamodel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Set

from holdtrue.core import Location
from holdtrue.transform.models.metamodel import Attribute, Ocl, Reference, Setter
from holdtrue.transform.models.standard import UML2_DERIVED, UML2_SETTERS

_Feature = Attribute | Reference


def derive(
    derived: Mapping[_Feature, Location], unions: Set[_Feature], supersets: Mapping[Reference, Sequence[Reference]]
) -> None:
    """Give each derived feature its OCL, and each subset the stored features that also hold its elements."""
    for subset, above in supersets.items():
        subset.supersets = [each for each in above if each not in derived]
    for feature, place in derived.items():
        text = UML2_DERIVED.get(str(feature))
        if isinstance(feature, Reference) and text is None:
            if feature in unions:
                text = _union(feature, [each for each, above in supersets.items() if feature in above])
            elif len(feature.supersets) == 1 or (feature.is_container and feature.supersets):
                text = _shaped(
                    feature, f'{_items(feature.supersets[0])}->select(x | x.oclIsKindOf("{feature.type.name}"))'
                )
            elif feature.opposite in derived and not feature.many:
                text = f'self.refImmediateComposite()->any(x | x.oclIsKindOf("{feature.type.name}"))'
        feature.derivation, feature.setter = Ocl(feature.name, text, place), _setter(feature)


def _setter(feature: _Feature) -> Setter | None:
    holder_name, class_name, name = UML2_SETTERS.get(str(feature), ("", "", ""))
    holder, cls = feature.owner.features.get(holder_name), feature.owner.metamodel.by_name.get(class_name)
    return (
        Setter(holder, cls, cls.features[name])
        if isinstance(holder, Reference) and cls and name in cls.features
        else None
    )


def _union(feature: Reference, subsets: Sequence[Reference]) -> str:
    parts = (
        f'if self.oclIsKindOf("{each.owner.name}") then {_items(each)} else Sequence{{}} endif'
        for each in subsets
        if each is not feature and not feature.owner.concrete.isdisjoint(each.owner.concrete)
    )
    return _shaped(feature, f"Sequence{{{', '.join(parts)}}}->flatten()")


def _items(feature: Reference) -> str:
    return f'self."{feature.name}"->asSequence()'


def _shaped(feature: Reference, items: str) -> str:
    return f"{items}->asOrderedSet()->asSequence()" if feature.many else f"{items}->first()"
