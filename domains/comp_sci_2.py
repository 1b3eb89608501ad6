"""The design of distributed systems, under stated loads and failures."""

DOMAIN_INFO = {
    "name": "Computer Science - Level 2: System Design",
    "description": "Designs and diagnoses of distributed systems that must hold under load and failure.",
}

CATEGORY = "design"

ESSAY_PROMPT = """\
Design the system that sells 80,000 numbered seats for a concert. Two million people on three continents
arrive in the first minute, some of them bots. A buyer may hold up to four adjacent seats for five minutes.
The outside payment provider takes at most 500 requests a second, and sometimes reports success ten minutes
after a time-out. No seat may be sold twice, and nobody may end up charged without a ticket. Give the
architecture, the data model and capacity estimates. Trace a payment that succeeds after its hold has
expired, and the loss of a region in mid-sale. Say what you give up. Write 900 to 1,200 words."""

QUESTIONS = [
    {
        "category": "design",
        "prompt": """\
Design a service that delivers webhooks: 200,000 events a second at peak and 50,000 on average, 2 KB each, to
100,000 customer endpoints. One customer receives 30% of all events. An endpoint may be slow, or down for 72
hours. Events about the same object must be processed in order, and one customer's trouble must not delay
another's events. Sales has promised "exactly-once delivery": say what can really be promised, and what the
customer must do. Cover partitioning, retries, storage estimates, and how the largest customer catches up
after three days offline. Write 900 to 1,200 words.""",
    },
    {
        "category": "diagnosis",
        "prompt": """\
A service receives 50,000 reads a second. Its cache answers 95% of them, and its database can serve 5,000
queries a second, queueing the rest without limit, first in, first out. A request times out after one second
and is retried at once, up to three times. Only a request that has not timed out fills the cache. The cache
restarts empty, and an hour later the service is still down, though every machine is healthy. Explain why,
with numbers. Give the steps that restore service, in order, say which tempting steps would not help, and
redesign the system so that it recovers by itself. Write 700 to 1,000 words.""",
        "reference": """\
This is a metastable failure. The database normally takes 2,500 queries a second, half its capacity. An empty
cache sends it 50,000, and four attempts a request make that up to 200,000, or 40 times its capacity. Within
a fraction of a second the queue is over a second long. From then on every query finishes after its caller
has left, so nothing fills the cache, and the overload sustains itself.
To recover, cut admitted load below capacity and stop retries, discard the queue, warm the cache with hot
keys, and raise traffic as the hit rate climbs; full load needs a hit rate above 90%. Restarting the cache,
adding application servers or doubling the database does not help, and stopping retries alone still leaves
ten times too much load. Lasting remedies include bounded queues that drop expired work, admission control,
retry budgets with jitter, coalescing of misses, fills that outlive their caller, and a replicated cache.""",
    },
    {
        "category": "diagnosis",
        "prompt": """\
Review this design for account balances. Each balance is stored on three replicas, with reads and writes at a
quorum of two; conflicts go to the latest wall-clock timestamp. To transfer money, a worker takes a lock with
a ten-second lease on the paying account, reads both balances, writes both new balances, publishes an event
to a broker, and releases the lock. Clients retry on time-out. The authors say that overlapping quorums and
the lock make transfers linearizable and exactly-once. Give concrete interleavings for each distinct way in
which money or events are lost or duplicated. Then propose the simplest correct design for 5,000 transfers a
second, of which a fifth pay one merchant. Write 900 to 1,200 words.""",
        "reference": """\
The claim is false. The distinct faults: the receiving account is not locked, so concurrent credits overwrite
each other; a worker paused beyond its lease writes stale values, as nothing fences it; clock skew lets an
older write beat a newer one; a crash between the two writes creates or destroys money; a crash before
publishing loses the event; a retry with no idempotency key pays twice. Overlapping quorums alone are not
linearizable: a write that reached one replica may be seen by one read and missed by a later one.
A sound design commits the debit with its funds check, the credit, a unique idempotency key and an outbox row
in one transaction, on a synchronously replicated database. Consumers discard duplicate events. The merchant's
1,000 credits a second call for append-only entries, batching or sub-accounts instead of one hot row.""",
    },
    {
        "category": "migration",
        "prompt": """\
A 12 TB PostgreSQL database of orders takes 20,000 writes a second and must be split into 16 shards. It serves
40,000 tenants, the largest of which makes a quarter of the writes. Forty services query it, some with joins
across tenants, and order ids come from one sequence. No tenant's writes may pause for more than ten seconds,
no acknowledged write may be lost, and you must be able to roll back for a week after moving a tenant. Plan
the migration: shard key, backfill with a time estimate, capture of changes, verification, cut-over and
rollback. Show what stops a client with stale routing from writing to the old copy. Write 900 to 1,200
words.""",
    },
    {
        "category": "design",
        "prompt": """\
Design the permission service of a document platform with 500 million documents, nested folders, and groups
that contain groups. It answers one million checks a second in three regions that are 80 to 200 ms apart,
within 20 ms at the 99th percentile. Once a person's access is revoked, they must never see content added
afterwards, even through search. The product team also wants revocation to take effect everywhere at once,
and every region to keep working when cut off from the others. Say which demands conflict and how you settle
them. Cover the data model, caching, a group of a million members, and capacity. Write 900 to 1,200 words.""",
    },
]

GRADING_PROMPT = """\
You are a principal engineer who would be on call for the result. Grade one answer to this design problem.

The problem:
{question}

{reference}

The answer to grade:
{essay}

Judge it on:
1. Correctness under failure. Try to break it with a crash, a retry, a race or a partition. Its guarantees
   must follow from the mechanisms it describes, and its diagnoses from the facts given.
2. Requirements. Each stated demand is met, or openly shown to be impossible and renegotiated.
3. Numbers. Estimates use the figures given, are right, and drive the decisions. Check the arithmetic.
4. Trade-offs. It commits to choices, says what they cost, and is no more complex than it must be.
5. Operation and clarity. A team could build, run and recover it, and it is near the length asked for.
Do not reward length for its own sake, nor lists of products and patterns that stand in for reasoning.

Use the whole scale:
A+, A, A-: you would approve it; the hard cases are solved. Keep A+ for one that is also strikingly simple.
B+, B, B-: sound at its core, with a gap or an estimate to put right before building.
C+, C, C-: plausible but generic, or it breaks a stated requirement, or it evades the hardest part.
D+, D, D-: would lose data or fail under the stated load in several ways.
F: unworkable, off the subject, or no real answer.

Give feedback in a few paragraphs, with the most serious failure you could construct, if any. Then end with
one line in this form, where X is your one overall grade.
Keep that line as it is, in English, whatever language you write in:
Grade: X"""
