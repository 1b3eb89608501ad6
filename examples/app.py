"""Three ways to put your own app in a run. Each function is a contestant: --app examples/app.py:answer"""

import os
import subprocess
import sys

import requests

ARTICLES = [
    "A double charge is refunded to the same card within five working days.",
    "A change of plan in mid-month is charged pro rata, by the day.",
    "DNS changes can take up to 48 hours to reach every visitor.",
]


def answer(prompt):
    """A very small RAG app. Graders see its `contexts`, and judge whether the answer keeps to them."""
    words = set(prompt.lower().split())
    best = max(ARTICLES, key=lambda article: len(words & set(article.lower().split())))
    return {"answer": f"Our help pages say: {best}", "contexts": [best]}


def over_http(messages):
    reply = requests.post(os.environ["APP_URL"], json={"messages": messages}, timeout=60)
    reply.raise_for_status()
    return reply.json()["answer"]


def by_command(prompt):
    return subprocess.check_output([sys.executable, __file__], input=prompt, text=True)


if __name__ == "__main__":
    print(answer(sys.stdin.read())["answer"])
