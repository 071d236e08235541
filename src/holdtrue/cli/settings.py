"""A project's settings for `holdtrue check`, in `holdtrue.toml` or `pyproject.toml`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from holdtrue.core import Location, UsageError, name_hint, read_text
from holdtrue.tables import Conventions

_ABOUT_DATA = {"rules_file", "on_error", "until", *Conventions.__slots__}
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class CommandWithSettings(click.Command):
    """The settings are the defaults of its parameters, so the command line wins."""

    def __init__(self, *arguments: Any, keys_of: click.Command | None = None, **options: Any) -> None:
        """With `keys_of`, the settings are that command's, and this one takes those that say how data is read."""
        super().__init__(*arguments, **options)
        self.keys_of = keys_of

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        found = None if ctx.resilient_parsing or {"-h", "--help"} & set(args) else _nearest(Path.cwd())
        if found is None:
            return super().parse_args(ctx, args)
        settings = _Settings(*found)
        ctx.default_map = settings.defaults(self.keys_of or self, ctx)
        if self.keys_of:
            ctx.default_map = {name: value for name, value in ctx.default_map.items() if name in _ABOUT_DATA}
        rest = super().parse_args(ctx, args)
        rules, given = ctx.default_map.get("rules_file"), ctx.params["rules_file"]
        if rules and given != rules and not given.lower().endswith(".py"):  # only data was given
            ctx.params.update(rules_file=rules, data=(given, *ctx.params["data"]))
        if not rules or os.path.realpath(ctx.params["rules_file"]) == os.path.realpath(rules):
            ctx.params["data"] += settings.data_beside(ctx.params["data"])
        return rest


def _nearest(start: Path) -> tuple[str, Mapping[str, Any]] | None:
    """Find the settings in `start` or the closest folder above it, up to the root of its repository."""
    for folder in (start, *start.parents):
        for name in ("holdtrue.toml", "pyproject.toml"):
            file = os.path.relpath(folder / name)
            if os.path.isfile(file) and (table := _table_in(file)) is not None:
                return file, table
        if (folder / ".git").exists():
            break
    return None


def _table_in(file: str) -> Any:
    text, is_own = read_text(file, UsageError), file.endswith("holdtrue.toml")
    if not (is_own or "holdtrue" in text):
        return None
    import tomllib

    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"this is not valid TOML: {error}", Location(file)) from None
    return table if is_own else table.get("tool", {}).get("holdtrue")


class _Settings:
    def __init__(self, file: str, table: Any) -> None:
        self._file, self._table = file, table
        self._require(isinstance(table, dict), "tool.holdtrue must be a table")
        self._require(isinstance(table.get("sources", {}), dict), 'sources must be a table of NAME = "FILE"')

    def _require(self, condition: bool, problem: str, hint: str | None = None) -> None:
        if not condition:
            raise UsageError(problem, Location(self._file), hint)

    def defaults(self, command: click.Command, ctx: click.Context) -> dict[str, Any]:
        """Map the command's parameters to their settings. A key is a long option without its dashes."""
        parameters = {flag[2:]: each for each in command.params for flag in each.opts if flag.startswith("--")}
        parameters["rules"] = next(each for each in command.params if each.name == "rules_file")
        defaults = {}
        for key, value in self._table.items():
            if key != "sources":
                parameter = parameters.get(key.replace("_", "-"))
                hint = name_hint(key, [*parameters, "sources"], "settings")
                self._require(parameter is not None, f"there is no setting {key!r}", hint)
                assert parameter
                defaults[str(parameter.name)] = self._value(key, value, parameter, ctx)
        return defaults

    def _value(self, key: str, value: Any, parameter: click.Parameter, ctx: click.Context) -> Any:
        values = value if parameter.multiple and isinstance(value, list) else [value]
        self._require(not any(isinstance(each, list | dict) for each in values), f"{key} takes one plain value")
        texts = [self._path(each) if isinstance(parameter.type, click.Path) else str(each) for each in values]
        if parameter.metavar == "[NAME=]FILE":
            texts = [name + sign + self._path(file) for name, sign, file in (text.rpartition("=") for text in texts)]
        try:
            parameter.type_cast_value(ctx, value := texts if parameter.multiple else texts[0])
        except click.BadParameter as error:
            raise UsageError(f"{key}: {error.message}", Location(self._file)) from None
        return value

    def data_beside(self, given: tuple[str, ...]) -> tuple[str, ...]:
        """Make arguments for the sources that the command line leaves out. Data without a name replaces them all."""
        sources = self._table.get("sources", {})
        if not all(re.match(r"[^/=]+=", argument) and not os.path.exists(argument) for argument in given):
            return ()
        named = {argument.partition("=")[0] for argument in given}
        files = {
            name: each if isinstance(each, list) else [each] for name, each in sources.items() if name not in named
        }
        return tuple(f"{name}={self._path(file)}" for name, group in files.items() for file in group)

    def _path(self, value: Any) -> str:
        """A path starts at the folder of the settings, and `${NAME}` in it is a variable of the environment."""
        self._require(isinstance(value, str), f"a file is named by a string, not by {value!r}")
        for name in _VARIABLE.findall(value):
            self._require(name in os.environ, f"the environment variable {name} is not set")
        path = _VARIABLE.sub(lambda variable: os.environ[variable[1]], value)
        return path if path == "-" or "://" in path else os.path.join(os.path.dirname(self._file), path)
