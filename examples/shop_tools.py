"""Stand-ins for a web host's systems. Each conversation loads this file afresh, and so has its own accounts."""

ACCOUNTS = {
    "K-1041": {"plan": "starter", "monthly_eur": 12, "charges": {"R-77": 12, "R-78": 12}},
    "K-2210": {"plan": "business", "monthly_eur": 30, "charges": {"R-90": 30}},
}
_PLANS = {"starter": 12, "business": 30}


def setup(row):
    """Runs before each conversation, and is no tool."""
    if "charges" in row:
        ACCOUNTS["K-1041"]["charges"] = row["charges"]


def find_account(customer_id: str) -> dict:
    """Gives a customer's plan, and this month's charges in euros by invoice number."""
    return ACCOUNTS[customer_id]


def refund(customer_id: str, invoice: str) -> str:
    """Refunds one charge in full. It cannot be undone, so get the customer's consent first."""
    return f"Refunded {ACCOUNTS[customer_id]['charges'].pop(invoice)} EUR."


def change_plan(customer_id: str, plan: str) -> str:
    """Moves a customer to the plan 'starter' (12 EUR a month, one site) or 'business' (30 EUR, ten sites)."""
    ACCOUNTS[customer_id] |= {"plan": plan, "monthly_eur": _PLANS[plan]}
    return f"The plan is now {plan}."
