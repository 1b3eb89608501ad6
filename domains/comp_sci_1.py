"""Algorithm analysis. Each question has a point at which the textbook's quick answer goes wrong."""

DOMAIN_INFO = {
    "name": "Computer Science - Level 1: Algorithm Analysis",
    "description": "Correctness and complexity of algorithms and data structures, with reference answers.",
}

CATEGORY = "complexity"

ESSAY_PROMPT = """\
You need the k largest of n distinct numbers, in any order. Compare sorting, a min-heap of size k, and
randomised quickselect by worst-case time, expected time and extra memory. If the numbers arrive in uniformly
random order, how many times is the heap's minimum replaced, on average? Derive the exact expression, and
evaluate it for n = 1,000,000,000 and k = 1,000. Which method would you use at that size, and why? Finally,
can one pass over a stream take O(n) time in the worst case with O(k) memory? Answer in 500 to 800 words."""

REFERENCE = """\
Sorting: Theta(n log n) time with a good comparison sort; it holds all n numbers, with extra memory from O(1)
(heapsort) to O(n) (merge sort). Heap: Theta(n log k) in the worst case, as on ascending input; O(k) memory.
Quickselect: Theta(n) expected, Theta(n^2) in the worst case; O(1) extra memory if iterative, but it needs
all n numbers at hand and reorders them.
Item i > k replaces the minimum exactly when it is among the k largest of the first i, with probability k/i.
The mean is k(H_n - H_k), close to k ln(n/k): about 13,815 replacements. So on random input the heap takes
O(n + k log k log(n/k)), nearly all of it one predictable comparison an item, and is the practical choice.
Yes: fill a buffer of 2k items, keep its k largest by worst-case linear selection (median of medians), and
repeat. Each round costs O(k) and consumes k new items."""

QUESTIONS = [
    {
        "category": "complexity",
        "prompt": """\
Give a tight bound for each recurrence, with a justification, and say whether the three-case master theorem
applies. Assume constant base cases and ignore rounding.
(a) T(n) = 2T(n/2) + n / log n
(b) T(n) = sqrt(n) T(sqrt(n)) + n
(c) T(n) = T(n/2) + 4T(n/4) + n
(d) T(n) = T(n/5) + T(7n/10) + n
Then write the recurrence for median-of-medians selection with groups of three, solve it, and say what it
does and does not prove about that algorithm. Answer in 500 to 800 words.""",
        "reference": """\
The three-case master theorem applies to none: in (a) the gap from n is less than polynomial, in (b) the
branching is not constant, and in (c) and (d) the parts are unequal.
(a) Theta(n log log n): level i costs n/(log n - i), a harmonic sum.
(b) Theta(n log log n): each of the log log n levels costs n.
(c) Theta(n^p), where 2^-p + 4 * 4^-p = 1, so p = log2((1 + sqrt(17))/2), about 1.357 (Akra-Bazzi).
(d) Theta(n): the levels shrink by the factor 9/10.
Groups of three give T(n) <= T(n/3) + T(2n/3) + O(n), and so O(n log n). This is only an upper bound: it
shows that the usual proof of linear time fails, not that some input forces n log n.""",
    },
    {
        "category": "data structures",
        "prompt": """\
A stack lives in an array that doubles when a push finds it full, and halves as soon as a pop leaves it half
full. Its author claims amortised O(1) time for each operation. Prove or refute that. If it is false, mend
the policy and prove the bound with an explicit potential function. Then explain how to get O(1) in the worst
case for each operation, still in arrays with O(1) indexing, and state what you assume of the memory
allocator. Answer in 500 to 800 words.""",
        "reference": """\
False. With n items in a full array, a push doubles it and the next pop leaves it half full, so it halves.
Alternating the two copies Theta(n) items every time.
Mend it by halving at a quarter full. With s items and capacity c, the potential 2s - c for s >= c/2, and
c/2 - s otherwise, is never negative and is zero when half full, as at a resize. It changes by at most 2 in
an ordinary operation, and has reached s, the cost of copying, when s = c or s = c/4. Other thresholds and
potentials are fine if proved.
For the worst case, spread the copying out: keep the old and the new array, move a constant number of items
in each operation, enough to finish before the next resize, and send each index to the array that holds it.
This assumes that an uninitialised block can be allocated and freed in O(1).""",
    },
    {
        "category": "correctness",
        "prompt": """\
A directed graph has some negative edge weights but no negative cycle. Prove or refute each claim about
shortest paths from a source s, giving a small explicit graph for each false one.
(a) Dijkstra's algorithm, never updating a vertex once it leaves the queue, is still correct.
(b) Adding one constant to every weight, to make them all positive, keeps the same paths shortest.
(c) The algorithm in (a) is correct if every negative edge leaves s.
(d) Some function h always makes w(u, v) + h(u) - h(v) non-negative on every edge, and these new weights keep
the same paths shortest.
Then give the cost of all-pairs shortest paths using (d), and say when it beats Floyd-Warshall. Answer in
500 to 800 words.""",
        "reference": """\
(a) False. With s->a 2, s->b 3 and b->a -2, vertex a is settled at 2, but its distance is 1.
(b) False: it penalises paths with more edges. Add 3 in that graph, and s->a costs 5 while s->b->a costs 7.
(c) True. With no negative cycle, s is rightly settled at 0 and shortest paths need not return to it. Each
then uses exactly one edge out of s, so adding a constant to just those edges shifts all other labels alike,
changes no choice that the algorithm makes, and leaves non-negative weights.
(d) True. Let h be the distance from a new vertex joined to all others at weight 0 (Bellman-Ford). Then
h(v) <= h(u) + w(u, v), and every path from x to y changes by the same h(x) - h(y).
This is Johnson's algorithm: O(VE + V^2 log V) with Fibonacci heaps, or O(VE log V) with binary heaps. It
beats Floyd-Warshall's Theta(V^3) on sparse graphs.""",
    },
    {
        "category": "correctness",
        "prompt": """\
A colleague makes three claims about the 0/1 knapsack problem with n items, each of which fits by itself,
integer weights and values, and capacity W.
(a) "Dynamic programming solves it in O(nW), so P = NP."
(b) "Taking items by best value per weight, skipping any that do not fit, always gets half the optimum."
(c) "To get within 1% in polynomial time, just round the weights to a few digits and run the same program."
Assess each, with a counterexample where one is called for. Mend (b) and (c), and prove the guarantee and
running time of each mended algorithm. Answer in 500 to 800 words.""",
        "reference": """\
(a) False: W takes log W bits, so O(nW) is pseudo-polynomial. Knapsack is only weakly NP-hard.
(b) False: with items (weight 1, value 2) and (weight W, value W), greedy gets 2 where the optimum is W. Take
the better of greedy and the most valuable item. The greedy prefix plus the first item that does not fit is
worth at least the fractional optimum, so one of the two is worth half of it. The time is O(n log n).
(c) False: rounding weights down can overfill the sack, and rounding up can rule out an exact fit, such as
two items of equal value and weights 500,001 and 499,999 with W = 1,000,000, which loses half. Round values:
with K = eps * vmax / n, use floor(v / K), and compute the least weight for each total value. The loss is at
most nK = eps * vmax <= eps * OPT, and the time is O(n^3 / eps). Here eps = 0.01.""",
    },
    {
        "category": "data structures",
        "prompt": """\
Size a Bloom filter for 100 million keys and a false-positive rate of 0.1%. Derive the number of bits and of
hash functions, stating your approximations. What does the rate become if 200 million keys are put into that
same filter? To save time, an engineer computes one 32-bit hash of each key and derives every probe position
from it: estimate the rate that results with 100 million keys. Finally, explain why clearing bits cannot
delete a key, and assess one structure that can delete. Answer in 500 to 800 words.""",
        "reference": """\
With independent uniform hashes the rate is about (1 - exp(-kn/m))^k, least at k = (m/n) ln 2. So
m = -n ln p / (ln 2)^2: about 14.4 bits a key, or 180 MB, with k = 10.
With 200 million keys the rate is about 5.7%, far more than double.
With one 32-bit hash, an absent key that shares its hash with any stored key always passes. That alone has
probability 1 - exp(-n / 2^32), about 2.3%, however large the filter; ordinary false positives add roughly
0.1 points. Use a hash of 64 bits or more.
Keys share bits, so clearing them causes false negatives. A counting Bloom filter (about four times the
space, with a risk of overflow) or a cuckoo filter (inserts can fail when it is nearly full) can delete, but
safely only keys that were really inserted.""",
    },
]

GRADING_PROMPT = """\
You teach a university course on algorithms. Grade one answer to this problem.

The problem:
{question}

{reference}

The answer to grade:
{essay}

Judge it on, in order of weight:
1. Correctness. Check each bound and figure, and trace each counterexample. A sound route that differs from
   the reference is as good.
2. Justification. Claims are derived or proved, with assumptions stated, and worst-case, expected and
   amortised costs are kept apart.
3. Completeness. Every part of the problem is answered.
4. Exposition. A good student could follow it, and it is near the length asked for.
Do not reward length for its own sake, nor textbook background that the problem does not need.

Use the whole scale:
A+, A, A-: every part is right and justified. Keep A+ for an answer that is also notably clear and economical.
B+, B, B-: the main results are right, with a small slip or a thin justification.
C+, C, C-: one main result is wrong or missing, or most results are merely asserted.
D+, D, D-: several main results are wrong, though some understanding shows.
F: almost nothing is right, or it is off the subject, or no real answer.

Give brief feedback that says which parts are right and names each error. Then end with one line in this
form, where X is your one overall grade.
Keep that line as it is, in English, whatever language you write in:
Grade: X"""
