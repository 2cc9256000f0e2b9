"""Tells a sentence that any contact has from one that says why the customer came.

The examples are in English, and a multilingual teacher carries them over to other languages.
"""

from collections.abc import Collection
from itertools import islice

import numpy as np
from sklearn.linear_model import LogisticRegression

from utterly_models.teachers.cache import Embeddings

_SMALL_TALK = """
hi|hello there|hey, good morning|good afternoon|good evening, sir|dear support team|hi Sam
how are you today?|I'm fine, thanks, and you?|nice to talk to you|are you still there?
can you hear me?|sorry to bother you|I have a question|can you help me?|I need some help please
please help|any help would be appreciated|I hope you are well|sorry, could you repeat that?
yes|no|ok|okay sure|yes, that's right|no, that is all|nothing else|not now|alright, go ahead
of course|sounds good|great, perfect|I see|um, let me check|one moment please|I don't know
yes, I confirm|no problem|thanks|thank you very much for your help|thanks in advance|bye
goodbye, have a nice day|you too, take care|kind regards|best wishes, Maria|sent from my phone
that's all I needed|you've been very helpful|I look forward to your reply
my name is John Smith|this is Priya Patel speaking|it's Carlos|Emma Johnson|wei chen|olga
that's spelled M I L L E R|my account number is 48213|the order number is 7731|5521|a 4 b 17
my customer ID is AB1234|the last four digits are 9921|my PIN is 4410|my date of birth is 3 May 1984
I was born on the first of June 1970|my phone number is 555 0134|my email is anna@example.com
my zip code is 90210|I live at 12 Park Road|my address is 5 Main Street, Springfield
my mother's maiden name is Jones|my social security number is 1234|my policy number is 88120
the postcode is SW1 2AA|it's 48 Oak Lane, flat 3|sure, Ann Baker, 4 July 1990|B as in boy, 7, 2
the answer to my security question is blue|my member number is 3308|the code is 662 190
my username is jdoe82|the card ends in 4417|my reference is X K 2 9|my employee ID is 1187
the confirmation number is QX 551|18 gandhi nagar, chennai|calle mayor 7, madrid|90 elm st, ohio
yes, I am the account holder|my password is sunshine|my first pet was called Rex
thank you for calling, how can I help you?|welcome to customer service, this is Dana
this call may be recorded for quality and training purposes|may I have your name, please?
can you confirm your date of birth?|for security, please verify your identity
what is your account number, please?|thank you, you are verified|please hold the line
I need to ask you a few security questions|could you give me your postcode and address?
good day, you are through to the help desk, Alex speaking|thank you for being a loyal customer
thank you for waiting|let me look into that for you|I am sorry to hear that
I will be happy to help with that|is there anything else I can help you with?
please stay on the line for a short survey|this message is confidential
"""
_REASONS = """
I want to change my address|I need to update my phone number|my name is spelled wrong on the bill
I forgot my PIN|what is my account number?|I cannot verify my identity|how do I change my email?
my password does not work|my date of birth is wrong in my profile|I want to close my account
hi, my name is Tom and I want to cancel my subscription|hello, my parcel has not arrived
good morning, I would like a refund|thanks, but I was charged twice|yes, the screen is cracked
no, the heating still does not work|can you help me book a table?|I have a question about my bill
I need help with my tax return|please help, the app crashes|where is order 7731?|refund|invoice
login problem|new contract|printer|delivery time|late fee|wrong size|slow website|upgrade|error 404
opening hours|complaint|bookmarks|no sound|what are your prices?|how long does a transfer take?
why was my payment declined?|is there a shop near me?|can I pay in euros?|my card is blocked
I'd like to make an appointment|I am moving house next month|I need a taxi to the station
will it rain tomorrow?|set an alarm for six|play some jazz|tell me a joke|what time is it in Tokyo?
call my brother|how do you say dog in French?|what can I cook tonight?|who won the match?
how many days off do I have left?|two large coffees, please|my prescription has run out
the page will not load|I lost all my photos after the update|the dress is too small
I keep getting spam calls|nobody answers my emails|I want to speak to a manager|my car broke down
check my order status|I need my statement|send me a copy of my contract|pay 200 to my landlord
I need to see a dentist on Monday|a room for two from 3 May|I want to join the quiz|track my request
am I eligible for a loan?|the room was dirty|I did not get the verification code|turn off the lights
"""
_INVERSE_PENALTY = 10.0
_SURE, _NEAR = 0.6, 0.45  # the classifier's probability, and the cosine with the nearest example
_AT_ONCE = 20_000


def small_talk_scores(sentences: Collection[str], embeddings: Embeddings) -> dict[str, float]:
    """Probabilities. A likely sentence that is also near an example is certain, and has 1."""
    talk, reasons = (own.strip().replace("\n", "|").split("|") for own in (_SMALL_TALK, _REASONS))
    # A reason is still one after a greeting or a name.
    openings = np.random.default_rng(0).choice(talk, 2 * len(reasons))
    reasons += map(" ".join, zip(openings, 2 * reasons, strict=True))
    examples = embeddings([*talk, *reasons], "examples")
    classifier = LogisticRegression(C=_INVERSE_PENALTY, class_weight="balanced")
    classifier.fit(examples, np.arange(len(examples)) < len(talk))
    found, waiting = dict[str, float](), iter(sorted(sentences))
    while block := list(islice(waiting, _AT_ONCE)):
        vectors = embeddings(block, "sentences")
        scores = classifier.predict_proba(vectors)[:, 1]
        nearness = (vectors @ examples[: len(talk)].T).max(axis=1)
        scores[(scores > _SURE) & (nearness > _NEAR)] = 1
        found.update(zip(block, scores.tolist(), strict=True))
    return found
