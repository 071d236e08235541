"""How other people run their modules: Eclipse's launch files, and Ant's build files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree


@dataclass
class Configuration:
    module: str
    paths: dict[str, str]  # of each model and metamodel, by its name in the module
    libraries: list[str] = field(default_factory=list)
    superimposed: list[str] = field(default_factory=list)


def of_launch(file: Path) -> Configuration | None:
    settings = {node.get("key"): node for node in ElementTree.parse(file).getroot()}
    if "ATL File Name" not in settings:
        return None
    paths = {entry.get("key"): entry.get("value", "") for entry in settings["Path"]}
    libraries, superimposed = (
        [_source(each.get("value")) for each in settings.get(key, ())] for key in ("Libs", "Superimpose")
    )
    return Configuration(settings["ATL File Name"].get("value"), paths, libraries, superimposed)


def of_build(file: Path) -> Iterator[Configuration]:
    """Only the steps whose paths are constants or properties. A model that is read through a parser has no path."""
    nodes, properties = list(ElementTree.parse(file).iter()), {}

    def text(node, name):
        return re.sub(r"\$\{(.*?)\}", lambda found: properties.get(found[1], found[0]), node.get(name, ""))

    for node in (node for node in nodes if node.tag == "property"):
        if (listed := file.parent / text(node, "file")).is_file():
            for name, value in re.findall(r"(?m)^([\w.]+)\s*=\s*(.*?)\s*$", listed.read_text("latin-1")):
                properties.setdefault(name, text(ElementTree.Element("", value=value), "value"))
        properties.setdefault(node.get("name"), text(node, "value"))
    keys = {"am3.loadModel": "name", "am3.saveModel": "model"}
    files = {text(node, keys[node.tag]): text(node, "path") for node in nodes if node.tag in keys and not len(node)}
    for node in (node for node in nodes if node.tag == "am3.atl"):
        models = (each for each in node if each.tag.lower() in ("inmodel", "outmodel"))
        paths = {text(each, "name"): text(each, "path") or files.get(text(each, "model"), "") for each in models}
        yield Configuration(_source(text(node, "path")), paths)


def _source(compiled: str) -> str:
    return re.sub(r"\.asm$", ".atl", compiled)
