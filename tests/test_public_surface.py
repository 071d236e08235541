"""What users' programs may rely on. To change it on purpose: `python -m tests.test_public_surface`."""

import inspect
import json
from importlib import import_module

import click

from holdtrue import cli
from tests.support import ROOT, run_process

PINNED = ROOT / "tests" / "public_surface.txt"
PACKAGES = ["holdtrue", *(f"holdtrue.{name}" for name in ("contracts", "reach", "requirements", "transform"))]


def signature(function):
    """Annotations are left out, since they name private types."""
    whole = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in whole.parameters.values()]
    return str(inspect.Signature(bare))


def library_lines():
    for package in PACKAGES:
        module = import_module(package)
        for name in sorted(module.__all__):
            value = getattr(module, name)
            yield f"{package}.{name}{signature(value)}"
            for member, inner in sorted(vars(value).items()) if inspect.isclass(value) else ():
                if not member.startswith("_"):
                    yield f"{package}.{name}.{member}{signature(inner) if inspect.isfunction(inner) else ''}"


def command_lines(command, path):
    yield path
    for option in command.params:
        choices = f" {{{','.join(option.type.choices)}}}" if isinstance(option.type, click.Choice) else ""
        yield f"{path} {' '.join([*option.opts, *option.secondary_opts])}{choices}"
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        yield from command_lines(command.get_command(None, name), f"{path} {name}")


def finding_lines():
    arguments = "check", "rules.py", "orders=orders.csv", "payments=payments.csv", "--format=jsonl"
    for line in run_process(*arguments, cwd=ROOT / "examples" / "orders").stdout.splitlines():
        finding = json.loads(line)
        evidence = finding["evidence"]
        inner = {"evidence": [evidence], "location": [finding.get("location") or {}]}
        inner["evidence.bindings.*"] = evidence.get("bindings", {}).values()
        inner["evidence.rules.*"] = evidence.get("rules", [])
        yield from (f"{finding['kind']}: {key}" for key in finding)
        yield from (f"{finding['kind']}: {at}.{key}" for at, parts in inner.items() for part in parts for key in part)


def surface():
    return [*library_lines(), *command_lines(cli.holdtrue, "holdtrue"), *sorted(set(finding_lines()))]


def test_the_public_surface_is_as_pinned():
    assert surface() == PINNED.read_text("utf-8").splitlines()


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in surface()), "utf-8")
