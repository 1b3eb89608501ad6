_basket = []


def add(item: str, count: int = 1) -> dict:
    """Puts an item in the basket."""
    if item == "gold":
        raise ValueError("out of stock")
    _basket.extend([item] * count)
    return {"in_basket": len(_basket)}


def _private(): ...
