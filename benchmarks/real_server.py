"""Labelled pairs through the real proxy, before a real model server, with the OpenAI SDK.

llama-server -m smollm2-135m-instruct.gguf --port 8080 &
python -m benchmarks.real_server http://127.0.0.1:8080/v1 cache-pairs.dev.jsonl
"""

from collections import Counter
from pathlib import Path

import openai
import typer
from rich.progress import track

from benchmarks.servers import truehit
from truehit.judge.pairs import read_pairs


def main(upstream: str, pairs: Path, model: str = "smollm2") -> None:
    counts: Counter[tuple[bool | None, str]] = Counter()
    with truehit(upstream) as proxy, openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="none") as client:

        def ask(question: str, namespace: str) -> tuple[str, str | None]:
            reply = client.chat.completions.with_raw_response.create(
                model=model,
                messages=[{"role": "user", "content": question}],
                temperature=0,
                max_tokens=80,
                stop=[". ", ", ", " the ", " of "],  # A few words, so that a small model's answers end normally.
                extra_headers={"x-truehit-namespace": namespace},
            )
            return reply.headers["x-truehit-cache"], reply.parse().choices[0].message.content

        for number, pair in enumerate(track(list(read_pairs(pairs, labelled=True)), "Asking")):
            first, answer = ask(pair.q_cached, str(number))
            # A pair whose first answer was cut short could never be served, and would flatter the result.
            if first == "miss" and ask(pair.q_cached, str(number))[0] != "exact":
                counts[pair.label, "left out"] += 1
                continue
            second, served = ask(pair.q_new, str(number))
            is_hit = second in ("exact", "semantic")
            assert served == answer or not is_hit
            counts[pair.label, "served" if is_hit else "not served"] += 1
    for label, name in ((True, "Safe"), (False, "Unsafe")):
        hits, total = counts[label, "served"], counts[label, "served"] + counts[label, "not served"]
        left_out = counts[label, "left out"]
        print(f"{name} pairs served: {hits} of {total} ({hits / max(total, 1):.1%}); {left_out} left out, never stored")


if __name__ == "__main__":
    typer.run(main)
