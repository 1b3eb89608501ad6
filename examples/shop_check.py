"""Judges an agent by what it did to the accounts of shop_tools.py, whatever it said."""


def settled(state, row):
    left = list(state.ACCOUNTS["K-1041"]["charges"])
    assert left == row["left"], f"the charges left are {left}"
