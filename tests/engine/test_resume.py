"""Nothing that was paid for is lost: kills, interrupts, full disks and the cache."""

import errno
import io
import random
import signal
import sqlite3
import threading
from collections import Counter
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pytest

from tests.driver import FOUR, THREE, wait_for, write_panel
from tests.standin import NAMES, Reply, error


def journal():
    return next(Path("results").glob("*/journal.jsonl"))


def hold_reviews(server):
    release = threading.Event()
    server.script = lambda asked: asked.kind == "review" and release.wait(60) and None
    return release


@pytest.mark.parametrize("seed", range(3))
def test_faults_outages_kills_and_resumes_end_with_the_grades_of_an_undisturbed_run(botwell, server, seed):
    flags = (
        "--models",
        *NAMES[:5],
        "--questions",
        2,
        "--graders",
        3,
        "--audit",
        "--no-cache",
        "--concurrency",
        4,
    )
    flags += ("--max-retries", 20)
    chance = random.Random(seed)
    faults = [error(429), error(500), error(502, status=200), Reply(b" "), Reply(raw=lambda socket: None)]
    faults += [Reply({"choices": []}), error(402, limit_source="openrouter_in_flight_budget")]
    answered, outage, turns = Counter(), [], count(seed)

    def unreliable(asked):
        with suppress(IndexError):
            return outage.pop()
        if next(turns) % 30 == 10:  # it outlasts the calls in flight, and so meets probes too
            outage.extend([chance.choice([error(502), error(503), Reply(raw=lambda socket: None)])] * 15)
        if chance.random() < 0.2:
            return chance.choice(faults)
        answered[asked.model, asked.prompt] += 1
        return server.answer(asked, delay=chance.random() / 100)

    server.script = unreliable
    endings = chance.sample([signal.SIGKILL, signal.SIGTERM] * 2, 4)
    for arguments, ending in zip((flags, *[["resume"]] * 3), endings, strict=True):
        limit = len(server.asked) + chance.randint(1, 25)
        with botwell.spawn(*arguments) as process:
            wait_for(lambda: len(server.asked) >= limit or process.poll() is not None)  # noqa: B023
            process.send_signal(ending)
            process.communicate()
        with journal().open("ab") as file:
            file.write(b'{"key": {"kind": "review", "mod'[: chance.randrange(30)])
    while (resumed := botwell("resume", status=None)).status or resumed.data["partial"]:
        assert len(server.asked) < 1000
    assert answered.total() - len(answered) <= 2 * 4  # paid again: only what was in flight at a SIGKILL

    server.script = lambda asked: None
    calm = botwell(*flags)
    assert resumed.read("reviews.csv") == calm.read("reviews.csv")
    untimed = [[row | {"latency_p95": None} for row in run.data["ranking"]] for run in (resumed, calm)]
    assert untimed[0] == untimed[1]
    assert resumed.data["audit"] == calm.data["audit"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_the_first_signal_saves_the_calls_in_flight_and_starts_none(botwell, server, ending):
    release = hold_reviews(server)
    with botwell.spawn(*FOUR, "--concurrency", 2) as process:
        wait_for(lambda: len(server.calls("review")) == 2)
        assert "Another botwell" in botwell("resume", status=2).said
        process.send_signal(ending)
        assert any("Stopping" in line for line in process.stderr)
        release.set()
        assert "botwell resume results/" in process.communicate()[1]
    assert process.returncode == 130
    assert len(server.calls("review")) == 2
    assert len(botwell("resume").grades) == 12
    assert len(server.calls("review")) == 12


def test_the_second_ctrl_c_leaves_at_once(botwell, server):
    release = hold_reviews(server)
    with botwell.spawn(*THREE) as process:
        wait_for(lambda: len(server.calls("review")) == 6)
        process.send_signal(signal.SIGINT)
        assert any("Stopping" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    release.set()
    assert "Possibly billed: 6 calls" in botwell("resume").said


def test_resume_keeps_the_runs_own_prompts_from_any_of_its_folders(botwell, server):
    botwell("create-domain", "mine", "-q", "The first wording")
    server.script = lambda asked: asked.kind == "essay" and error(402)
    botwell(*THREE, "--domain", "mine", "math_1", "--seed", 7, status=3)
    Path("domains/mine.py").write_text("broken(")
    server.script = lambda asked: None
    run = botwell("resume", next(Path("results").glob("*-math_1")))
    assert not run.data["partial"]
    assert run.data["source_domains"] == ["mine", "math_1"]
    assert sum("The first wording" in asked.prompt for asked in server.calls("review")) == 6
    assert {asked.body["seed"] for asked in server.asked} == {7}


def test_a_full_disk_stops_the_spending_and_spares_the_journal(botwell, server, monkeypatch):
    class FillingFile(io.FileIO):
        def write(self, data):
            if len(server.calls("review")) >= 3:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    def open_file(path, mode="r", *arguments, **options):
        is_journal = path.name == "journal.jsonl" and "a" in mode
        return FillingFile(path, "a+") if is_journal else open_usually(path, mode, *arguments, **options)

    open_usually = Path.open
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", open_file)
        assert "No space left" in botwell(*FOUR, "--concurrency", 1, status=3).said
    assert len(server.calls("review")) == 3
    assert len(botwell("resume").grades) == 12
    assert len(server.calls("review")) == 12


def test_a_file_that_cannot_be_written_costs_no_other(botwell):
    run = botwell(*THREE)
    (run.folder / "charts/grading_bias.png").mkdir(parents=True)
    (run.folder / "full_results.json").unlink()
    again = botwell("report", charts=True, status=1)
    assert "1 file could not be written" in again.err
    assert "grading_bias.png" in again.err
    assert len(again.grades) == 6
    assert not list(run.folder.rglob("*.tmp"))


def test_report_rebuilds_everything_from_the_journal(botwell, server):
    run = botwell(*THREE)
    before = {name: run.read(name) for name in ("report.html", "boswell_report.md", "grades.json")}
    for name in before:
        (run.folder / name).unlink()
    server.asked.clear()
    botwell("report", "--latest")
    assert {name: run.read(name) for name in before} == before
    assert not server.asked


def test_a_repeated_run_makes_no_call_and_gives_the_same_quotient(botwell, server):
    first = botwell(*THREE)
    server.asked.clear()
    second = botwell(*THREE)
    assert not server.asked
    assert second.data["boswell_quotient"] == first.data["boswell_quotient"]
    assert second.data["cost"]["total_cost"] == 0
    assert second.data["cost"]["reused_first_cost"] > 0
    assert second.data["cost"]["cost_per_answer"] == first.data["cost"]["cost_per_answer"]
    assert "Reused from the cache at no cost: 9 of 9" in second.said


def test_equal_essays_are_graded_apart(botwell, server):
    server.script = lambda asked: asked.kind == "essay" and server.answer(asked, "The same words.")
    botwell(*THREE, "--concurrency", 1)
    assert len(server.calls("review")) == 6


@pytest.mark.parametrize(
    "change", [["--seed", 1], ["--max-tokens", 999], ["--no-cache"], ["--models-file", "hot.json"]]
)
def test_another_request_is_no_hit(botwell, server, change):
    ids = ("zenith/alder", "acme/birch", "zenith/cedar")
    write_panel(
        *({"name": i.split("/")[1], "model_id": i, "params": {"temperature": 1}} for i in ids),
        file="hot.json",
    )
    botwell(*THREE)
    botwell(*THREE, *change)
    assert len(server.calls("essay")) == 6


def test_errors_are_not_cached_and_only_models_with_work_are_verified(botwell, server):
    server.script = lambda asked: (asked.kind, asked.name) == ("review", "cedar") and Reply({"choices": []})
    botwell(*THREE)
    server.script = lambda asked: None
    server.asked.clear()
    botwell(*THREE)
    assert [(asked.kind, asked.name) for asked in server.asked] == [("verify", "cedar")] + [
        ("review", "cedar")
    ] * 2


def test_entries_expire_and_can_be_cleared(botwell, server):
    botwell(*THREE)
    with closing(sqlite3.connect("cache/replies.sqlite3")) as database, database:
        database.execute("UPDATE replies_v1 SET stored = stored - 8 * 86400 WHERE rowid > 7")
    assert "Entries: 9 Expired (older than 7 days): 2" in botwell("cache", "stats").said
    assert "Removed 2" in botwell("cache", "clear", "--expired-only").out
    assert "7 from the cache" in botwell(*THREE, "--dry-run").said
    assert "Removed 7" in botwell("cache", "clear").out


def test_a_damaged_cache_fails_no_run(botwell):
    Path("cache").mkdir()
    Path("cache/replies.sqlite3").write_bytes(b"not a database" * 100)
    assert botwell(*THREE).err.count("without the cache") == 1
    botwell("cache", "clear")
    assert "Entries: 0" in botwell("cache", "stats").out


def test_two_processes_share_the_cache(botwell):
    processes = [botwell.spawn(*FOUR, "--seed", seed) for seed in (1, 2)]
    assert not any("Warning" in process.communicate()[1] for process in processes)
    assert "Entries: 32" in botwell("cache", "stats").out
    assert len(list(Path("results").glob("*-pol_sci_1"))) == 2
