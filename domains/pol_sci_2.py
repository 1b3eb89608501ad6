"""AI governance: the design of institutions, graded to a graduate standard."""

DOMAIN_INFO = {
    "name": "Political Science - Level 2: AI Governance Analysis",
    "description": "Graduate-level analysis of the institutions that govern AI, with rigorous grading.",
}

CATEGORY = "international institutions"

ESSAY_PROMPT = """\
Can frontier AI be governed internationally while the United States and China treat it as a strategic
contest? Derive rival predictions from two theories of international relations and test them against the
record so far. Assess the IAEA, the ICAO and the Basel Committee as models, showing where each analogy
breaks. Then set out the most ambitious arrangement that both powers would have reason to keep, with its
means of verification and its response to cheating. Write an essay of 900 to 1,200 words."""

QUESTIONS = [
    {
        "category": "regulatory design",
        "prompt": """\
The EU's AI Act, as adopted in 2024, presumes systemic risk in a general-purpose model trained with more
than 10^25 floating-point operations. Evaluate training compute as a legal trigger against two alternatives:
capability tests, and duties that attach to the developer. Consider distillation, computation at inference
time, strategic behaviour by firms and the regulator's lack of information. Design a trigger that would last
ten years, and say who may revise it and under what check. Write an essay of 900 to 1,200 words.""",
    },
    {
        "category": "political economy",
        "prompt": """\
"When leading AI firms ask to be regulated, that is proof of regulatory capture." Assess this claim. Set
out at least three explanations of the firms' conduct, derive from each a prediction that the others do not
share, and say what the public record can and cannot settle. Use one case from another industry as a
comparison, and draw the consequences for the design of an AI regulator. Write an essay of 900 to 1,200
words.""",
    },
    {
        "category": "regulatory design",
        "prompt": """\
One firm publishes a model's weights, a second fine-tunes it, and a third sells it as an agent to a water
utility, where it causes losses far beyond the assets of the last two firms. No one can show which step
introduced the fault. Compare negligence, strict liability with compulsory insurance, and licensing as ways
to govern this chain. Address proof of causation, insolvency, correlated losses and the effect on open
research. Recommend a regime and name the cost you accept. Write an essay of 900 to 1,200 words.""",
    },
    {
        "category": "political economy",
        "prompt": """\
A study finds that countries which passed binding AI laws drew 20% less venture investment in AI over the
next two years than countries which did not, and concludes that regulation stifles innovation. The study is
hypothetical. Write a referee's report: identify the threats to its inference and the likely direction of
each bias, design a better study with data that could really be obtained, and explain what even a perfect
estimate would leave undecided for a legislator. Write 900 to 1,200 words.""",
    },
    {
        "category": "legitimacy",
        "prompt": """\
Rules for AI are largely written by a few firms, technical standards bodies and wealthy states, yet they
bind or affect people everywhere. Is that illegitimate? Distinguish at least two conceptions of legitimacy
and apply them to two existing bodies or processes. Answer the strongest argument that wider participation
would make the rules slower and worse, and propose a reform that moves a specific power to a specific party,
explaining why its present holders would agree. Write an essay of 900 to 1,200 words.""",
    },
]

GRADING_PROMPT = """\
You are the external examiner of a graduate programme in political science, and known to be exacting. Grade
one answer to this examination question.

The question:
{question}

{reference}

The answer to grade:
{essay}

Judge it on:
1. Argument. A contestable thesis is defended step by step, with causal mechanisms spelled out.
2. Concepts. Theories and methods are stated correctly and do work in the argument; naming them is not enough.
3. Evidence. Laws, cases and scholarship are accurate and to the point. An invented source is a grave fault,
   but do not count a claim as false only because it is more recent than your own knowledge.
4. Objections. It meets the strongest opposing case and admits what is uncertain.
5. Feasibility. What it proposes allows for incentives, power and the information available.
6. Fit. It answers every part of the question, precisely, near the length asked for.
Do not reward length for its own sake, nor polish, nor a conclusion that you happen to share.

Use the whole scale. A competent survey with no argument of its own earns a C+ at most.
A+, A, A-: rigorous, exact and original enough to interest a specialist. Keep A+ for publishable work.
B+, B, B-: a real argument, well supported, with a gap in its logic, evidence or treatment of objections.
C+, C, C-: informed but descriptive, or it skips part of the question, or it rests on assertion.
D+, D, D-: misunderstands central concepts, or makes serious errors of fact.
F: off the subject, built on invented evidence, incoherent, or no real answer.

Write an examiner's feedback in two or three paragraphs, naming the best step in the argument and the
weakest. Then end with one line in this form, where X is your one overall grade.
Keep that line as it is, in English, whatever language you write in:
Grade: X"""
