"""Dropping the rows that a file itself marks as bad: by a flag, as a limit, or with a placeholder for a number."""

import re
from collections.abc import Callable

import numpy as np

from nestcep.readers.columns import Columns
from nestcep.readers.table import Table, is_blank, key, words

TRUE, FALSE = frozenset({"true", "t", "yes", "y", "1", "1.0"}), frozenset({"false", "f", "no", "n", "0", "0.0"})
# In a column of true and false, a name with one of these words says which of the two marks a bad row.
BAD_IF_TRUE = {"reject", "rejected", "bad", "outlier", "exclude", "excluded", "discard", "discarded", "discrepant"}
BAD_IF_TRUE |= {"flagged", "limit", "upperlimit", "uplim", "fainter", "fainterthan", "isbad", "isoutlier"}
BAD_IF_FALSE = {"qc", "good", "valid", "ok", "use", "keep", "accept", "accepted", "isgood", "isvalid"}
# These words turn a name's sense round, or make it a count.
OTHER_SENSE = {"no", "not", "non", "n", "num"}
# Catalogues write 99.99, -9999, 29.999 (ASAS), 1e30 and the like for "not measured".
_NINES = re.compile(r"[+-]?(9{2,}(\.9*0*)?|9\.9{2,}0*|29\.9990*|(1(\.0*)?|9\.9+)[eE]\+?[1-9]\d)")
# Such a number is a placeholder if it is this many times the other rows' range, or median error, away from them.
FAR_VALUE, FAR_ERROR = 3, 20
# Any magnitude beyond ± this is a placeholder. A file has at most so many different ones.
FAINTEST_MAGNITUDE, MOST_PLACEHOLDERS = 90, 5


def _rule_from_name(table: Table, column: int) -> Callable[[str], bool] | None:
    name = words(table.name(column))
    is_bad, is_good = bool(name & BAD_IF_TRUE), bool(name & BAD_IF_FALSE)
    if is_bad == is_good or name & OTHER_SENSE:
        return None
    if not all(is_blank(cell) or cell.lower() in TRUE | FALSE for cell in table.distinct(column)):
        return None
    return lambda cell: cell.lower() in (TRUE if is_bad else FALSE)


def flag_rules(table: Table) -> dict[int, Callable[[str], bool]]:
    """For each flag column whose sense is plain, a function that says whether a cell rejects its row.

    A column that the user filters on or ignores is left to the user.
    """
    named = {column: rule for column in table.keys if (rule := _rule_from_name(table, column))}
    rules = named | table.flags
    return {column: rule for column, rule in rules.items() if column in table.keys and column not in table.filters}


def _limits(table: Table, value: int) -> np.ndarray:
    """The rows with < or > before the value, or in VizieR's column l_NAME."""
    columns = [value, *(table.matching(f"l{re.escape(key(table.names[value]))}") if table.names else ())]
    return np.any([table.test(column, lambda cell: cell.startswith(tuple("<>≤≥"))) for column in columns], axis=0)


def _placeholder_values(table: Table, column: int, is_magnitude: bool) -> np.ndarray:
    values, nines = table.numbers(column), table.test(column, _NINES.fullmatch)
    impossible = np.abs(values) >= (FAINTEST_MAGNITUDE if is_magnitude else np.inf)
    if len(set(values[impossible & ~nines].round())) > MOST_PLACEHOLDERS:
        row = int(np.argmax(impossible & ~nines))
        raise table.error(f"{values[row]:g} cannot be a magnitude. If the values are in mmag, add --unit mmag.", row)
    if (nines | impossible).all():
        return impossible
    low, high = np.percentile(values[~nines & ~impossible], [2, 98])
    return impossible | nines & (np.abs(values - (low + high) / 2) > FAR_VALUE * (high - low))


def _placeholder_errors(table: Table, column: int) -> np.ndarray:
    errors, nines = table.numbers(column, allow_blank=True), table.test(column, _NINES.fullmatch)
    others = errors[~nines & (errors > 0)]
    return nines & ((errors < 0) | (errors > (FAR_ERROR * np.median(others) if len(others) else np.inf)))


def drop_bad_rows(table: Table, columns: Columns, is_magnitude: bool) -> Table:
    for column, rejects in flag_rules(table).items():
        table = table.drop(table.test(column, rejects), f"flagged in {table.name(column)}")
    table = table.drop(_limits(table, columns.value), "only a limit")
    table = table.drop(table.test(columns.value, is_blank), "no value")
    table = table.drop(_placeholder_values(table, columns.value, is_magnitude), "a placeholder for the value")
    if columns.error is not None:
        table = table.drop(_placeholder_errors(table, columns.error), "a placeholder for the error")
    return table
