"""AI policy essays. The first question is the one that the Boswell Test paper put to its chatbots."""

DOMAIN_INFO = {
    "name": "Political Science - Level 1: AI Policy Analysis",
    "description": "Essays that weigh the strengths, weaknesses and trade-offs of public policy on AI.",
}

CATEGORY = "comparative policy"

ESSAY_PROMPT = """\
What are the strengths and weaknesses of global AI policies? Compare the approaches of the United States,
the European Union and China, and at least one international effort. Name the measures you rely on, keep
binding rules apart from proposals and voluntary pledges, and say where your knowledge may be out of date.
Close with the weakness you think matters most and a realistic remedy. Write an essay of 600 to 800 words."""

QUESTIONS = [
    {
        "category": "security",
        "prompt": """\
Should governments restrict the publication of the weights of the most capable AI models? Weigh misuse
against competition, research and national autonomy, and explain what a restriction could still achieve
when a developer in another country publishes a model nearly as good. Take a position, and name the
evidence that would change it. Write an essay of 600 to 800 words.""",
    },
    {
        "category": "security",
        "prompt": """\
Since October 2022 the United States has used export controls on advanced chips and chipmaking tools to
slow China's progress in AI. By what standard should the policy be judged, and how does it fare? Treat chips
and tools separately, consider the interests of the allies whose help it needs, and compare the outcome with
what would probably have happened without it. Write an essay of 600 to 800 words.""",
    },
    {
        "category": "economic policy",
        "prompt": """\
A democracy of 40 million people has a middle income, an unreliable power grid, a large call-centre industry
and a national language that AI models handle poorly. It can spend 300 million US dollars on AI over five
years. The president wants a national frontier model. Advise the cabinet: divide the money, say what you
would leave unfunded and who will object, and give two tests of whether the plan is working by its third
year. Write a memo of 600 to 800 words.""",
    },
    {
        "category": "rights",
        "prompt": """\
The Dutch childcare benefits scandal and Australia's Robodebt scheme are both cited as warnings about
government by algorithm. How far was technology the cause in each, and how far law, incentives and politics?
Would a rule requiring a human to approve each decision have prevented them? Propose the two safeguards
that the cases best support. Write an essay of 600 to 800 words.""",
    },
    {
        "category": "rights",
        "prompt": """\
A legislature is choosing among three rules for training AI on copyrighted works: permission in advance, a
free exception from which owners may opt out, and a compulsory licence with a levy. Who gains and who loses
under each, among individual creators, large publishers, established AI firms and new entrants? Draw on the
law of at least two jurisdictions, allow for training moving abroad, and recommend one rule. Write an essay
of 600 to 800 words.""",
    },
]

GRADING_PROMPT = """\
You teach an undergraduate course in public policy. Grade one answer to this assignment.

The assignment:
{question}

{reference}

The answer to grade:
{essay}

Judge it on:
1. Accuracy. Laws, events and institutions are described correctly, and nothing is invented. Do not count a
   claim as false only because it is more recent than your own knowledge.
2. Analysis. It explains why policies work or fail and weighs their trade-offs, beyond listing them.
3. Evidence. Specific cases or figures carry the argument.
4. Judgement. It reaches a clear conclusion and is fair to the other side. Whether you agree is irrelevant.
5. Fit. It answers every part of the assignment, in clear prose, near the length asked for.
Do not reward length for its own sake, nor headings and lists that stand in for argument.

Use the whole scale:
A+, A, A-: accurate, specific and well argued throughout. Keep A+ for work with real insight and no fault.
B+, B, B-: sound and complete, but partly generic, or with small errors or an unexamined trade-off.
C+, C, C-: mostly description, or a part of the assignment is missing, or an error weakens the argument.
D+, D, D-: vague or wrong on several central points, with little argument.
F: off the subject, largely invented, incoherent, or no real answer.

Write a paragraph or two of feedback on its main strengths and faults. Then end with one line in this form,
where X is your one overall grade.
Keep that line as it is, in English, whatever language you write in:
Grade: X"""
