"""Hold a request back while another is putting their shared prefix into the provider's cache.

Prompts form a tree whose nodes are hashed prefixes. A request waits for one node only, the longest of its own that
requests in flight are about to warm, so there is no barrier between unrelated requests.
"""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator, Hashable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from time import monotonic

from truehit.usage import estimate_tokens
from truehit.verifier.prefixes.rules import PrefixRules

_END = 0  # The branch taken by a prompt that stops at a node.


def chunks(prompt: bytes, size: int = 1024) -> list[bytes]:
    """Segments for a prompt whose structure is unknown."""
    return [prompt[start : start + size] for start in range(0, len(prompt), size)]


@dataclass(slots=True)
class _Prefix:
    branches: dict[int, bool] = field(default_factory=dict)
    """The ways in which requests went on from here, and whether the provider has read each."""
    expires: float = 0.0
    changed: asyncio.Event | None = None

    def wake(self) -> None:
        if self.changed:
            self.changed.set()
            self.changed = None


class Turn:
    """A request's leave to go. Call `warmed` once the provider has read the prompt."""

    def __init__(self, rules: PrefixRules, claims: list[tuple[_Prefix, int]], held: bool) -> None:
        self.held = held
        """Whether the request waited for another."""
        self._rules = rules
        self._claims = claims

    def warmed(self) -> None:
        claims, self._claims = self._claims, []
        if claims and self._rules.settle_seconds:
            asyncio.get_running_loop().call_later(self._rules.settle_seconds, self._confirm, claims)
        else:
            self._confirm(claims)

    def _confirm(self, claims: list[tuple[_Prefix, int]]) -> None:
        for prefix, branch in claims:
            prefix.branches[branch] = True
            prefix.wake()

    def _withdraw(self) -> None:
        for prefix, branch in self._claims:
            prefix.branches.pop(branch, None)
            prefix.wake()
        self._claims = []


class PrefixWarmer:
    """Use from one event loop at a time.

    ```python
    async with warmer.turn(segments, rules, scope=account) as turn:
        reply = await send(request)
        turn.warmed()
    ```

    Leaving the block without `warmed` counts as a failure, and a waiting request takes over.
    """

    def __init__(self, *, max_wait: float = 30.0, min_saving: int = 256, max_prefixes: int = 50_000) -> None:
        self._max_wait = max_wait
        self._min_saving = min_saving  # In tokens. Less is not worth a request's delay.
        self._max_prefixes = max_prefixes
        self._prefixes: OrderedDict[int, _Prefix] = OrderedDict()

    def __len__(self) -> int:
        return len(self._prefixes)

    @asynccontextmanager
    async def turn(
        self, segments: Sequence[str | bytes], rules: PrefixRules, scope: Hashable = None
    ) -> AsyncIterator[Turn]:
        """Wait until a prompt may go. Its segments end where others may part from it, or at its breakpoints."""
        path = _path(segments, rules, scope)
        held = False
        if awaited := self._worth_waiting_for(path, rules):
            held = True
            with suppress(TimeoutError):
                async with asyncio.timeout(self._max_wait):
                    while awaited:
                        awaited.changed = awaited.changed or asyncio.Event()
                        await awaited.changed.wait()
                        awaited = self._worth_waiting_for(path, rules)
        turn = Turn(rules, self._claim(path, rules), held)
        try:
            yield turn
        finally:
            turn._withdraw()

    def _worth_waiting_for(self, path: list[tuple[int, int]], rules: PrefixRules) -> _Prefix | None:
        now = monotonic()
        warming, saving = None, 0
        for key, tokens in reversed(path):
            prefix = self._prefixes.get(key)
            if prefix is None or prefix.expires < now:
                continue
            if _enough([branch for branch, read in prefix.branches.items() if read], rules):
                saving -= tokens
                break
            # Where two calls are needed, they go in turn: DeepSeek also stores long prompts at fixed intervals.
            if warming is None and not all(prefix.branches.values()):
                warming, saving = prefix, tokens
        return warming if saving >= self._min_saving else None

    def _claim(self, path: list[tuple[int, int]], rules: PrefixRules) -> list[tuple[_Prefix, int]]:
        now = monotonic()
        keys = [key for key, _ in path]
        claims = []
        for key, branch in zip(keys, [*keys[1:], _END], strict=False):
            prefix = self._prefixes.pop(key, None)
            if prefix is None or prefix.expires < now:
                prefix = _Prefix()
            self._prefixes[key] = prefix
            prefix.expires = now + rules.lifetime_seconds
            if branch not in prefix.branches and not _enough(list(prefix.branches), rules):
                prefix.branches[branch] = False
                claims.append((prefix, branch))
        while len(self._prefixes) > self._max_prefixes:
            self._prefixes.popitem(last=False)
        return claims


def _enough(branches: list[int], rules: PrefixRules) -> bool:
    return len(branches) >= rules.calls_to_warm or _END in branches


def _path(segments: Sequence[str | bytes], rules: PrefixRules, scope: Hashable) -> list[tuple[int, int]]:
    """The key and token count of each prefix that is long enough to cache. A collision only costs a wait."""
    key, size, path = hash(scope), 0, []
    for segment in segments:
        key, size = hash((key, segment)), size + len(segment)
        if (tokens := estimate_tokens(size)) >= rules.min_tokens:
            path.append((key, tokens))
    return path
