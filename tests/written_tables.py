"""Reading back the tables that the product writes, with the standard library alone."""

import csv


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))
