"""`compare` as a gate, through the command line."""

import json
from pathlib import Path

from tests.driver import FOUR, THREE


def test_a_margin_passes_what_is_no_worse_and_json_has_the_same_figures(botwell, server):
    server.quality |= {"alder": 3.5, "birch": 3.52, "cedar": 2.9}
    Path("tasks.csv").write_text("\n".join(["prompt", *(f"Explain task {n}." for n in range(16))]))
    botwell(*FOUR, "--prompts", "tasks.csv")
    botwell("compare", "alder", "birch", status=4)
    text = botwell("compare", "alder", "birch", "--margin", 0.15).said
    figures = json.loads(botwell("compare", "alder", "birch", "--margin", 0.15, "--json").out)
    assert figures["passed"]
    assert figures["questions"] == 16
    assert -0.15 < figures["low"] < 0 < figures["high"]
    assert f"{figures['low']:+.3f} to {figures['high']:+.3f}" in text
    assert figures["verdict"] in text
    assert "half the step from A- to A" in text
    worse = json.loads(botwell("compare", "cedar", "birch", "--margin", 0.15, "--json", status=4).out)
    assert not worse["passed"]
    assert "birch is the better one, by more than that" in worse["verdict"]


def test_a_failed_audit_holds_for_each_domain_s_folder(botwell, server):
    def blind(asked):
        is_damaged = asked.kind == "review" and server.text(asked).endswith(("D", "F"))
        return server.answer(asked, "Grade: A+") if is_damaged else None

    server.script = blind
    whole = botwell(*THREE, "--domain", "pol_sci_1", "math_1", "--questions", 3, "--audit")
    folders = list(Path("results").glob("2*"))
    assert len(folders) == 3
    assert whole.data["decision"]["leader"] is None
    for folder in folders:
        assert "failed the audit" in botwell("compare", "alder", "cedar", "-d", folder, status=4).said
    parts = [json.loads(file.read_text()) for file in Path("results").glob("*/full_results.json")]
    assert all("failed the audit" in part["verdict"] for part in parts)
    assert abs(sum(part["cost"]["total_cost"] for part in parts) - server.billed) < 1e-9
