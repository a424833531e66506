"""What each cheap stage decides on the corpus's tuning split: its gain in unsafe pairs, and its cost in safe ones.

python -m benchmarks.judge.guards
"""

from collections import Counter
from time import process_time

from truehit.judge.cascade import screen
from truehit.judge.training.groups import offered_pairs

pairs = list(offered_pairs("tuning"))
started = process_time()
verdicts = [screen(pair.q_new, pair.q_cached) for pair in pairs]
seconds = process_time() - started
counts = Counter((verdict.reason, pair.label) for pair, verdict in zip(pairs, verdicts, strict=True) if verdict)
safe = sum(bool(pair.label) for pair in pairs)
print(f"| Stage | Of {len(pairs) - safe:,} unsafe pairs | Of {safe:,} safe pairs |\n|---|---|---|")
for reason in sorted({reason for reason, _ in counts}):
    print(f"| {reason} | {counts[reason, False]} | {counts[reason, True]} |")
print(f"\n{seconds / len(pairs) * 1e6:.0f} µs a pair")
