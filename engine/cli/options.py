"""Offers the fields of an `Options` class as flags, so that each is defined once."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from engine.strategies.grid import WITH_COMMAS
from engine.util.options import Options, flag, split_list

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
    single: Collection[str] = (),
    omit: Collection[str] = (),
    defaults: dict[str, str] | None = None,
) -> Callable[[Command], Command]:
    """Replace a command's `parameter` by flags; it receives a dict of those that the user gave.

    With `lists`, each flag takes values separated by commas, and a switch may be given both ways. The help
    offers no list for those in `single`. `defaults` holds those that this command shows in place of the
    fields' own.
    """
    specs = [spec for spec in dataclasses.fields(options) if spec.name not in omit]
    listed = {spec.name for spec in specs if lists and spec.name not in WITH_COMMAS}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = [(spec, arguments.pop(spec.name)) for spec in specs]
            values = {
                spec.name: split_list(spec, value)
                if spec.name in listed and isinstance(value, str)
                else value
                for spec, value in given
                if value is not None
            }
            command(**arguments, **{parameter: values})

        kept = [item for item in inspect.signature(command).parameters.values() if item.name != parameter]
        added = [
            _parameter(
                spec,
                panel,
                spec.name in listed,
                spec.name in single,
                (defaults or {}).get(spec.name, spec.default),
            )
            for spec in specs
        ]
        keywords = [item.replace(kind=inspect.Parameter.KEYWORD_ONLY) for item in kept + added]
        wrapper.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {item.name: item.annotation for item in keywords}
        return wrapper

    return decorate


def _parameter(
    spec: dataclasses.Field[Any], panel: str, lists: bool, single: bool, default: object
) -> inspect.Parameter:
    kind, choices = spec.metadata["kind"], spec.metadata["choices"]
    metavar = "|".join(choices) or {int: "N", float: "X"}.get(kind, "TEXT")
    switches = lists and kind is bool
    info = typer.Option(
        flag(spec.name) + (f"/{flag(f'no_{spec.name}')}" if kind is bool else ""),
        help=spec.metadata["help"] + " Give both flags to run both." * switches,
        metavar="" if kind is bool else metavar + ",…" * (lists and not single),
        show_default=False if default is None or kind is bool else str(default),
        rich_help_panel=panel,
    )
    annotation: Any = Annotated[(list[bool] if switches else str if lists else kind) | None, info]
    return inspect.Parameter(spec.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
