"""What was read from a file, as plain data that is printed before a run and stored with its result."""

from typing import TypedDict

# So many places of dropped rows, and so many sources, are printed. The stored record has them all.
MOST_PRINTED = 8


class Record(TypedDict):
    """docs/result-format.md describes each key."""

    file: str
    archive: str
    band: str
    columns: dict[str, str | None]
    passed_over: list[str]
    unit: str
    error_unit: str
    zero_point: float | None
    zero_point_from: str
    where: dict[str, list[str]]
    sources: dict[str, int]
    rows_kept: int
    rows_not_selected: int
    rows_dropped: dict[str, list[int]]
    rows_counted_as: str


def _first(items: list[str]) -> str:
    more = f" and {len(items) - MOST_PRINTED} more" if len(items) > MOST_PRINTED else ""
    return ", ".join(items[:MOST_PRINTED]) + more


def describe(record: Record) -> dict[str, str]:
    """A record in words, by heading."""
    zero, units = record["zero_point"], {"value": record["unit"], "error": record["error_unit"]}
    columns = [
        f"{role} = {name}" + (f" in {units[role]}" if units.get(role) else "") if name else f"no {role}"
        for role, name in record["columns"].items()
        if name or role == "error"
    ]
    columns += [f"passed over: {_first(record['passed_over'])}"] if record["passed_over"] else []
    rows = [f"{record['rows_kept']} kept"]
    if record["rows_not_selected"]:
        chosen = [f"{name} = {' or '.join(values)}" for name, values in record["where"].items()]
        chosen += [f"band {record['band']}"] if record["band"] else []
        rows.append(f"{record['rows_not_selected']} not of {', '.join(chosen)}")
    for reason, places in record["rows_dropped"].items():
        rows.append(f"{len(places)} dropped, {reason} ({record['rows_counted_as']} {_first(list(map(str, places)))})")
    details = ", ".join(filter(None, [record["archive"], record["band"] and f"band {record['band']}"]))
    clock = "JD" if zero == 0 else "zero point" if zero is None else f"JD − {zero:.10g}"
    return {
        "file": f"{record['file']} ({details})" if details else record["file"],
        "columns": "; ".join(columns),
        "times": f"{clock}: {record['zero_point_from']}",
        "sources": _first([f"{name} ({count})" for name, count in record["sources"].items()]),
        "rows": "; ".join(rows),
    }
