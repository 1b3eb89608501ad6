"""Whether the candidates from a real catalogue fit the work, are varied and cheap to race, and are truly described."""

import json
import sys
from collections import Counter
from datetime import date

from bench.harness import data_dir
from botwell.models.catalog import Catalog
from botwell.models.discovery import Workload, discover
from botwell.models.prices import listed_cost
from botwell.record import Model

SAVED = date(2026, 8, 22)
COUNT, LEAST_VENDORS, FIRST_QUESTIONS, MOST_DOLLARS = 12, 4, 3, 1 / 3
WORKLOADS = {
    "short prompts": Workload(frozenset(), 1000, 300, 1100),
    "support logs": Workload(frozenset({"tools"}), 12_000, 5000, 300),
    "invoices as PDFs": Workload(frozenset({"pdf"}), 9000, 4000, 600),
    "images, $1 per 1,000": Workload(frozenset({"image"}), 3000, 2000, 400, 1.0),
    "one very long prompt": Workload(frozenset(), 400_000, 3000, 800),
}


def cost(model, work):
    return listed_cost(model, work.input_tokens, work.output_tokens)


def can_do(entry, model, work):
    """From the entry as OpenRouter wrote it."""
    has = {*entry["architecture"]["input_modalities"], *entry["supported_parameters"]}
    return (
        {need.replace("pdf", "file") for need in work.needs} <= has
        and entry["context_length"] >= work.longest_prompt_tokens + work.output_tokens
        and entry["architecture"]["output_modalities"] == ["text"]
        and 0 < 1000 * (cost(model, work) or 0) <= (work.max_cost or float("inf"))
    )


def is_lasting(entry):
    is_variant = ":" in entry["id"] or "alias_target" in entry or "mode variant of" in entry["description"]
    is_mode = "same underlying model" in entry["description"]
    return not (is_variant or is_mode) and (entry["expiration_date"] or "9999") > "2027"


def properties(entries, work):
    catalog = Catalog(entries.values())
    found = discover(catalog, COUNT, work, SAVED)
    models = [each.model for each in found]
    rivals = [
        model
        for model in (catalog.describe(Model(name, name)) for name in entries if is_lasting(entries[name]))
        if model.quality_index and can_do(entries[model.model_id], model, work)
    ]

    def is_unbeaten(model):
        cheaper = (other for other in rivals if cost(other, work) <= cost(model, work))
        return bool(model.quality_index) and all(
            other.quality_index <= model.quality_index for other in cheaper
        )

    vendors = Counter(model.maker for model in models)
    dollars = FIRST_QUESTIONS * sum(cost(model, work) for model in models)
    on_frontier = sum(map(is_unbeaten, models))
    print(
        f"  {len(vendors)} vendors, {on_frontier} on the frontier, ${dollars:.2f} for a first round's answers"
    )
    return {
        "all places filled": len({entries[model.model_id]["canonical_slug"] for model in models}) == COUNT,
        "can do the work": all(can_do(entries[model.model_id], model, work) for model in models),
        "no variant, alias or retiring model": all(is_lasting(entries[model.model_id]) for model in models),
        "several vendors": len(vendors) >= LEAST_VENDORS and max(vendors.values()) <= COUNT / 3,
        "a cheap first round": dollars <= MOST_DOLLARS,
        "a third on the frontier": not rivals or on_frontier >= COUNT / 3,
        "true reasons": all(
            ("unbeaten" in each.why or "highest" in each.why) == is_unbeaten(each.model) for each in found
        ),
    }


def main():
    listed = json.loads((data_dir(__doc__) / "models_snapshot.json").read_text(encoding="utf-8"))["data"]
    holds = True
    for label, change in ("", {}), (", with no index", {"benchmarks": None}):
        for name, work in WORKLOADS.items():
            print(name + label)
            for claim, is_true in properties({each["id"]: each | change for each in listed}, work).items():
                holds &= is_true
                if not is_true:
                    print(f"  MISSED: {claim}")
    sys.exit(not holds)


if __name__ == "__main__":
    main()
