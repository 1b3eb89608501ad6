"""Passes a query that returns the same rows as the reference: --check examples/sql_check.py:same_rows"""

import re
import sqlite3
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

DATABASE = Path(__file__).with_name("shop.sqlite").as_uri() + "?mode=ro"


def same_rows(answer, row):
    query = (re.findall(r"```(?:sql\w*)?(.*?)```", answer, re.S | re.I) or [answer])[-1]
    with closing(sqlite3.connect(DATABASE, uri=True)) as db:
        wanted = Counter(db.execute(row["reference"]))
        deadline = time.monotonic() + 5
        db.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
        db.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # The query can open no other file.
        try:
            got = Counter(db.execute(query).fetchmany(wanted.total() + 1))
        except sqlite3.Error as error:
            return {"passed": False, "reason": str(error)}
    return {"passed": got == wanted, "reason": f"it returns {list(got.elements())[:5]}"}
