import pytest

from truehit.judge.rewording import plain_form


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is the capital of France?", "what's  the capital of France"),
        ("Hi, how do I reset my password? Thanks!", "How do i reset my password"),
        ("Please explain recursion briefly.", "explain recursion briefly"),
        ("Which country is largest?", "which country is largest"),
        ("¿Cómo borro mi cuenta?", "cómo borro mi cuenta"),
        ("如何打开蓝牙？", "如何打开蓝牙"),
        ("a = 1\nb = 2\n", "a = 1\nb = 2"),
    ],
)
def test_plain_rewordings_share_a_form(one, other):
    assert plain_form(one) == plain_form(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What is 5!", "What is 5"),
        ("Explain cd ..", "Explain cd"),
        ("Explain git add .", "Explain git add"),
        ("Tell me about Polish", "Tell me about polish"),
        ("Mb in a gigabyte", "mb in a gigabyte"),
        ("Explain ls -R", "Explain ls -r"),
        ("Fix the grammar: i don't know", "Fix the grammar: I do not know."),
        ("Count the spaces in 'a  b'", "Count the spaces in 'a b'"),
        ("if x:\n  a()\n  b()", "if x:\n  a()\nb()"),
        ("Let's eat, grandma", "Let's eat grandma"),
        ("How do you say hello, thank you", "How do you say hello"),
        ("Hello World in Rust", "World in Rust"),
    ],
)
def test_marks_case_and_spaces_that_carry_meaning_are_kept(one, other):
    assert plain_form(one) != plain_form(other)
