"""Reads a user's topology from JSON. Every complaint names its field."""

import difflib
import json
from pathlib import Path
from typing import Any, Collection

from . import UsageError
from .topology import MOST_CLIENTS, SHAPE_LIMITS, Link, Place, Shape, ShapeChanges, Topology

MOST_BYTES = 1 << 20
MOST_SWITCHES = 32
HOST_FIELDS = {"zookeepers": "zk", "brokers": "broker", "publishers": "pub", "subscribers": "sub"}


class Mistake(Exception):
    def __init__(self, field: str, what: str) -> None:
        super().__init__(f"{field}: {what}")


def load(path: Path) -> Topology:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise Mistake("the file", "is larger than 1 MiB")
        return _topology(json.loads(data, object_pairs_hook=_without_repeats), path.stem)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}: line {error.lineno}, column {error.colno}: this is not JSON: "
                         f"{error.msg}") from None
    except (Mistake, OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def _show(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:60]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    seen: dict[str, Any] = {}
    for key, value in pairs:
        if key in seen:
            raise Mistake(_show(key), "is given twice in one object")
        seen[key] = value
    return seen


def _hint(word: str, known: Collection[str]) -> str:
    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {_show(nearest[0])}?" if nearest else "there are " + ", ".join(known)


def _object(value: Any, field: str, required: list[str], optional: list[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Mistake(field or "the file", f"must be an object, not {_show(value)}")
    prefix = field + "." if field else ""
    for key in value:
        if key not in required + optional:
            raise Mistake(prefix + _show(key)[1:-1],
                          "is not a field; " + _hint(key, required + optional))
    for key in required:
        if key not in value:
            raise Mistake(prefix + key, "is missing")
    return value


def _items(value: Any, field: str, fewest: int, most: int) -> list[tuple[str, Any]]:
    if not isinstance(value, list):
        raise Mistake(field, f"must be a list, not {_show(value)}")
    if not fewest <= len(value) <= most:
        wanted = f"{fewest} to {most}" if fewest < most else str(most)
        raise Mistake(field, f"must have {wanted} items, not {len(value)}")
    return [(f"{field}[{index}]", item) for index, item in enumerate(value)]


def _name(value: Any, field: str) -> str:
    if not isinstance(value, str) or not 1 <= len(value) <= 60 or not value.isprintable():
        raise Mistake(field, f"must be text of 1 to 60 printable characters, not {_show(value)}")
    return value


def _shape(fields: dict[str, Any], field: str) -> ShapeChanges:
    changes = {key: fields[key] for key in SHAPE_LIMITS if key in fields}
    for key, value in changes.items():
        low, high = SHAPE_LIMITS[key]
        if type(value) not in (int, float) or not low <= value <= high:
            raise Mistake(f"{field}.{key}",
                          f"must be a number from {low} to {high}, not {_show(value)}")
    return changes


def _switch(value: Any, field: str, switches: dict[str, str]) -> str:
    if _name(value, field) not in switches:
        raise Mistake(field, f"there is no switch {_show(value)}; {_hint(value, switches)}")
    return switches[value]


def _place(value: Any, field: str, switches: dict[str, str]) -> Place:
    if not isinstance(value, dict):
        return Place(_switch(value, field, switches))
    fields = _object(value, field, ["switch"], list(SHAPE_LIMITS))
    return Place(_switch(fields["switch"], field + ".switch", switches), _shape(fields, field))


def _trunks(value: Any, switches: dict[str, str]) -> list[Link]:
    trunks = []
    island = {switch: switch for switch in switches.values()}
    for field, item in _items(value, "links", 0, MOST_SWITCHES):
        fields = _object(item, field, ["between"], list(SHAPE_LIMITS))
        start, end = (_switch(name, at, switches)
                      for at, name in _items(fields["between"], field + ".between", 2, 2))
        if island[start] == island[end]:
            raise Mistake(field + ".between", "closes a loop; the switches must form a tree")
        island = {switch: island[start] if was == island[end] else was
                  for switch, was in island.items()}
        trunks.append(Link(start, end, _shape(fields, field)))
    for name, switch in switches.items():
        if island[switch] != island["s1"]:
            raise Mistake("links", f"none leads from the first switch to {_show(name)}")
    return trunks


def _topology(value: Any, default_name: str) -> Topology:
    fields = _object(value, "", ["switches", *HOST_FIELDS], ["name", "defaults", "links"])
    switches: dict[str, str] = {}
    for field, name in _items(fields["switches"], "switches", 1, MOST_SWITCHES):
        if _name(name, field) in switches:
            raise Mistake(field, f"{_show(name)} is listed twice")
        switches[name] = f"s{len(switches) + 1}"

    places = {}
    for key, kind in HOST_FIELDS.items():
        items = _items(fields[key], key, 1, MOST_CLIENTS)
        if kind in ("zk", "broker") and len(items) not in (1, 3, 5):
            raise Mistake(key, f"must have 1, 3 or 5 items, not {len(items)}")
        places[kind] = [_place(item, field, switches) for field, item in items]

    defaults = _object(fields.get("defaults", {}), "defaults", [], list(SHAPE_LIMITS))
    return Topology(_name(fields.get("name", default_name[:60]), "name"), len(switches),
                    _trunks(fields.get("links", []), switches), places,
                    Shape(**_shape(defaults, "defaults")))
