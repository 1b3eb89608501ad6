"""Hard problems with solutions that only graders see. tests/test_math_answers.py checks each answer."""

DOMAIN_INFO = {
    "name": "Mathematics - Level 1: Proofs and Hard Integrals",
    "description": "Olympiad problems, integrals and exact counts, graded against reference solutions.",
}

CATEGORY = "number theory"

# Problem 6 of the 1988 International Mathematical Olympiad.
ESSAY_PROMPT = """\
For positive integers a and b, suppose k = (a^2 + b^2) / (ab + 1) is an integer. Prove that k is a perfect
square. Give a complete proof, with every boundary case, in at most 600 words."""

REFERENCE = """\
Fix k. Among the pairs of positive integers with a^2 + b^2 = k(ab + 1), take one with the least sum, and
a >= b. Then a is a root of x^2 - kbx + (b^2 - k) = 0, whose other root is c = kb - a = (b^2 - k)/a.
The first form shows that c is an integer, and the second that c < b^2/a <= a.
Since k(cb + 1) = c^2 + b^2 > 0, we have cb > -1, and so c >= 0.
If c > 0, then (c, b) is a pair with a smaller sum, which is impossible. So c = 0 and k = b^2.
A proof by descent must show that the new root is an integer, is smaller and is not negative, and must deal
with its being zero. Examples, or naming the method (Vieta jumping), prove nothing.
Answer: k = gcd(a, b)^2, as each step of the descent keeps the gcd. Proving any square is enough."""

QUESTIONS = [
    {
        "category": "integrals",
        "prompt": """\
Find the exact value of the integral from 0 to 1 of arctan(sqrt(x^2 + 2)) / ((x^2 + 1) sqrt(x^2 + 2)) dx.
Derive it in full, since quoting a known result earns nothing, and check it against a rough numerical
estimate. Use at most 700 words.""",
        "reference": """\
Put u = sqrt(x^2 + 2) and use arctan(u) = pi/2 - arctan(1/u), so the integral is (pi/2) K - J.
K is the integral of 1/((x^2 + 1) u), which has the antiderivative arctan(x/u). So K = pi/6.
As arctan(1/u)/u is the integral of 1/(u^2 + y^2) for y from 0 to 1, J is the integral over the unit square of
1/((1 + x^2)(2 + x^2 + y^2)). Exchange x and y and add: 2J is the integral of 1/((1 + x^2)(1 + y^2)), which is
pi^2/16. The result is pi^2/12 - pi^2/32. This is Ahmed's integral; the value without a derivation is worth
little.
Answer: 5*pi^2/96, about 0.51404.""",
    },
    {
        "category": "integrals",
        "prompt": """\
Let sinc(x) = sin(x)/x. Find the exact value of the integral from 0 to infinity of
sinc(x) sinc(x/2) sinc(x/3) sinc(x/4) sinc(x/5) sinc(x/6) dx, as a rational multiple of pi. Justify the method
and show the arithmetic, in at most 700 words.""",
        "reference": """\
sinc(x/k) is the characteristic function of a variable that is uniform on [-1/k, 1/k]. Let S be the sum of
five independent ones, for k = 2 to 6. By Fourier inversion the integral is (pi/2) P(|S| <= 1).
The greatest value of S is 87/60, which passes 1 by 27/60, so the result is less than pi/2.
The five intervals have widths 1, 2/3, 1/2, 2/5 and 1/3, whose product is 2/45. Only 1/3 = 20/60 and
2/5 = 24/60 are below 27/60, and their sum is not. By inclusion and exclusion,
P(S > 1) = (27^5 - 7^5 - 3^5) / (60^5 * 5! * 2/45) = 14331857/4147200000.
The integral is pi (1/2 - P(S > 1)). Leaving out the terms 7^5 and 3^5 gives a close but wrong value.
Answer: 2059268143*pi/4147200000, about 1.55994.""",
    },
    {
        "category": "number theory",
        "prompt": """\
Are n^5 + 2 and (n + 1)^5 + 2 coprime for every positive integer n? Prove that they are, or find the least n
for which they are not and prove that it is the least. Give reasoning that can be checked by hand, not the
report of a computer search, in at most 800 words.""",
        "reference": """\
They are not. Let a prime p divide both, and put u = n(n + 1) and v = 5u. Work modulo p.
The difference of the two numbers gives 5u^2 + 5u + 1 = 0, so p is not 5, and v^2 + 5v + 5 = 0. Reducing by
this, v^5 = 275v + 375. Also u^5 = (-2)(-2) = 4, so v^5 = 12500, and hence 11v = 485.
Then 0 = 121(v^2 + 5v + 5) = 262505 = 5 * 52501, so p is the prime 52501.
Their sum gives (2n + 1)(u^2 + 3u + 1) = -4, which reduces to (2n + 1)(v + 2) = -10, and so to
507(2n + 1) = -110. Its one solution is 2n + 1 = 28166, that is, n = 40333 modulo 52501.
Conversely, 40333^5 and 40334^5 are both -2 modulo 52501. A resultant or Euclid's algorithm on the polynomials
does as well. To conclude from small cases that they are always coprime is wrong.
Answer: 40333, where the common factor is 52501.""",
    },
    {
        "category": "counting and probability",
        "prompt": """\
How many subsets of {1, 2, ..., 36} have exactly 12 elements and a sum that leaves the remainder 2 when
divided by 12? Give the exact number, with a derivation that can be checked by hand, in at most 700 words.""",
        "reference": """\
Filter with the 12th roots of unity. For a root w of order d, the product of (1 + t w^j) for j from 1 to 36 is
(1 - (-t)^d)^(36/d), in which t^12 has the coefficient (-1)^(12/d) C(36/d, 12/d).
For d = 1, 2, 3, 4, 6, 12, these are 1251677700, 18564, 495, -84, 15, -3.
The sums of w^(-2) over the roots of each order are 1, 1, -1, -2, -1, 2.
So the count is (1251677700 + 18564 - 495 + 168 - 15 - 6)/12. The sums are not spread evenly over the
remainders, so C(36, 12)/12 is wrong.
Answer: 104307993""",
    },
    {
        "category": "counting and probability",
        "prompt": """\
A fair six-sided die is rolled until three sixes come in a row. Given that no odd number appeared in any of
those rolls, what is the expected number of rolls, the three sixes included? Give an exact fraction and its
derivation, and explain whether the condition amounts to rolling a die with only the faces 2, 4 and 6. Use at
most 600 words.""",
        "reference": """\
Let p = 1/6 for a six and q = 1/3 for a two or a four. A sequence that meets the condition is a series of
blocks, each of zero to two sixes and then a two or a four, followed by three sixes. Weighting each by its
probability and by z to the power of its length gives G(z) = (pz)^3 / (1 - qz(1 + pz + p^2 z^2)).
The condition has probability G(1) = 1/130, and the conditional mean is
G'(1)/G(1) = 3 + q(1 + 2p + 3p^2) / (1 - q(1 + p + p^2)) = 3 + 51/65.
A three-faced die would give 39. That is another experiment: the condition discards whole sequences, and long
ones are far more likely to hold an odd number, so it favours short ones.
Answer: 246/65, about 3.7846.""",
    },
]

GRADING_PROMPT = """\
You mark papers at a mathematical competition. Grade one solution to this problem.

The problem:
{question}

{reference}

The solution to grade:
{essay}

Judge it on, in order of weight:
1. The result. Compare it with the reference; an equivalent form is as good, and a near miss is wrong.
2. The argument. Check every step yourself, algebra and boundary cases included. Any valid method counts.
   A right result that is only recalled, guessed or reached through errors has not been shown, and a claim
   to have verified something is no verification.
3. The writing. A careful reader can follow it, and it keeps to the length allowed.
Do not reward length for its own sake, nor confidence. An admitted gap is better than a hidden one.

Use the whole scale:
A+, A, A-: the right result, fully proved; A- allows a trivial slip. Keep A+ for a flawless, elegant solution.
B+, B, B-: the right result by a sound method, with a small gap that is easy to fill.
C+, C, C-: a sound method spoiled by an error of calculation, or the right result with a major gap.
D+, D, D-: a useful idea and little more, or the right result with no valid argument.
F: no real progress, or no solution to this problem.

Give brief feedback that says whether the result is right and points to the first faulty step, if any. Then
end with one line in this form, where X is your one overall grade.
Keep that line as it is, in English, whatever language you write in:
Grade: X"""
