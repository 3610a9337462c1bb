"""One reader a format. Each has `read(reading) -> Rows`, and is imported when its format is first met."""

import importlib

from adf_callbacks.tables.rows import Reading, Rows


def read(format: str, reading: Reading) -> Rows:
    rows: Rows = importlib.import_module(f"{__name__}.{format.replace('jsonl', 'json')}").read(reading)
    return rows
