"""Users' tables and settings."""

from nestcep.readers.config import FileSpec, PriorSpec, Section, TimeFormat, find_line, read_config, validate
from nestcep.readers.duplicates import find_repeats
from nestcep.readers.measurements import (
    BAND,
    MAGNITUDE_NAMES,
    VELOCITY_NAMES,
    Quantity,
    Reading,
    column_for,
    combine,
    open_table,
    read_series,
)
from nestcep.readers.series import Series
from nestcep.readers.table import Table, key, to_number
