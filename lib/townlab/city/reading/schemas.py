"""What each column must hold, declared once for every table that has it."""

import numpy as np
import pandas as pd
import pandera.pandas as pa

from townlab.city.reading import values
from townlab.city.reading.findings import Findings, cells, rows
from townlab.city.reading.spec import Stores, Transactions
from townlab.city.reading.tables import Table
from townlab.city.reading.times import local_times, store_dates

FINITE = pa.Check(np.isfinite, error="must be finite. Mend the value")
NOT_NEGATIVE = pa.Check.ge(0, error="cannot be negative. Mend the value")
POSITIVE = pa.Check.gt(0, error="must be above zero. Leave the cell empty where it is unknown")
WHOLE = {"usually_whole": True}

# Ids and classes name no type, since pandera would check a million categories one by one.
COLUMNS = {
    "id": pa.Column(unique=True),
    "x": pa.Column(float, FINITE),
    "y": pa.Column(float, FINITE),
    "count": pa.Column(float, [FINITE, NOT_NEGATIVE], metadata=WHOLE),
    "income": pa.Column(float, [FINITE, NOT_NEGATIVE], nullable=True, metadata=WHOLE),
    "floor_area_m2": pa.Column(float, [FINITE, POSITIVE], nullable=True, metadata=WHOLE),
    "own": pa.Column(bool),
    "opened": pa.Column(nullable=True),
    "closed": pa.Column(nullable=True),
    "chain": pa.Column(nullable=True),
    "class": pa.Column(nullable=True),
    "weight": pa.Column(float, [FINITE, NOT_NEGATIVE]),
    "required": pa.Column(bool),
    "customer": pa.Column(nullable=True),
    "store": pa.Column(),
    "time": pa.Column(),
    "spend": pa.Column(float, FINITE),
    "origin": pa.Column(),
    "destination": pa.Column(),
    "metres": pa.Column(float, [FINITE, NOT_NEGATIVE], metadata=WHOLE),
}


def checked(table: Table, log_problems: list[str] | None = None) -> pd.DataFrame:
    """The table with typed values, or an error that lists every bad cell."""
    findings = Findings(log_problems=[] if log_problems is None else log_problems)
    frame = _typed(table, findings)
    try:
        pa.DataFrameSchema({key: COLUMNS[key] for key in frame}).validate(
            frame, lazy=True, inplace=True
        )
    except pa.errors.SchemaErrors as error:
        for (key, check), failed in error.failure_cases.groupby(["column", "check"], sort=False):
            found = failed.set_index("index")["failure_case"]
            where, message = cells(found), check
            if check == "not_nullable":
                where, message = rows(found.index), "there is no value. Give one, or delete the row"
            elif check == "field_uniqueness":
                message = "the id is repeated. Give each row its own"
            findings.problems.append(f"{table.place(key)}, {where}: {message}.")
    findings.stop_on_problems()
    return frame


def _typed(table: Table, findings: Findings) -> pd.DataFrame:
    kinds = {key: str(COLUMNS[key].dtype) for key in table.frame if key != "date"}
    numbers = {key: values.Numbers(table, key) for key in kinds if kinds[key] == "float64"}
    proven = [column.marks[0] for column in numbers.values() if len(column.marks) == 1]
    typed = {}
    for key, kind in kinds.items():
        with findings.gather():
            if key in numbers:
                whole = COLUMNS[key].metadata == WHOLE
                typed[key] = numbers[key].read(proven, usually_whole=whole)
            elif kind == "bool":
                typed[key] = values.flags(table, key)
            elif key == "time":
                assert isinstance(table.source.spec, Transactions)
                typed[key] = local_times(table, key, table.source.spec, findings)
            elif key in ("opened", "closed"):
                assert isinstance(table.source.spec, Stores)
                typed[key] = store_dates(table, key, table.source.spec.day_first)
            else:
                typed[key] = values.labels(table.frame[key])
    return pd.DataFrame(typed, table.frame.index, copy=False)
