"""What every command does around its own function."""

import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from skinedge.cli.help import Command
from skinedge.cli.options import LABELS, RESULT_FILES
from skinedge.support.console import is_silent
from skinedge.support.errors import InputError

if TYPE_CHECKING:
    from skinedge.data.options import LabelOptions

Function = Callable[..., object]


def command(*parameters: click.Parameter, name: str = "") -> Callable[[Function], Command]:
    """A command that shows the result which its function returns, and exits with its code.

    The function gets `LABELS` as one argument, `labels`, and none of `RESULT_FILES`.
    """
    files = [str(each.name) for each in RESULT_FILES if each in parameters]

    def make(function: Function) -> Command:
        def run(**parsed: Any) -> None:
            given = {key: _listed(value) for key, value in parsed.items()}
            paths = {each: path for each in files if (path := given.pop(each))}
            if paths and not is_silent():
                _clear(paths, given)
            if LABELS[0] in parameters:
                of_labels = {str(each.name): given.pop(str(each.name)) for each in LABELS}
                given["labels"] = _label_options(**of_labels)
            if result := function(**given):
                _show_and_save(result, paths)
                sys.exit(getattr(result, "exit_code", 0))

        title = name or function.__name__
        return Command(title, callback=run, params=list(parameters), help=function.__doc__)

    return make


def _listed(value: object) -> Any:
    """A repeatable option that was not given is None, like any other."""
    return (list(value) or None) if isinstance(value, tuple) else value


def _label_options(
    mapped: list[str] | None, ignore_label: list[str] | None, **given: Any
) -> "LabelOptions":
    from skinedge.data.options import LabelOptions

    classes: dict[str, str] = {}
    for rule in mapped or ():
        label, equals, code = map(str.strip, rule.rpartition("="))
        if not (equals and code) or classes.setdefault(label, code) != code:
            raise InputError(f"--map {rule}: give each label one class, as in mm=MEL.")
    return LabelOptions(map=classes, ignore_labels=tuple(ignore_label or ()), **given)


def _clear(paths: dict[str, Path], arguments: dict[str, Any]) -> None:
    from skinedge.artifacts.result_files import clear_result_files

    others = {key: arguments[key] for key in ("predictions", "report") if arguments.get(key)}
    inputs = (value for key, value in arguments.items() if key not in others)
    clear_result_files([*paths.values(), *others.values()], inputs)


def _show_and_save(result: Any, paths: dict[str, Path]) -> None:
    """A closed pipe must not cost the files, nor a full disk the tables."""
    from skinedge.artifacts.result_files import write_result_file
    from skinedge.views import formats, verdicts

    renderers: dict[str, Callable[[], str]] = {
        # A list of numbers goes on one line: raw outputs would otherwise take a million.
        "json": lambda: re.sub(r"\n +(?=[-\d])", "", result.as_json()) + "\n",
        "junit": lambda: formats.as_junit(verdicts.junit_suites(result)),
        "markdown": lambda: formats.as_markdown(verdicts.pull_request(result)),
    }
    try:
        formats.show(result.view())
    finally:
        for kind, path in () if is_silent() else paths.items():
            write_result_file(path, renderers[kind]())
