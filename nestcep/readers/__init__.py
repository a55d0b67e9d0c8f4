"""Users' tables and settings."""

from nestcep.readers.bands import Band, split_bands
from nestcep.readers.clocks import FULL_DATE
from nestcep.readers.columns import BAND, MAGNITUDE_NAMES, VELOCITY_NAMES, Quantity, column_for
from nestcep.readers.combining import combine
from nestcep.readers.config import PriorSpec, Section, find_line, read_config, validate
from nestcep.readers.duplicates import find_repeats
from nestcep.readers.formats import read_text
from nestcep.readers.layout import FileSpec, Layout, TimeFormat
from nestcep.readers.measurements import Reading, read_series
from nestcep.readers.opening import open_table, open_tables
from nestcep.readers.record import Record, describe
from nestcep.readers.series import Series
from nestcep.readers.table import Table, file_stem, key, to_number
