"""What a provider's prefix cache would serve, for estimates made without a provider. A token is four bytes."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence

from truehit.usage import estimate_tokens
from truehit.usage.counts import BYTES_PER_TOKEN
from truehit.verifier.prefixes.rules import PrefixRules

MAX_ENDINGS = 64  # Endless short questions can follow one system prompt.


class SimulatedPrefixCache:
    """Call `read` when a request arrives and `write` when the provider would have stored it.

    `marks` are the byte offsets of a request's breakpoints. Entries leave only to bound memory, never by age.
    """

    def __init__(self, rules: PrefixRules, max_blocks: int = 1_000_000) -> None:
        self._rules = rules
        self._block = rules.block_tokens * BYTES_PER_TOKEN
        self._max_blocks = max_blocks
        # Each run of whole blocks that was seen, with the bytes after it at which an entry ends.
        self._endings: OrderedDict[int, tuple[bytes, ...]] = OrderedDict()

    def read(self, prompt: bytes, marks: Sequence[int] = (), scope: Hashable = None) -> int:
        """The tokens of `prompt` that are served from the cache."""
        if self._rules.breakpoints:
            prompt = prompt[: max(marks, default=0)]
        longest = 0
        for blocks, key in enumerate(self._keys(prompt, scope)):
            start = blocks * self._block
            for ending in self._endings.get(key, ()):
                if prompt.startswith(ending, start):
                    longest = max(longest, start + len(ending))
        tokens = estimate_tokens(longest)
        return tokens if tokens >= self._rules.min_tokens else 0

    def write(self, prompt: bytes, marks: Sequence[int] = (), scope: Hashable = None) -> None:
        keys = self._keys(prompt, scope)
        if self._rules.breakpoints:
            ends = list(marks)
        elif self._rules.calls_to_warm > 1:
            shared = max((blocks for blocks, key in enumerate(keys) if key in self._endings), default=0)
            ends = [shared * self._block, len(prompt)]
        else:
            ends = list(range(0, len(prompt) + 1, self._block))
        for key in keys:
            self._endings[key] = self._endings.pop(key, ())
        for end in ends:
            blocks = end // self._block
            ending = prompt[blocks * self._block : end]
            others = [other for other in self._endings[keys[blocks]] if other != ending]
            self._endings[keys[blocks]] = (*others[1 - MAX_ENDINGS :], ending)
        while len(self._endings) > self._max_blocks:
            self._endings.popitem(last=False)

    def _keys(self, prompt: bytes, scope: Hashable) -> list[int]:
        keys = [hash(scope)]
        for end in range(self._block, len(prompt) + 1, self._block):
            keys.append(hash((keys[-1], prompt[end - self._block : end])))
        return keys
