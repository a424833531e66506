"""The model knows English alone."""

import re
import unicodedata

from truehit.judge.guards.vocabulary import ENGLISH, FOREIGN


def is_foreign(text: str) -> bool:
    every_word = re.findall(r"\w+", text)
    words = [word.lower() for index, word in enumerate(every_word) if not (index and word.istitle())]  # Not El Paso.
    english, foreign = sum(word in ENGLISH for word in words), len(FOREIGN.intersection(words))
    accented = sum(not word.isascii() for word in words)
    return foreign + min(accented, 2) >= 2 + 2 * english


def has_other_script(text: str) -> bool:
    letters = () if text.isascii() else re.findall(r"[^\W\d_a-zA-Zµμπ°ºª²³]", text)
    return any(letter.isalpha() and not unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
