"""What Eclipse knows without a file: the Ecore metamodel, and how UML2 derives its features."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from html import escape

from holdtrue.core import XmlElement, parse_xml

ECORE = "http://www.eclipse.org/emf/2002/Ecore"
UML2 = "http://www.eclipse.org/uml2/"

# A feature is `name: Type`, then * for many, `owns`, ~opposite and =default.
_ECORE_CLASSES = {
    "EObject": "",
    "abstract EModelElement": "eAnnotations: EAnnotation* owns ~eModelElement",
    "EAnnotation < EModelElement": """source: EString, details: EStringToStringMapEntry* owns,
        eModelElement: EModelElement ~eAnnotations, contents: EObject* owns, references: EObject*""",
    "EFactory < EModelElement": "ePackage: EPackage",
    "EStringToStringMapEntry": "key: EString, value: EString",
    "abstract ENamedElement < EModelElement": "name: EString",
    "EPackage < ENamedElement": """nsURI: EString, nsPrefix: EString, eClassifiers: EClassifier* owns ~ePackage,
        eSubpackages: EPackage* owns ~eSuperPackage, eSuperPackage: EPackage ~eSubpackages""",
    "abstract EClassifier < ENamedElement": """instanceClassName: EString, instanceTypeName: EString,
        ePackage: EPackage ~eClassifiers, eTypeParameters: ETypeParameter* owns""",
    "EClass < EClassifier": """abstract: EBoolean, interface: EBoolean, eSuperTypes: EClass*,
        eOperations: EOperation* owns ~eContainingClass,
        eStructuralFeatures: EStructuralFeature* owns ~eContainingClass, eGenericSuperTypes: EGenericType* owns,
        eAttributes: EAttribute*, eReferences: EReference*, eAllSuperTypes: EClass*,
        eAllStructuralFeatures: EStructuralFeature*, eAllAttributes: EAttribute*, eAllReferences: EReference*,
        eAllContainments: EReference*, eAllOperations: EOperation*, eIDAttribute: EAttribute""",
    "EDataType < EClassifier": "serializable: EBoolean =true",
    "EEnum < EDataType": "eLiterals: EEnumLiteral* owns ~eEnum",
    "EEnumLiteral < ENamedElement": "value: EInt, literal: EString, eEnum: EEnum ~eLiterals",
    "abstract ETypedElement < ENamedElement": """ordered: EBoolean =true, unique: EBoolean =true, lowerBound: EInt,
        upperBound: EInt =1, many: EBoolean, required: EBoolean, eType: EClassifier, eGenericType: EGenericType owns""",
    "EOperation < ETypedElement": """eContainingClass: EClass ~eOperations, eTypeParameters: ETypeParameter* owns,
        eParameters: EParameter* owns ~eOperation, eExceptions: EClassifier*, eGenericExceptions: EGenericType* owns""",
    "EParameter < ETypedElement": "eOperation: EOperation ~eParameters",
    "abstract EStructuralFeature < ETypedElement": """changeable: EBoolean =true, volatile: EBoolean,
        transient: EBoolean, defaultValueLiteral: EString, unsettable: EBoolean, derived: EBoolean,
        eContainingClass: EClass ~eStructuralFeatures""",
    "EAttribute < EStructuralFeature": "iD: EBoolean, eAttributeType: EDataType",
    "EReference < EStructuralFeature": """containment: EBoolean, container: EBoolean, resolveProxies: EBoolean =true,
        eOpposite: EReference, eReferenceType: EClass, eKeys: EAttribute*""",
    "EGenericType": """eUpperBound: EGenericType owns, eTypeArguments: EGenericType* owns,
        eLowerBound: EGenericType owns, eTypeParameter: ETypeParameter, eClassifier: EClassifier""",
    "ETypeParameter < ENamedElement": "eBounds: EGenericType* owns",
}
_WITH_INHERITED = "self.eAllSuperTypes->asSequence()->append(self)->collect(c | c.{})->asOrderedSet()"
_ECORE_DERIVED = {
    "eAttributes": "self.eStructuralFeatures->select(f | f.oclIsKindOf(EAttribute))",
    "eReferences": "self.eStructuralFeatures->select(f | f.oclIsKindOf(EReference))",
    "eAllSuperTypes": "self.eSuperTypes->collect(c | c.eAllSuperTypes->asSequence()->append(c))->asOrderedSet()",
    "eAllStructuralFeatures": _WITH_INHERITED.format("eStructuralFeatures"),
    "eAllAttributes": _WITH_INHERITED.format("eAttributes"),
    "eAllReferences": _WITH_INHERITED.format("eReferences"),
    "eAllOperations": _WITH_INHERITED.format("eOperations"),
    "eAllContainments": "self.eAllReferences->select(r | r.containment)",
    "eIDAttribute": "self.eAllAttributes->any(a | a.iD)",
    "many": "self.upperBound > 1 or self.upperBound = -1",
    "required": "self.lowerBound > 0",
    "eAttributeType": "self.eType",
    "eReferenceType": "self.eType",
    "container": "if self.eOpposite.oclIsUndefined() then false else self.eOpposite.containment endif",
}
_PRIMITIVES = ("boolean", "byte", "char", "double", "float", "int", "long", "short")
_JAVA_NAMES = {
    **{f"E{name.capitalize()}": name for name in _PRIMITIVES},
    **{f"E{name}Object": f"java.lang.{name}" for name in ("Boolean", "Byte", "Character", "Double", "Float")},
    **{f"E{name}Object": f"java.lang.{name}" for name in ("Integer", "Long", "Short")},
    **{f"E{name}": f"java.math.{name}" for name in ("BigDecimal", "BigInteger")},
    **{f"E{name}": f"java.util.{name}" for name in ("Date", "Map")},
    "EString": "java.lang.String",
    "EJavaObject": "java.lang.Object",
    "EJavaClass": "java.lang.Class",
    "EByteArray": "byte[]",
    **{f"E{name}": name for name in ("DiagnosticChain", "EList", "Enumerator", "FeatureMap", "FeatureMapEntry")},
    **{f"E{name}": name for name in ("InvocationTargetException", "Resource", "ResourceSet", "TreeIterator")},
}

_BOUND = (
    "if self.{0}.oclIsUndefined() then 1 else if self.{0}.value.oclIsUndefined() then 0 else self.{0}.value endif endif"
)
# Unions, and subsets that select by type, are worked out from the metamodel's annotations.
UML2_DERIVED = {
    "Element.owner": "self.refImmediateComposite()",
    "MultiplicityElement.lower": _BOUND.format("lowerValue"),
    "MultiplicityElement.upper": _BOUND.format("upperValue"),
    "NamedElement.qualifiedName": """if self.name.oclIsUndefined() or self.namespace.oclIsUndefined() then self.name
        else if self.namespace.qualifiedName.oclIsUndefined() then null
        else self.namespace.qualifiedName + '::' + self.name endif endif""",
    "Namespace.importedMember": """self.elementImport.importedElement->union(self.packageImport.importedPackage
        .ownedMember->select(m | m.visibility = #public))->asOrderedSet()""",
    "Classifier.general": "self.generalization.general->excluding(null)",
    "Classifier.inheritedMember": "self.general.member->reject(m | m.visibility = #private)->asOrderedSet()",
    "Class.superClass": "self.general->select(c | c.oclIsKindOf(Class))",
    "Association.endType": "self.memberEnd.type->excluding(null)->asOrderedSet()",
    "Property.isComposite": "self.aggregation = #composite",
    "Property.opposite": """if self.association.oclIsUndefined() then null
        else if self.association.memberEnd->size() = 2 and self.owningAssociation.oclIsUndefined()
        then self.association.memberEnd->any(e | e <> self and e.owningAssociation.oclIsUndefined())
        else null endif endif""",
    "Property.default": """if self.defaultValue.oclIsUndefined() then null
        else self.defaultValue.value.toString() endif""",
    "Operation.type": """let result = self.ownedParameter->any(p | p.direction = #return)
        in if result.oclIsUndefined() then null else result.type endif""",
    "State.isComposite": "self.region->notEmpty()",
    "State.isOrthogonal": "self.region->size() > 1",
    "State.isSimple": "self.region->isEmpty() and self.submachine.oclIsUndefined()",
    "State.isSubmachineState": "not self.submachine.oclIsUndefined()",
    "Vertex.incoming": "Transition.allInstances()->select(t | t.target = self)",
    "Vertex.outgoing": "Transition.allInstances()->select(t | t.source = self)",
}
# Setting one of these adds an element: to this feature, of this class, and with the value in this feature of its own.
UML2_SETTERS = {
    "Class.superClass": ("generalization", "Generalization", "general"),
    "Classifier.general": ("generalization", "Generalization", "general"),
    "MultiplicityElement.lower": ("lowerValue", "LiteralInteger", "value"),
    "MultiplicityElement.upper": ("upperValue", "LiteralUnlimitedNatural", "value"),
    "Property.default": ("defaultValue", "LiteralString", "value"),
}


def is_ecore(document: str) -> bool:
    """Whether a pointer's document is Ecore itself, by its URI or by its place in Eclipse."""
    return document == ECORE or document.endswith("org.eclipse.emf.ecore/model/Ecore.ecore")


@cache
def ecore_document() -> XmlElement:
    """Ecore as an `.ecore` file, so that it can be read both as a metamodel and as a model."""
    start = f'<ecore:EPackage xmlns:ecore="{ECORE}" name="ecore" nsURI="{ECORE}" nsPrefix="ecore">'
    return parse_xml("\n".join([start, *_classifiers(), "</ecore:EPackage>"]), ECORE)


def _classifiers() -> Iterator[str]:
    for head, body in _ECORE_CLASSES.items():
        name, _, parent = head.removeprefix("abstract ").partition(" < ")
        more = f'abstract="{head.startswith("abstract")}"' + (f' eSuperTypes="#//{parent}"' if parent else "")
        yield f'<eClassifiers xsi:type="ecore:EClass" name="{name}" {more}>'
        yield from (
            _feature(*found) for found in re.findall(r"(\w+): (\w+)(\*?)( owns)?(?: ~(\w+))?(?: =(\w+))?", body)
        )
        yield "</eClassifiers>"
    for name, java_name in _JAVA_NAMES.items():
        yield f'<eClassifiers xsi:type="ecore:EDataType" name="{name}" instanceClassName="{java_name}"/>'


def _feature(name: str, type_: str, many: str, owns: str, opposite: str, default: str) -> str:
    attributes = {
        "xsi:type": "ecore:EAttribute" if type_ in _JAVA_NAMES else "ecore:EReference",
        "name": name,
        "eType": f"#//{type_}",
        "upperBound": many and "-1",
        "containment": owns and "true",
        "eOpposite": opposite and f"#//{type_}/{opposite}",
        "defaultValueLiteral": default,
    }
    inside = ""
    if name in _ECORE_DERIVED:
        detail = f'<details key="derivation" value="{escape(_ECORE_DERIVED[name])}"/>'
        inside = f'<eAnnotations source="{ECORE}/OCL">{detail}</eAnnotations>'
    spelt = " ".join(f'{key}="{value}"' for key, value in attributes.items() if value)
    return f"<eStructuralFeatures {spelt}>{inside}</eStructuralFeatures>"
