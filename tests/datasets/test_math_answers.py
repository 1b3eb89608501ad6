"""Graders trust the reference answers, so each is read from its domain file and worked out another way."""

import math
import re
from collections import Counter
from fractions import Fraction
from itertools import count, permutations, product

import mpmath
import pytest
import sympy

from botwell.datasets.domains import load_domain


def reference(question_id, asked):
    """The reference of a question, which must still ask what the test works out."""
    domain_id, number = question_id.split(":")
    question = load_domain(domain_id).questions[int(number) - 1]
    assert asked in " ".join(question.messages[-1].content.split())
    return " ".join(question.reference.split())


def exact_answer(question_id, asked):
    exact, _, remark = reference(question_id, asked).split("Answer: ")[1].partition(", ")
    value = sympy.sympify(exact)
    if rounded := re.match(r"about (\d+\.(\d+))", remark):
        assert f"{float(value):.{len(rounded[2])}f}" == rounded[1]
    return value


def test_the_olympiad_quotient_is_the_square_of_the_gcd():
    text = reference("math_1:1", "(a^2 + b^2) / (ab + 1)")
    claimed = re.search(r"Answer: k = (\S+ \S+),", text)[1]
    pairs = [(a, b) for a in range(1, 1100) for b in range(1, a + 1) if (a * a + b * b) % (a * b + 1) == 0]
    assert {(1, 1), (8, 2), (30, 8), (1020, 64)} <= set(pairs)
    for a, b in pairs:
        k = (a * a + b * b) // (a * b + 1)
        assert k == sympy.sympify(claimed, locals={"a": a, "b": b})
        assert 0 <= k * b - a < a


def test_the_arctangent_integral_by_quadrature():
    answer = exact_answer("math_1:2", "0 to 1 of arctan(sqrt(x^2 + 2)) / ((x^2 + 1) sqrt(x^2 + 2))")
    with mpmath.workdps(30):
        value = mpmath.quad(lambda x: mpmath.atan(u := mpmath.sqrt(x**2 + 2)) / ((x**2 + 1) * u), [0, 1])
        assert abs(value - mpmath.mpf(answer.evalf(30))) < 1e-25


def test_the_sinc_integral_by_quadrature_and_exactly():
    answer = exact_answer("math_1:3", "sinc(x) sinc(x/2) sinc(x/3) sinc(x/4) sinc(x/5) sinc(x/6) dx")
    # The integrand has no frequency above 2.45, so the trapezoid rule with step 1 is exact.
    samples = (math.prod(math.sin(x / k) / (x / k) for k in range(1, 7)) for x in range(1, 5000))
    assert 0.5 + math.fsum(samples) == pytest.approx(float(answer), abs=1e-13)

    # The product of the sines as a sum of cosines, each integrated by parts five times.
    total = sum(
        math.prod(signs) * abs(sum(Fraction(sign, k) for k, sign in enumerate(signs, start=1))) ** 5
        for signs in product((1, -1), repeat=6)
    )
    assert answer / sympy.pi == total * math.factorial(6) / (2**7 * math.factorial(5))


def test_the_first_common_factor_by_search():
    asked = "n^5 + 2 and (n + 1)^5 + 2"
    least, factor = next((n, d) for n in count(1) if (d := math.gcd(n**5 + 2, (n + 1) ** 5 + 2)) > 1)
    assert exact_answer("math_1:4", asked) == least
    assert f"the common factor is {factor}." in reference("math_1:4", asked)
    assert sympy.isprime(factor)


def test_the_subsets_by_counting():
    ways = Counter({(0, 0): 1})
    for element in range(1, 37):
        ways += Counter({(size + 1, (total + element) % 12): n for (size, total), n in ways.items()})
    asked = "36} have exactly 12 elements and a sum that leaves the remainder 2 when divided by 12"
    assert exact_answer("math_1:5", asked) == ways[12, 2]


def test_the_conditional_wait_by_a_markov_chain():
    # A state is the current run of sixes. An odd roll leaves the chain without success.
    six, other_even = sympy.Rational(1, 6), sympy.Rational(2, 6)
    step = sympy.Matrix([[other_even, six, 0], [other_even, 0, six], [other_even, 0, 0]])
    visits = (sympy.eye(3) - step).inv()
    success = visits * sympy.Matrix([0, 0, six])
    asked = "three sixes come in a row. Given that no odd number appeared"
    assert exact_answer("math_1:6", asked) == (visits * success)[0] / success[0]
    assert f"G(1) = {success[0]}," in reference("math_1:6", asked)


def test_heap_replacements():
    def expected(n, k):
        return k * (mpmath.harmonic(n) - mpmath.harmonic(k))

    replaced = sum(
        order[i] > sorted(order[:i])[-2] for order in permutations(range(6)) for i in range(2, 6)
    ) / math.factorial(6)
    assert replaced == pytest.approx(float(expected(6, 2)))
    text = reference("comp_sci_1:1", "n = 1,000,000,000 and k = 1,000")
    assert f"about {float(expected(10**9, 1000)):,.0f} replacements" in text


def test_the_exponent_of_the_uneven_recurrence():
    cost = [1, 1]  # at n = 2^i
    for i in range(2, 200):
        cost.append(cost[-1] + 4 * cost[-2] + 2**i)
    assert f"about {math.log2(cost[-1] / cost[-2]):.3f} " in reference("comp_sci_1:2", "T(n/2) + 4T(n/4) + n")


def test_the_bloom_filter_figures():
    text = reference("comp_sci_1:6", "100 million keys and a false-positive rate of 0.1%")
    keys = 10**8
    bits = -keys * math.log(0.001) / math.log(2) ** 2
    probes = round(bits / keys * math.log(2))
    assert f"{bits / keys:.1f} bits a key, or {bits / 8e6:.0f} MB, with k = {probes}." in text
    assert f"about {(1 - math.exp(-probes * 2 * keys / bits)) ** probes:.1%}, far more" in text
    assert f"about {1 - (1 - 2**-32) ** keys:.1%}, however" in text
