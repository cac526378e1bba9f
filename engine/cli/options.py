"""Offers the fields of an `Options` class as flags, so that each is defined once."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from engine.errors import InputError
from engine.util.options import Options, flag

Command = Callable[..., None]
GraphArgument = Annotated[
    str, typer.Argument(metavar="GRAPH", help="A graph's file, or the name of a sample graph.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object to standard output.")]


def with_options(
    parameter: str,
    options: type[Options],
    panel: str,
    *,
    lists: bool = False,
    omit: Collection[str] = (),
    defaults: dict[str, str] | None = None,
) -> Callable[[Command], Command]:
    """Replace a command's `parameter` by flags; it receives a dict of those that the user gave.

    With `lists`, each flag takes values separated by commas. `defaults` holds those that this command
    shows in place of the fields' own.
    """
    specs = [spec for spec in dataclasses.fields(options) if spec.name not in omit]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = [(spec, arguments.pop(spec.name)) for spec in specs]
            values = {
                spec.name: _split(spec, value) if lists and _takes_lists(spec) else value
                for spec, value in given
                if value is not None
            }
            command(**arguments, **{parameter: values})

        kept = [item for item in inspect.signature(command).parameters.values() if item.name != parameter]
        added = [
            _parameter(
                spec, panel, lists and _takes_lists(spec), (defaults or {}).get(spec.name, spec.default)
            )
            for spec in specs
        ]
        keywords = [item.replace(kind=inspect.Parameter.KEYWORD_ONLY) for item in kept + added]
        wrapper.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {item.name: item.annotation for item in keywords}
        return wrapper

    return decorate


def _takes_lists(spec: dataclasses.Field[Any]) -> bool:
    """A switch has no value to list, and the last two have commas of their own."""
    return spec.metadata["kind"] is not bool and spec.name not in ("split", "model_options")


def _parameter(spec: dataclasses.Field[Any], panel: str, lists: bool, default: object) -> inspect.Parameter:
    kind, choices = spec.metadata["kind"], spec.metadata["choices"]
    metavar = "|".join(choices) or {int: "N", float: "X"}.get(kind, "TEXT")
    info = typer.Option(
        flag(spec.name) + (f"/{flag(f'no_{spec.name}')}" if kind is bool else ""),
        help=spec.metadata["help"],
        metavar=None if kind is bool else metavar + ",…" * lists,
        show_default=False if default is None or kind is bool else str(default),
        rich_help_panel=panel,
    )
    annotation: Any = Annotated[(str if lists else kind) | None, info]
    return inspect.Parameter(spec.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _split(spec: dataclasses.Field[Any], text: str) -> list[Any]:
    try:
        return [spec.metadata["kind"](item.strip()) for item in text.split(",") if item.strip()]
    except ValueError:
        noun = "whole numbers" if spec.metadata["kind"] is int else "numbers"
        raise InputError(f"{flag(spec.name)} takes {noun} separated by commas, not {text!r}.") from None
