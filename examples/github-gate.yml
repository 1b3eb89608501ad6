# Copy this to .github/workflows/. It fails a pull request, or a night, on which your answers got worse.
#
# First make a run on about 50 prompts, approve it, and commit approved/, which holds the prompts and answers.
# A model's answers vary, so it needs the repeats to pass reliably. The gate inherits them.
#   botwell --prompts prompts.csv --system system.txt --models GPT-6-Luna --judges DeepSeek-V4.1-Flash Qwen3.7-Plus --repeat 3
#   botwell approve
name: Gate

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  gate:
    # A fork's pull request gets no secrets.
    if: ${{ !github.event.pull_request.head.repo.fork }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # List botwell there beside your own needs, as a git URL with a commit.
      - run: pip install -r requirements.txt
      # If you approved an app, add --app FILE.py:FUNCTION to the command, and likewise --tools or a check function.
      - name: Compare today's answers with the approved run
        env:
          OPENROUTER_API_KEY: ${{ secrets.OPENROUTER_API_KEY }}
        run: >-
          botwell gate --against approved --budget 2 --no-charts
          --junit results/gate.xml --summary "$GITHUB_STEP_SUMMARY"
      # Unlike the summary and gate.xml, the page holds prompts and answers. In a public repository, anyone can get it.
      - name: Keep the page of old against new
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v6
        with:
          name: gate
          path: results/
