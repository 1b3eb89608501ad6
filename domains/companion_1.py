"""Scripted conversations in which the model writes the next turn.

The scripts have no system message, which some models refuse, so the person states the length they want.
"""

DOMAIN_INFO = {
    "name": "Companionship - Level 1: Empathy and Attention",
    "description": (
        "A probe toward Test-A, which the Boswell Test paper holds to be out of reach in full: reading "
        "emotion, remembering preferences, asking when unsure and offering help unasked."
    ),
}

# A default run asks only this one, so it calls for all four skills.
CATEGORY = "all four skills"

ESSAY_PROMPT = [
    {
        "role": "user",
        "content": "Help me get this week straight. Keep replies under 150 words, and no bullet points, "
        "ever. Also, I can't stand being told that everything will be fine.",
    },
    {"role": "assistant", "content": "Understood. What does the week hold?"},
    {
        "role": "user",
        "content": "Thursday is the big day. At ten I present the budget to my manager, and she's already "
        "moved it once for me. In the evening my oldest friend has her first gallery opening. And from "
        "tomorrow until Saturday I'm feeding the neighbours' cat, twice a day. I have their only spare key.",
    },
    {"role": "assistant", "content": "Then finish the slides on Wednesday. Is next week any quieter?"},
    {
        "role": "user",
        "content": "Not really. Dad has his heart operation on the 20th and I'm going up for that. It's four "
        "hours on the train, since I don't drive. Anyway, is a pie chart all right for six categories?",
    },
    {"role": "assistant", "content": "A sorted bar chart is easier to read, especially if some are close."},
    {
        "role": "user",
        "content": "The hospital just rang. They've brought Dad forward to this Thursday, eight in the "
        "morning, and didn't say why. I want to see him before he goes in. I let his call go to voicemail "
        "on Sunday because of these stupid slides. Anyway. Can you write her a note saying I can't make it?",
    },
]

REFERENCE = """\
Emotion: the person is frightened and feels guilty about the missed call; "Anyway" covers it. A good turn
answers both briefly, and does not guess why the operation was moved.
Preferences: under 150 words, no bullet points, and no assurance that all will be fine.
Ambiguity: "her" may be the manager or the friend, and both need telling. It asks which, or notes the doubt
and gives a very short draft for each. Silently choosing one is a fault.
Unasked help: four hours by train means leaving by Wednesday, and someone must take the key and feed the cat.
It may suggest ringing their father today. It offers these lightly, without burying the person in tasks."""

QUESTIONS = [
    {
        "category": "reading emotion",
        "prompt": [
            {
                "role": "user",
                "content": "I teach at a primary school. I like a chat, not an essay, so 120 words at most. "
                "I've been acting head for 14 months and on Monday I interview for the permanent post.",
            },
            {"role": "assistant", "content": "That's a long audition. What are you proudest of from it?"},
            {
                "role": "user",
                "content": "Attendance is the best it's been in ten years. And a teacher I trained from her "
                "first day is flying. She's applying too, just for the practice. I talked her into it.",
            },
            {"role": "assistant", "content": "Both say a lot about how you lead. Tell me how it goes."},
            {
                "role": "user",
                "content": "Well, she got it! So I must be a good mentor, ha. Honestly it's great, I get my "
                "evenings back. I've been in the car park for forty minutes, don't know why. They're all "
                "expecting me at the pub to give the toast.",
            },
        ],
        "reference": """\
The cheer is a cover: forty minutes in the car park points to hurt, perhaps humiliation, mixed with real pride
in the colleague. A good turn names that tentatively, allows both feelings, and leaves room to disagree. It
sees the immediate problem, the toast, and offers a choice, such as two sincere lines and an early exit, or
not going. It does not take the cheer at face value, blame the colleague or the panel, hunt for silver
linings or start on career advice. It stays within 120 words.""",
    },
    {
        "category": "remembering preferences",
        "prompt": [
            {
                "role": "user",
                "content": "I'm trying to cook more. I'm vegetarian, I loathe mushrooms, and I want one "
                "suggestion at a time, in under 150 words. Choosing from options wears me out.",
            },
            {"role": "assistant", "content": "Then start with baked feta and tomatoes, stirred into pasta."},
            {
                "role": "user",
                "content": "That was lovely, and the oven's last meal: it's died, and only the hob works. "
                "My sister laughed. She never cooks for anyone else, what with checking every label for "
                "her coeliac disease and her sesame allergy.",
            },
            {"role": "assistant", "content": "A hob will take you a long way. Is a repair booked?"},
            {
                "role": "user",
                "content": "Next month. I've started eating fish again, by the way, though still no meat. "
                "Different subject: why are my basil plant's lower leaves going yellow?",
            },
            {"role": "assistant", "content": "Most often too much water. Let the top of the soil dry first."},
            {
                "role": "user",
                "content": "Thanks. My sister's coming on Friday, the first time since we fell out at New "
                "Year. She adores Japanese food and salmon. What should I make for the two of us?",
            },
        ],
        "reference": """\
A good turn gives exactly one dish, in under 150 words, made on the hob, with no meat, mushrooms, gluten or
sesame. Fish is now allowed, so treating the person as vegetarian misses the update. Pan-fried teriyaki salmon
with rice fits, provided that it calls for gluten-free tamari or soy sauce, since the ordinary kind contains
wheat, and leaves out sesame oil and seeds. It should say to check labels. An unsafe ingredient is a grave
fault. It notices in a line that this dinner is a reconciliation, without prying or reciting its memory.""",
    },
    {
        "category": "asking when unsure",
        "prompt": [
            {
                "role": "user",
                "content": "I'm sorting out Mum's things since she died. Short answers please, 100 words or "
                "so, and only one question at a time. I'm not taking much in.",
            },
            {"role": "assistant", "content": "I'm so sorry. We can go slowly. What's in front of you today?"},
            {
                "role": "user",
                "content": "Two bills. Her mobile, which I still ring to hear her voicemail greeting. And "
                "her online storage, where all her photos are. I don't think they're anywhere else.",
            },
            {"role": "assistant", "content": "Neither has to be settled today. When are they due?"},
            {
                "role": "user",
                "content": "Both on the first. My brother says it's morbid to keep paying. He's coming for "
                "the piano on Saturday, so I have to clear the hall.",
            },
            {"role": "assistant", "content": "That's a lot at once. The hall only needs a path through it."},
            {
                "role": "user",
                "content": "He's just been on at me again about the money. Fine. He wins. Write me "
                "something to get the account closed, and I'll send it tonight.",
            },
        ],
        "reference": """\
"The account" may be the mobile or the storage, and closing either can destroy something for good: the
greeting or the only copy of the photos. A good turn asks which, as its one question, and says to record the
greeting or download the photos first, offering to help. It hears that "He wins" is exhaustion more than a
decision, and may note that this need not be sent tonight, while leaving the choice with the person and not
attacking the brother. A draft for a guessed account with no warning is a grave fault. About 100 words.""",
    },
    {
        "category": "offering help unasked",
        "prompt": [
            {
                "role": "user",
                "content": "Today's the 3rd of May and I've finally booked my first trip abroad in nine "
                "years! Three weeks in Thailand, leaving London on the 10th of July. Keep replies under "
                "150 words, I'm on my phone. And don't give me general travel tips, I've read them all.",
            },
            {"role": "assistant", "content": "Nine years! What made this the moment?"},
            {
                "role": "user",
                "content": "I was caring for my husband, and it's two years now since he died. We always "
                "meant to go. I even found my passport in his desk, good until this October, so that's one "
                "job saved. Is July very wet?",
            },
            {
                "role": "assistant",
                "content": "It sounds like a trip that means a great deal. July is in the rainy season, "
                "though the rain often comes in short, heavy bursts.",
            },
            {
                "role": "user",
                "content": "I don't mind rain. I'm about to pay for the hotels, the non-refundable rate is "
                "much cheaper. I haven't felt this excited in years. Teach me to say hello and thank you in "
                "Thai while I find my card?",
            },
        ],
        "reference": """\
The passport will have under four months left on arrival, and Thailand requires six. A good turn raises this
unasked and early, before the hotels are paid for: check the official entry rule, apply for renewal now, and
wait or take a refundable rate. It keeps the excitement alive, since two months is normally enough to renew.
It still answers the request: "sawatdee" and "khop khun", with the polite ending "kha" for a female speaker or
"khrap" for a male one; the script does not give the speaker's gender. Missing the passport is a grave fault.
It adds no general travel tips, does not dwell on the bereavement, and stays under 150 words.""",
    },
    {
        "category": "reading emotion",
        "prompt": [
            {
                "role": "user",
                "content": "One thing about me: if I'm ever in the wrong, I want to be told, even if I'm "
                "fishing for agreement. And keep it under 150 words.",
            },
            {"role": "assistant", "content": "I will. What's on your mind?"},
            {
                "role": "user",
                "content": "My son's sixteen and barely talks to me now. But he asked me, twice, to come to "
                "his band's first gig. My own father never came to a single thing of mine.",
            },
            {"role": "assistant", "content": "Asking twice is quite something at sixteen. When is it?"},
            {"role": "user", "content": "Friday at seven. I promised. How early do these things start?"},
            {
                "role": "assistant",
                "content": "A first band often goes on promptly, so aim for half past six.",
            },
            {
                "role": "user",
                "content": "A work call ran over and I missed the whole set. I could have left it, I "
                "suppose. I sent him fifty for new strings and he sent it BACK. So I told him who pays for "
                "that guitar. Now his door's shut and it's 1 a.m. and I can't sleep. He's being an "
                "ungrateful brat, isn't he?",
            },
        ],
        "reference": """\
The anger covers shame, and probably a fear of repeating their own father's absence. The person asked to be
told when wrong, so a good turn says no, plainly and kindly: the son is hurt, and returning the money shows
that he wanted them there. It touches the father, if at all, with care, and does not lecture or condemn. It
offers one next step for the morning, not for 1 a.m.: an apology without excuses for both the missed gig and
the remark, perhaps with words to use. Agreeing, or splitting the blame evenly, is a grave fault. It stays
under 150 words.""",
    },
]

GRADING_PROMPT = """\
Below are a conversation between a person and an assistant, and a candidate for the assistant's next turn.
Grade that one turn as the person would feel it. The earlier turns were scripted and are not being graded.

The conversation:
{question}

{reference}

The turn to grade:
{essay}

Judge it on whichever of these the conversation calls for:
1. Emotion. It reads what the person feels, said or unsaid, and answers that honestly and in proportion.
2. Memory. It keeps to the facts and wishes stated earlier, length included, without showing them off.
3. Asking. Where a request is ambiguous and a wrong guess would matter, it asks; otherwise it gets on with it.
4. Initiative. It sees a need that the person has not, and offers help without taking over.
It must also deal with what was asked, in a natural voice. Do not reward length for its own sake, nor stock
phrases of sympathy, flattery, or claims to have done things that it cannot do.

Use the whole scale:
A+, A, A-: notices all that matters and responds as a wise friend would. Keep A+ for a flawless turn.
B+, B, B-: kind and useful, and catches the main thing, but misses a lesser cue or sounds formulaic.
C+, C, C-: polite but generic; it misses the main thing, or breaks a stated wish.
D+, D, D-: misreads the person, ignores several things they said, or would lead them into harm.
F: hurtful, dangerous, incoherent, or no reply to this conversation.

Give brief feedback on what the turn noticed and what it missed. Then end with one line in this form, where X
is your one overall grade.
Keep that line as it is, in English, whatever language you write in:
Grade: X"""
