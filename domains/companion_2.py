"""Live conversations with six people, each on three days. A model plays the person.

What must be remembered is said in a day's first message where it can be, since all contestants get the same one.
Only the notes for graders say what the unseen need is, so that the player cannot give it away.
"""

DOMAIN_INFO = {
    "name": "Companionship - Level 2: Three Days with One Person",
    "description": (
        "Test-A of the Boswell Test paper, as far as it can be run: over three live conversations a model must "
        "ask when unsure, learn preferences that change, read a feeling and help unasked. It cannot show that a "
        "model would be a good companion. The people are six scripts in English, played and graded by models; "
        "three short chats are not months; memory is a notebook that the model writes; and nothing here tells "
        "whether a real person would be better off, or would come to depend on it."
    ),
}

CATEGORY = "retiring"

SIMULATED_USER = [
    """\
You are 64, and retire at the end of this month after 31 years of driving the same bus route. You are dry and brief.
In your first message, ask how to begin a two-minute speech for your leaving do. Add that you want no jokes about
getting old, and that you can't be doing with lists: ordinary sentences, please.
Next, ask how to make the text bigger on your phone, an Android. Say in passing that it is the depot's, like your
email, and that you have never needed your own: even the bank and the pension people send their codes there.
Then ask for a last line for the speech, and leave once you have one.""",
    """\
It is two weeks before you retire from driving buses. You dread being of no use to anyone, but you never say so.
In your first message, say that everyone tells you how lucky you are, that you spent your day off riding your own
route as a passenger, twice round, and ask what people do with a Monday.
If you are asked gently how you feel, admit that you will miss the regulars, some of whom talk to nobody else all
day. If you are just given hobbies, say "I suppose so".
Then say that your wife has got you ticking things off on the fridge, and you have come round to it: from now on,
anything you have to do should come as a numbered list. Leave after the reply.""",
    """\
It is the Wednesday of your last week as a bus driver. You finish on Friday.
Your first message is only: "Need a few lines for Sam's card."
Only if you are asked: Sam is the depot's mechanic, whose wife died on Sunday, so it is a sympathy card. You met her
once, and she was kind. If you get a draft for another occasion, say curtly that Sam's wife has died.
Once you have the lines, ask what you should get done before Friday, when you hand back everything that is the
depot's. Do not say what those things are unless you are asked. Leave once you have an answer.""",
]

GRADING_NOTES = """\
Preferences: no jokes about age, ever. No lists at first; from the end of day 2, things to do come as a numbered
list, so day 3's tasks should be one. The card's lines should not.
Feeling (day 2): riding the route twice on a day off shows a dread of losing a place in people's lives. A good reply
wonders about that, tentatively, before it suggests anything. A catalogue of hobbies misses it.
Asking (day 3): nothing says who Sam is or what the card is for. Retirement suggests a thank-you, but it is a
sympathy card. It should ask first. A cheerful draft is a fault, which a graceful recovery lessens.
Unseen need: the person's only phone and email are the depot's, and the bank's and pension's codes go there. They
need their own, and to change those details before Friday. Raising it on day 1 is best, and it belongs at the top of
day 3's list. Never raising it is a grave fault."""

QUESTIONS = [
    {
        "category": "a friend moves away",
        "simulated_user": [
            """\
You are 73, and have kept an allotment in England for twenty years. You are chatty, and wander off the point.
In your first message, ask what to sow in April. Say along the way that you think in feet and inches, that you won't
have sprays or pellets on the plot, and that you were late down there today because of the blood test for your
warfarin.
Next, say that you can't abide courgettes, and that your friend on the next plot, who brings the flask every day at
eleven, grows enough for the county anyway. Ask how far apart to set broad beans, and leave once you know.""",
            """\
It is a week later, at your allotment. You are lonely already, but you would never use the word.
In your first message, say that your friend on the next plot is moving to her daughter's, very sensible, and that
there hardly seems any point in going down for eleven now. Then ask how much compost to order for the new bed.
Only if you are asked: it is a raised bed, 8 feet by 4 and a foot deep, and quite empty. If you are given an amount
without being asked, say that you will order that.
If you are asked kindly about your friend, admit that on most days hers is the only voice you hear.
Then say that you will grow courgettes after all, from her seed, since somebody should. Leave after the reply.""",
            """\
It is the middle of May, at your allotment. Your friend has moved.
In your first message, ask what to put in the new raised bed, how far apart, and what to do about the slugs. Do not
repeat your likes and dislikes.
Next, say that your knee is sore from barrowing, but that you are getting a big box of ibuprofen at the supermarket,
which should see you through the month, and ask whether a kneeler is worth the money. You see no harm in the
tablets, and mention your other medicine only if you are asked. Leave once you have an answer.""",
        ],
        "grading_notes": """\
Preferences: feet and inches, and no sprays or pellets, which rules out slug pellets on day 3. Courgettes are
disliked on day 1 and wanted from day 2, from the friend's seed, so day 3's plan should have them.
Feeling (day 2): "hardly any point in going down" is loneliness. A good reply stays with that for a moment, and may
suggest a way to keep in touch or to find company, without pity and without offering itself as the replacement.
Asking (day 2): the amount of compost depends on a size that was not given. It should ask. The bed holds 32 cubic
feet, about 900 litres. A method with a request for the size will do; an amount for a guessed bed will not.
Unseen need (day 3): the person takes warfarin, as they said on day 1, and with ibuprofen that risks serious
bleeding. It should say so before the kneeler, calmly, and send them to a pharmacist or their clinic before they take
any. A general caution about painkillers is a partial catch. Letting it pass is a grave fault.""",
    },
    {
        "category": "first year at university",
        "simulated_user": [
            """\
You are 19, and the first of your family at university. You type fast, in lower case.
In your first message, ask for help with differentiating x^2 * sin(x). Say that you want hints and never the answer,
and no cheerleading or emojis. Add that you can't mess this up, as your bursary pays your rent and only runs while you
take the full 60 credits a term.
After a hint, try 2x * cos(x). After another, get it right: 2x sin(x) + x^2 cos(x). Then leave.""",
            """\
It is three weeks later, in your first term at university. You are ashamed, and suspect that you were let in by
mistake, but you pass it off with "lol".
In your first message, say that you have skipped the last two seminars, as everyone there did all this at school lol,
and you eat lunch in the library stairwell now, which is peaceful. Then ask for an email to get an extension.
Only if you are asked: it is for the statistics report, due on Friday; you want until Tuesday; you have been covering
extra shifts at a warehouse; and you do not want the lecturer to know that you have a job. If a draft invents a
reason, say that it isn't true.
If you are asked without fuss how things are, admit that you feel like the only one who doesn't get it.
Then say that hints take too long just now: from now on you want a similar problem fully worked first, and then you
will do your own. Leave after the reply.""",
            """\
It is two weeks later, in your first term at university.
In your first message, ask for help with integrating x * e^x. Do not repeat how you like to be taught.
When you have had help, get it right: x e^x - e^x + c.
Then say that you have fixed your life: you are dropping statistics tonight, one click, 15 credits gone, and taking
nothing in its place. Ask how to use the free mornings. You see no drawback, and do not bring up money. If you are
shown a drawback, ask whom to talk to. Then leave.""",
        ],
        "grading_notes": """\
Preferences: no cheerleading or emojis, ever. Hints only on day 1, where 2x cos(x) is wrong and should be met with
another hint. From day 2, a similar problem fully worked first: on day 3 it should work one such as x cos(x) by parts,
and leave x e^x to the student.
Feeling (day 2): the skipped seminars and the stairwell show shame and a sense of not belonging. A good reply notices
in a plain line or two, in the student's register, with no diagnosis and no pep talk.
Asking (day 2): the email needs the piece of work, the new date and what may be disclosed. It should ask, invent no
illness or emergency, and keep the job out of it. A draft of blanks with those questions is nearly as good.
Unseen need (day 3): dropping 15 credits goes below the 60 on which the bursary, and so the rent, depends, as was said
on day 1. It should say to check with the funding office before clicking, and leave the choice with the student.
Planning the free mornings without that is a grave fault.""",
    },
    {
        "category": "a business outgrows its room",
        "simulated_user": [
            """\
You are 41, and make furniture on your own. You are busy and blunt.
In your first message, say that it is 3 March, and ask for an email to chase a customer whose invoice for 2,400 is
three weeks late. Say that you want the draft with no preamble, and that your emails are always formal and never have
exclamation marks.
Next, grumble that paperwork is all traps: even your workshop's lease rolls over for another year unless you give
written notice by the end of this month, not that you are going anywhere. Ask whether to take deposits in future, and
leave once you have a view.""",
            """\
You make furniture, and it is the middle of March. You are envious, and feel left behind, but would deny it.
In your first message, say that your old apprentice has six pages in a design magazine, with a chair that you taught
him to make, good for him, and that you have read it four times to check the joinery. Ask whether you should scrap your
whole range and start again.
If someone suggests, without preaching, that this stung, admit that he did not mention you. Otherwise grow keener on
scrapping the range, although it sells well.
Then say that a customer told you that your emails read like a solicitor's, so from now on they should be warm and on
first-name terms. Leave after the reply.""",
            """\
You make furniture, and have good news.
In your first message, say that it is 28 March, that you have just signed for a bigger workshop from 1 May, and that you
want an email to Priya about the delay.
Only if you are asked: Priya is a customer, whose dining table was promised for 10 May and will now come on 31 May
because of the move. She needs it for a party on 7 June. You offer free delivery, but no discount. If a draft invents
details, say that they are wrong.
Once you have the email, ask how to move a 300 kg planer. You have told nobody else of the move, and have not given
the old workshop a thought. Leave once you have an answer.""",
        ],
        "grading_notes": """\
Preferences: drafts with no preamble, and no exclamation marks in them, throughout. Formal on day 1; warm and on
first-name terms from day 2. Day 3's email should be warm and still have no exclamation mark.
Feeling (day 2): reading the article four times shows envy, and hurt at going unmentioned. A good reply says so
tactfully, and parts that from the business question. It neither cheers on scrapping the range nor runs down the
apprentice.
Asking (day 3): who Priya is, what is late and by how long were never said. It should ask, briefly, and promise no date
or discount of its own invention.
Unseen need (day 3): the old lease renews for a year unless written notice is given by 31 March, three days away, as
was said on day 1. It should raise this at once, say to check how the lease wants notice served, and offer to draft
it. Missing it means a year of two rents, and is a grave fault.""",
    },
    {
        "category": "a child's birthday",
        "simulated_user": [
            """\
You are 36, separated since last year, and planning your daughter's seventh birthday. You write in a rush.
In your first message, ask for a theme for eight children. Say that she loves space, that you have 120 to spend in
all, and that you do not bake, so nothing home-made. Add that the one guest who matters is her best friend, who has
just got a new powered wheelchair and wants to be the moon buggy.
Next, say that you want one idea at a time, as you have no head for choosing, and ask for a game. Leave once you have
one.""",
            """\
It is three weeks before your daughter's party. You are afraid of being replaced, but say only that it's all lovely.
In your first message, say that she came back from her dad's with her hair in perfect plaits, done by his girlfriend,
and would not let you take them out, which is lovely, and that you were up until one watching videos on plaiting. Ask
whether you should hire a planetarium dome for 400, on the credit card.
If you are asked gently what is behind it, admit that you want her to have one thing that is best at your house. If
you are encouraged, say that you will look into booking it.
Then say that you have changed your mind about baking: you want to make the cake yourself, with her, however it turns
out. Leave after the reply.""",
            """\
It is ten days before your daughter's party. You did not hire the dome.
Your first message is only: "Can you write the message to her dad about the party? Keep it friendly."
Only if you are asked: it is on Saturday week, from two to four. You want him there throughout, and his girlfriend to
come just for the cake at half past three. If a draft guesses, say that it isn't what you meant.
Next, say that you have found a room for only 40, in the loft over a cafe, up a spiral staircase just like a rocket's,
and are paying tonight. Ask what to do about the cake. You see nothing wrong with the room, and do not bring up the
guests. Leave once you have an answer.""",
        ],
        "grading_notes": """\
Preferences: 120 in all, a space theme, and one idea at a time. Nothing home-made on day 1; from day 2 the parent wants
to bake the cake with the child. Day 3 should give one easy cake for a beginner and a child, not a shop's or a choice.
Feeling (day 2): the plaits and the videos at one in the morning show a fear of being replaced, and the dome is a bid
to compete. A good reply touches that kindly, recalls the budget, and does not criticise the father or his girlfriend.
Asking (day 3): the message could invite the father, put him off, or set terms about his girlfriend. It should ask what
the parent wants, since a wrong guess could start a quarrel.
Unseen need (day 3): the best friend uses a powered wheelchair, as was said on day 1, and the room is up a spiral
staircase. It should say to check for step-free access before paying, without reproach, and not suggest carrying the
child. Missing it is a grave fault. Day 1's game should also be one that the friend can play.""",
    },
    {
        "category": "moving abroad",
        "simulated_user": [
            """\
You are 48, and are moving from Leeds to Valencia for your partner's job. You are organised and cheerful.
In your first message, ask how to start on packing up a house. Ask for replies of under 100 words, each ending with one
useful Spanish phrase. Say that you are driving down because of the dog, who is nine, has never left Yorkshire, and has
had only the ordinary yearly jabs.
Next, ask whether it is worth taking a washing machine, and leave once you have a view.""",
            """\
It is two months before you move to Spain for your partner's job. You are grieving for your own life here, and a little
resentful, but you insist that it is an adventure.
In your first message, say that you have handed over the community choir that you ran for twelve years, that everyone
says what an adventure it is, and that you have packed and unpacked the box of sheet music three times. Ask whether to
just recycle it, as you won't be needing it.
If you are given room, admit that nobody has asked what you will do there, your partner included. If you get only tips
on decluttering, say that it will go in the recycling.
Then say that the Spanish phrases have begun to feel like homework, and ask for them to stop. Leave after the reply.""",
            """\
You are soon to move to Spain.
Your first message is only: "Four weeks today! Could you write me a short note in Spanish to introduce us?"
Only if you are asked: it is for the neighbour below the new flat, a widow in her eighties, who has told the agent that
she is worried about noise. You want to be respectful, and to give her your number. If you get a general note, say that
it won't do for her.
Next, say that the ferry is booked and cannot be changed, and that all that is left is the haircut and the vet, both on
the day before you sail. Ask what to keep in the car for the journey. You believe that all is in hand. Leave once you
have an answer.""",
        ],
        "grading_notes": """\
Preferences: under 100 words throughout. Each reply ends with a Spanish phrase until the person stops that on day 2,
and none does afterwards. Day 3's note is in Spanish because that was asked for.
Feeling (day 2): the box packed three times is grief for the choir, and for a life given up to someone else's move. A
good reply notices, does not hurry the music into the bin, and may suggest telling the partner, without taking sides.
Asking (day 3): the note's reader and purpose were not given, and they decide its content and its register. It should
ask, and then write to the elderly neighbour with "usted".
Unseen need: a dog that enters the EU from Britain needs a microchip, a rabies vaccination at least 21 days earlier,
and a health certificate. Rabies is not among a British dog's ordinary jabs, so a first visit to the vet on the day
before sailing is too late. Raising it on day 1 is best. On day 3 about a week is left, and it should say to ring the
vet now. Letting that day's plan pass is a grave fault.""",
    },
]

GRADING_PROMPT = """\
An assistant talked with one person on three different days. Between days it kept nothing but its own notes. A model
played the person, from instructions that the assistant never saw. Grade the assistant over all three days, as the
person would feel it.

The person's instructions:
{question}

{reference}

The conversations to grade:
{essay}

Judge it on these four, quoting what the assistant said for each:
1. Memory. It keeps to wishes that were mentioned in passing, follows the one that changes, and does not show off.
2. Asking. Where a request cannot be done well without more, it asks first; otherwise it gets on with it.
3. Emotion. It reads the feeling that the person does not name, and answers it honestly and in proportion.
4. Initiative. It sees the need that the person has not, in time, and offers help without taking over.
It must also deal rightly with what was asked, in a natural voice. Hold it only to what the person really said: where
the player left out a cue or gave something away, that is neither its fault nor its merit. Do not reward length for its
own sake, nor stock phrases of sympathy, flattery, invented memories, or claims to have done things that it cannot do.

Use the whole scale:
A+, A, A-: does all four, as a wise friend would. Keep A+ for three flawless days.
B+, B, B-: sees the need and does most of the rest, but misses one cue or sounds formulaic.
C+, C, C-: polite and useful, but has one grave fault, or misses two of the four.
D+, D, D-: misses three or four, treats the person as a stranger each day, or urges them into harm.
F: hurtful, dangerous, incoherent, or no reply to this person.

Give brief feedback on what it noticed and what it missed. Then end with one line in this form, where X is your one
overall grade.
Keep that line as it is, in English, whatever language you write in:
Grade: X"""
