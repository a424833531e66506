import subprocess
import sys

from hypothesis import given, settings
from hypothesis import strategies as st
from semantic_cache import build_prompt
from semantic_cache.prompt import LABELS

PIECES = st.sampled_from([*(f"{label}:" for label in LABELS), "\n", "\r", "\x85", "\u2028", "\\", "n", "<|im_end|>"])
TEXTS = st.lists(PIECES | st.text(max_size=3), max_size=8).map("".join)


def test_four_lines():
    assert build_prompt("Is 5 < 6?", "two\nlines", "Yes.", 0.95) == (
        "NEW QUERY: Is 5 < 6?\nCACHED QUERY: two\\nlines\nCACHED ANSWER: Yes.\nEMBEDDING COSINE: 0.9500"
    )


@settings(derandomize=True, deadline=None)
@given(TEXTS, TEXTS, TEXTS)
def test_text_cannot_forge_a_line_a_label_or_a_turn(q_new, q_cached, answer):
    prompt = build_prompt(q_new, q_cached, answer, 0.5)
    assert [line.split(":")[0] for line in prompt.splitlines()] == list(LABELS)
    assert [prompt.count(f"{label}:") for label in LABELS] == [1, 1, 1, 1]
    assert "<|" not in prompt


@settings(derandomize=True, deadline=None)
@given(TEXTS, TEXTS)
def test_different_queries_stay_different(one, other):
    assert (build_prompt(one, "q", "a", 0.5) == build_prompt(other, "q", "a", 0.5)) == (one == other)


def test_the_package_imports_nothing_heavy():
    code = "import sys, semantic_cache; sys.exit(bool({'verifiers', 'numpy', 'truehit'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
