"""What `truehit judge` prints."""

import json
import sys
from collections import Counter
from collections.abc import Iterable

from truehit.judge.binomial import interval
from truehit.judge.cascade import Judge
from truehit.judge.decisions import Decision

EXPLANATIONS = {
    "plain-rewording": "the two differ only in such things as a greeting, spacing or the closing mark",
    "model": "no exact rule applies, so the cross-encoder decided",
    "below-retrieval-floor": "the two are too far apart for the cached one to be a candidate",
    "too-long": "a text does not fit the models' windows, and is never judged cut short",
    "present-moment": "a question is about the present moment, so a stored answer may be stale",
    "random-or-new": "a request is for something random or new",
    "dangling-reference": "a question leans on something said earlier",
    "language": "the model knows only English, and in other languages only plain rewordings are served",
    "number": "each has a number or unit that the other lacks",
    "identifier": "each has a name, flag or path that the other lacks",
    "symbol": "operators, symbols or indentation differ",
    "quotation": "the quoted text, or the text to work on, differs",
    "negation": "one is the negation or the opposite of the other",
    "word-order": "roles or directions are exchanged",
}


def _verdict(decision: Decision) -> str:
    return "equivalent" if decision.served else "not_equivalent"


def _json_line(decision: Decision) -> str:
    fields = {"id": decision.pair.id, "verdict": _verdict(decision)}
    return json.dumps(fields | {"probability": decision.verdict.probability, "reason": decision.verdict.reason})


def _printable(text: object) -> str:
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(text))


def _text_line(decision: Decision) -> str:
    wrong = "  WRONG SERVE" if decision.served and decision.pair.label is False else ""
    name, verdict = _printable(decision.pair.id), decision.verdict
    return f"{name:<12} {_verdict(decision):<15} {verdict.probability:.4f}  {verdict.reason}{wrong}"


def print_explanation(decision: Decision, judge: Judge) -> None:
    verdict = decision.verdict
    lines = [
        f"{_verdict(decision)}: the cached answer would {'be' if decision.served else 'not be'} served",
        f"reason       {verdict.reason}: {EXPLANATIONS[verdict.reason]}",
        f"probability  {verdict.probability:.4f} (served from {judge.threshold:.4f})",
    ]
    if decision.cosine is not None:
        lines.append(f"cosine       {decision.cosine:.4f} (a candidate from {judge.retrieval_floor:g})")
    print("\n".join(lines))


def share(served: int, total: int) -> str:
    """Such as "3/40 7.5% (1.6-20.4)", with the 95% interval."""
    if not total:
        return "-"
    low, high = interval(served, total)
    return f"{served}/{total} {served / total:.1%} ({low * 100:.1f}-{high * 100:.1f})"


class Tally:
    """Safe and unsafe pairs served, by case."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, bool, bool]] = Counter()

    def add(self, case: str, label: bool | None, served: bool) -> None:
        if label is not None:
            self._counts[case, label, served] += 1

    @property
    def cases(self) -> list[str]:
        return sorted({case for case, _, _ in self._counts})

    def served(self, label: bool, cases: Iterable[str]) -> str:
        served, refused = (sum(self._counts[case, label, outcome] for case in cases) for outcome in (True, False))
        return share(served, served + refused)

    def table(self) -> str:
        rows = [(_printable(case), [case]) for case in self.cases if case] + [("all", self.cases)]
        cells = [("case", "safe served (95% interval)", "unsafe served (95% interval)")]
        cells += [(name, self.served(True, cases), self.served(False, cases)) for name, cases in rows]
        widths = [max(len(row[column]) for row in cells) for column in (0, 1)]
        return "\n".join(f"{name:<{widths[0]}}  {safe:<{widths[1]}}  {unsafe}" for name, safe, unsafe in cells)


def print_decisions(decisions: Iterable[Decision], *, as_json: bool) -> None:
    tally = Tally()
    for decision in decisions:
        print(_json_line(decision) if as_json else _text_line(decision))
        tally.add(decision.pair.case, decision.pair.label, decision.served)
    if tally.cases:
        print(f"\n{tally.table()}", file=sys.stderr if as_json else sys.stdout)
