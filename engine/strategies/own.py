"""Reads a user's strategy from TOML, which is also how a configuration and a profile hold it."""

import functools
import re
import tomllib
from collections.abc import Mapping
from typing import Any

from engine.errors import InputError
from engine.strategies.strategy import STAGES, Edge, Strategy
from engine.util.files import expand_user
from engine.util.options import unknown

_MAX_BYTES = 2**16
_NAME = re.compile(r"\w[\w.+-]{0,39}")
_LANE = re.compile(r"[a-z][a-z0-9_-]{0,14}")  # Linux keeps 15 bytes of a thread's name
_KEYS = {"name": str, "summary": str, "dedup": bool, "chunked": bool, "exact": bool, "stages": dict}
_STAGE_KEYS = {"lane": str, "after": list}
_KINDS = {str: "text in quotes", bool: "true or false", dict: "a table", list: "a list"}


def is_own(given: object) -> bool:
    return isinstance(given, str) and ("\n" in given or given.lower().endswith(".toml"))


def own_strategy(given: str) -> Strategy:
    """From a file's path, or from its text."""
    if "\n" in given:
        return _parse(given)
    try:
        with expand_user(given).open("rb") as file:
            return _parse(file.read(_MAX_BYTES + 1).decode("utf-8-sig"))
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"Cannot read the strategy {given}: {cause}") from error


@functools.lru_cache(maxsize=256)
def _parse(text: str) -> Strategy:
    if len(text) > _MAX_BYTES:
        raise InputError(f"A strategy may take {_MAX_BYTES:,} bytes at most.")
    try:
        data = _checked(tomllib.loads(text), _KEYS, "the strategy")
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"The strategy is not valid TOML: {error}.") from error
    if not _NAME.fullmatch(data.get("name", "")):
        raise InputError('Give the strategy a name of up to 40 letters, digits and dashes: name = "my-idea".')

    lanes, edges = {}, []
    for stage, entry in data.get("stages", {}).items():
        if stage not in STAGES:
            raise unknown("stage", stage, STAGES)
        lanes[stage] = _checked(entry, _STAGE_KEYS, stage).get("lane", "compute")
        if not _LANE.fullmatch(lanes[stage]):
            raise InputError(
                f"{stage} cannot have the lane {lanes[stage]!r}. Name it in up to 15 small letters, digits "
                "and dashes."
            )
        edges += [Edge.parse(stage, term) for term in entry.get("after", [])]
    if missing := [stage for stage in STAGES if stage not in lanes and stage != "relay"]:
        raise InputError(f"The strategy has no {', '.join(missing)}. Only relay may be left out of [stages].")
    for edge in edges:
        if edge.waits_for not in lanes:
            raise unknown(f"stage after which {edge.stage} comes,", edge.waits_for, lanes)
    if lanes["plan"] == lanes["step"] and not any(edge.stage == "plan" for edge in edges):
        # The lane's order says so already, but the host must hear it from a GPU.
        edges.append(Edge("plan", "step", 1))

    delayed = any(edge.ahead for edge in edges) or Edge("step", "sync", 1) in edges
    return Strategy(
        name=data["name"],
        summary=data.get("summary", ""),
        lanes=lanes,
        edges=tuple(dict.fromkeys(edges)),
        dedup=data.get("dedup", True),
        chunked=data.get("chunked", False),
        exact=data.get("exact", True) and not delayed,
    )


def _checked(table: Any, keys: Mapping[str, type], where: str) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError(f'Write {where} as {{ lane = "compute", after = ["…"] }}, not as {table!r}.')
    for key, value in table.items():
        if key not in keys:
            raise unknown(f"key of {where},", key, keys)
        if not isinstance(value, keys[key]):
            raise InputError(f"`{key}` of {where} must be {_KINDS[keys[key]]}, not {value!r}.")
    return table
