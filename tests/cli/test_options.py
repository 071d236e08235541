"""The commands are one tool: an option means the same wherever it stands."""

from collections import defaultdict

import click

from holdtrue import cli
from tests.support import ROOT


def options_by_name():
    def commands(command):
        return (
            [c for name in command.list_commands(None) for c in commands(command.get_command(None, name))]
            if isinstance(command, click.Group)
            else [command]
        )

    found = defaultdict(list)
    for command in commands(cli.holdtrue):
        for option in command.params:
            for name in option.opts:
                if name.startswith("--"):
                    found[name].append(option)
    return found


def test_a_name_takes_one_kind_of_value():
    def kind(option):
        is_word = isinstance(option.type, click.Choice) or option.type is click.STRING
        return "flag" if option.is_flag else "word" if is_word else option.type.name

    assert {name for name, options in options_by_name().items() if len(set(map(kind, options))) > 1} == set()


def test_a_name_has_one_short_form():
    def short(option):
        return tuple(name for name in option.opts if not name.startswith("--"))

    assert {name for name, options in options_by_name().items() if len(set(map(short, options))) > 1} == set()


def test_a_saved_witness_breaks_its_postcondition_when_it_is_run(holdtrue, folder):
    library = ROOT / "examples" / "library"
    models = (
        f"--source={library}/Library.ecore",
        f"--target={library}/Site.ecore",
        f"--contracts={library}/contracts.ocl",
    )
    assert holdtrue("transform", "verify", library / "Library2Site.atl", *models, "--save-witnesses=found")[0] == 1
    statuses = {
        holdtrue("transform", "run", library / "Library2Site.atl", path, *models)[0] for path in folder.glob("found/*")
    }
    assert statuses == {1}


def test_a_drawing_can_mark_the_path_to_any_state(holdtrue):
    model = ROOT / "examples" / "reach" / "drone.dot"
    status, picture, _ = holdtrue("reach", "draw", model, "--path-to=landing")
    assert (status, picture != holdtrue("reach", "draw", model)[1]) == (0, True)
