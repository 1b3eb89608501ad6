"""Bad input gets one message and exit 2, before any money is spent."""

import os
from pathlib import Path

import pytest

from tests.driver import THREE
from tests.standin import KEY, entry

ALDER = '{"name": "a", "model_id": "zenith/alder"'


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--models", "alder", "brich"], "Did you mean 'birch'"),
        (["--models", "alder", "ALDER"], "at least two models"),
        (["--models", "alder", "twin"], "acme/twin or zenith/twin"),
        ([], "at least two models"),
        ([*THREE, "--domain", "polsci1"], "'pol_sci_1'"),
        ([*THREE, "--domain", "math_1", "--all-domains"], "do not go together"),
        ([*THREE, "--graders", "1"], "--graders"),
        ([*THREE, "--weights", "1:2"], "performance:evaluation:efficiency"),
        ([*THREE, "--weights", "0:0:0"], "not all 0"),
        ([*THREE, "--budget", "nan"], "number from 0 up"),
        ([*THREE, "--questions", "0"], "whole number from 1 up, or all"),
        ([*THREE, "--output", "no/such/folder.json"], "Cannot write --output"),
        ([*THREE, "--prompts", "absent.csv"], "absent.csv does not exist"),
        ([*THREE, "--models-file", "absent.json"], "absent.json does not exist"),
        ([*THREE, "--base-url", "localhost:11434"], "whole address"),
        ([*THREE, "--base-url", "http://127.0.0.1:9/v1", "--api-key-env", "UNSET_KEY"], "UNSET_KEY"),
        ([*THREE, "--base-url", "http://127.0.0.1:9/v1", "--api-key-env", "OPENROUTER_API_KEY"], "alone"),
        ([*THREE, "--api-key-env", KEY], "not the key itself"),
        (["--models", "alder", "auto", "--budget", "5"], "price is unknown for auto"),
        (["resume"], "There is no run"),
        (["report", "--directory", "absent"], "does not exist"),
    ],
)
def test_flags(botwell, server, arguments, said):
    server.catalog += [entry("acme/twin"), entry("zenith/twin"), entry("openrouter/auto", "-1", "-1")]
    refused = botwell(*arguments, status=2)
    assert said in refused.said
    assert KEY not in refused.said
    assert not refused.out
    assert not server.asked
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"models": [\n' + ALDER + "},\n]}", "line 3"),
        ('{"models": [' + ALDER + '}, {"name": "b"}]}', "entry 2 of 'models': 'model_id'"),
        ('{"models": [' + ALDER + ', "baseurl": "x"}]}', "Did you mean 'base_url'"),
        ('{"models": [' + ALDER + "}, " + ALDER + "}]}", "used twice"),
        ('{"models": [' + ALDER + ', "pricing": {"prompt": 3, "completion": 15}}]}', "per token"),
        ('{"models": [' + ALDER + ', "params": {"stream": true}}]}', "'stream'"),
        ('{"model": []}', "no 'models'"),
        ('{"models": {}}', "must be a list"),
    ],
)
def test_a_broken_models_file_is_named_with_the_place(botwell, text, said):
    Path("models.json").write_text(text)
    assert said in botwell(status=2).said


def test_a_results_folder_that_cannot_be_written(botwell, server):
    Path("results").write_text("in the way")
    assert "Cannot write the results folder" in botwell(*THREE, status=2).said
    assert not server.asked


def test_without_a_key_one_message_gives_both_ways(botwell):
    del os.environ["OPENROUTER_API_KEY"]
    refused = botwell(status=2)
    assert "OPENROUTER_API_KEY" in refused.err
    assert "--local" in refused.err
    assert "Warning" not in refused.err


def test_a_wrong_key_and_a_management_key(botwell, server):
    server.key_info = {"is_management_key": True}
    assert "management key" in botwell(*THREE, status=2).said
    server.key = "another"
    assert "401: no such key" in botwell(*THREE, status=2).said
    assert not server.asked
