import pytest
from hypothesis import given
from hypothesis import strategies as st

from truehit.judge.cascade import screen
from truehit.judge.guards import conflict, needs_context, wants_fresh_answer
from truehit.judge.report import EXPLANATIONS


@pytest.mark.parametrize(
    "text",
    [
        "What time is it?",
        "What's today's date?",
        "What is the weather in Oslo?",
        "bitcoin price",
        "Who won the match last night?",
        "Hi! Is GitHub down?",
        "What's the latest version of Python?",
        "What is the current price of gold?",
        "Where is my order?",
        "Here is some background. " * 20_000 + "What is the euro worth right now?",
    ],
    ids=lambda text: text[-40:],
)
def test_questions_about_the_present_want_a_fresh_answer(text):
    assert wants_fresh_answer(text) == "present-moment"


@pytest.mark.parametrize(
    "text",
    [
        "Generate a strong password",
        "Give me a random number between 1 and 100",
        "Roll a d20",
        "flip a coin",
        "Tell me another joke",
        "Write a new poem about the sea",
        "Generate a UUID",
    ],
)
def test_requests_for_something_random_or_new_want_a_fresh_answer(text):
    assert wants_fresh_answer(text) == "random-or-new"


@pytest.mark.parametrize(
    "text",
    [
        "print the current directory",
        "How do I generate a random number in Python?",
        "How do I get the current date in SQL?",
        "Write a function that returns a random element",
        "How do I reset my password?",
        "What is a random forest?",
        "If I flip a coin twice, what is the probability of two heads?",
        "What's the weather like in Rome in October?",
        'Translate "what time is it" into German',
        "I twisted my ankle yesterday. Should I use ice or heat?",
        "My build failed, what now?",
        "Today's date is 2026-05-01.\nFix the failing test in parser.py",
    ],
)
def test_ordinary_questions_do_not(text):
    assert wants_fresh_answer(text) is None


@pytest.mark.parametrize(
    "text",
    [
        "When was he born?",
        "What about the second one?",
        "How do I undo that?",
        "And in C?",
        "Is notice due under that clause?",
        "Can I return one of them?",
    ],
)
def test_a_follow_up_needs_context(text):
    assert needs_context(text) == "dangling-reference"


@pytest.mark.parametrize(
    "text",
    ["Is it safe to eat raw eggs?", "My build is slow, how do I profile it?", "Fix this: print 'a'", "Android tips"],
)
def test_a_pronoun_with_its_noun_does_not(text):
    assert needs_context(text) is None


@pytest.mark.parametrize(
    ("new", "cached", "reason"),
    [
        ("What is 1+1?", "What is 21+1?", "number"),
        ("Is 5 mg of it a lot?", "Is 5 mcg of it a lot?", "number"),
        ("New in Python 3.10", "New in Python 3.1", "number"),
        ("Convert -40 to Celsius", "Convert 40 to Celsius", "number"),
        ("Name three rivers", "Name 4 rivers", "number"),
        ("Wake me at 7 am", "Wake me at 7 pm", "number"),
        ("Is 12345678901234567891 prime?", "Is 12345678901234567892 prime?", "number"),
        ("What does ls -r do?", "What does ls -R do?", "identifier"),
        ("Rename user_id", "Rename userId", "identifier"),
        ("Explain os.path.join", "Explain os.path.split", "identifier"),
        ("Sort a list in C#", "Sort a list in C++", "symbol"),
        ("What is 6*2?", "What is 6/2?", "symbol"),
        ("What does 😀 mean?", "What does 😡 mean?", "symbol"),
        ("Run:\nif x:\n  a()\n  b()", "Run:\nif x:\n  a()\nb()", "symbol"),
        ('Translate "big" into French', 'Translate "large" into French', "quotation"),
        ("Fix the grammar: he go home", "Fix the grammar: he goes home", "quotation"),
        ("Turn on dark mode", "Turn off dark mode", "negation"),
        ("Why does my fan spin?", "Why doesn't my fan spin?", "negation"),
        ("How do I install Git?", "How do I uninstall Git?", "negation"),
        ("Trains from London to Paris", "Trains from Paris to London", "word-order"),
        ("Can a tenant sue a landlord?", "Can a landlord sue a tenant?", "word-order"),
        ("What is 12 - 5?", "What is 5 - 12?", "word-order"),
        ("What is 2^10?", "What is 10^2?", "word-order"),
        ("Convert miles to km", "How do I turn km into miles?", "word-order"),
        ("¿Cómo activo el modo oscuro?", "¿Cómo desactivo el modo oscuro?", "language"),
        ("Wie lösche ich mein Konto?", "Wie sperre ich mein Konto?", "language"),
        ("如何打开蓝牙", "如何关闭蓝牙", "language"),
    ],
)
def test_a_contradiction_is_refused_in_both_directions(new, cached, reason):
    assert conflict(new, cached) == conflict(cached, new) == reason


@pytest.mark.parametrize(
    ("new", "cached"),
    [
        ("My car won't start", "My car fails to start"),
        ("Set a timer for half an hour", "Set a timer for 30 minutes"),
        ("Set a timer for 2 hours", "Set a timer for 120 minutes"),
        ("Interest on $10,000", "Interest on ten thousand dollars"),
        ("Move my call to 15:00", "Move my call to 3 pm"),
        ("Python vs Java", "Java vs Python"),
        ("Trains from London to Paris", "Trains to Paris from London"),
        ("In Python, how do I sort?", "How do I sort in Python?"),
        ("Best café in El Paso", "Top coffee shop in El Paso"),
        ("What does 猫 mean?", "Tell me the meaning of 猫"),
    ],
)
def test_a_pair_that_only_looks_dangerous_goes_to_the_model(new, cached):
    assert screen(new, cached) is None


PIECES = ["1", "0.5", ".", ",", "-", " ", "\n", "half", "k", "mg", "to", "not", '"', "²", "٣", "İ", "\ud800", "9" * 400]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=12).map("".join)


@given(TEXTS, TEXTS)
def test_any_text_gets_a_documented_verdict_or_none(new, cached):
    verdict = screen(new, cached)
    assert verdict is None or verdict.reason in EXPLANATIONS
