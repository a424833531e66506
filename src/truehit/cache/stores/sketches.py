"""Short copies of one space's vectors, from which a search picks the few that are worth reading in full.

A vector is kept as its difference from the space's centre, twice: as one sign and as four bits for each dimension.
The signs lie dimension by dimension, so a search reads only those in which its query stands out, 64 vectors to a word.
"""

import numpy as np

# One less than a power of two, so that full adders sum them without a remainder.
_DIMENSIONS_READ = 63
_LEAST_SHORTLIST = 512
_SHORTLIST_PER_ROOT_OF_COUNT = 2
# Signs cannot tell near-copies apart, so a shortlist that is full of them is widened.
_CROWDED_WITHIN_COSINE = 0.04
_LONGEST_SHORTLIST = 32_768
_STEP_IN_DEVIATIONS = 0.335
"""The even spacing at which 16 levels fit a normal distribution best."""
_MIDDLE_LEVEL = 7.5
_VALUES_AT_ONCE = 100_000
"""Steps of this size stay within the processor's cache."""
_EVERY_FLOAT16 = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


class Sketches:
    """Rows are added in order of `seq`. Room that was never filled takes no memory."""

    def __init__(self, sample: np.ndarray, capacity: int) -> None:
        self.capacity = capacity
        self.count = 0
        self._centre = widened(sample).mean(axis=0)
        dimensions, words = len(self._centre), -(-capacity // 64)
        self._seqs = np.zeros(capacity, np.int64)
        self._signs = np.zeros((dimensions, words), np.uint64)
        self._alive = np.zeros(words, np.uint64)
        self._levels = np.zeros((capacity, -(-dimensions // 2)), np.uint8)
        self._scales_and_offsets = np.zeros((capacity, 2), np.float32)
        self._rows_at_once = max(1, _VALUES_AT_ONCE // dimensions)

    @property
    def last_seq(self) -> int:
        return int(self._seqs[self.count - 1]) if self.count else 0

    @property
    def living(self) -> int:
        return _ones(self._alive)

    def add(self, seqs: np.ndarray, vectors: np.ndarray) -> None:
        for start in range(0, len(seqs), self._rows_at_once):
            self._add(seqs[start : start + self._rows_at_once], vectors[start : start + self._rows_at_once])

    def _add(self, seqs: np.ndarray, vectors: np.ndarray) -> None:
        rows = slice(self.count, self.count + len(seqs))
        rest = widened(vectors)
        rest -= self._centre
        squares = np.vecdot(rest, rest) + 1e-12
        steps = np.sqrt(squares / rest.shape[1]) * _STEP_IN_DEVIATIONS
        levels = np.clip(rest * (1 / steps)[:, None] + 8, 0, 15).astype(np.uint8)
        # This scale makes the estimate exact for the vector itself, so its error shrinks as a query comes nearer.
        scales = squares / (np.vecdot(levels - np.float32(_MIDDLE_LEVEL), rest) + 1e-12)
        self._scales_and_offsets[rows] = np.column_stack([scales, squares / 2])
        half = self._levels.shape[1]
        self._levels[rows] = levels[:, :half]
        self._levels[rows, : rest.shape[1] - half] |= levels[:, half:] * 16
        _set_bits(self._signs, rows.start, (levels >= 8).T)
        _set_bits(self._alive, rows.start, np.ones(len(seqs), bool))
        self._seqs[rows] = seqs
        self.count = rows.stop

    def forget(self, seqs: list[int]) -> None:
        rows = np.searchsorted(self._seqs[: self.count], seqs)
        np.bitwise_and.at(self._alive.view(np.uint8), rows // 8, ~(1 << rows % 8).astype(np.uint8))

    def forget_before(self, seq: int) -> None:
        whole_bytes, bits = divmod(int(np.searchsorted(self._seqs[: self.count], seq)), 8)
        alive = self._alive.view(np.uint8)
        alive[:whole_bytes] = 0
        alive[whole_bytes : whole_bytes + 1] &= 0xFF << bits & 0xFF

    def likeliest(self, query: np.ndarray, count: int) -> list[int]:
        """The `seq` of the rows that seem nearest to a unit vector, in no order."""
        rest = (query - self._centre).astype(np.float32)
        wanted = max(2 * count, _LEAST_SHORTLIST, _SHORTLIST_PER_ROOT_OF_COUNT * int(self.count**0.5))
        while len(rows := self._shortlist(rest, wanted)) > count:
            nearness = self._nearness(rest, rows)
            order = np.argpartition(-nearness, (count - 1, len(rows) // 2))
            crowded = nearness[order[count - 1]] - nearness[order[len(rows) // 2]] < _CROWDED_WITHIN_COSINE
            if not crowded or not wanted <= len(rows) < min(self.count, _LONGEST_SHORTLIST):
                return self._seqs[rows[order[:count]]].tolist()
            wanted = min(4 * len(rows), _LONGEST_SHORTLIST)
        return self._seqs[rows].tolist()

    def _shortlist(self, rest: np.ndarray, wanted: int) -> np.ndarray:
        """The rows whose signs agree most often with the query's strongest."""
        words = -(-self.count // 64)
        chosen = self._alive[:words]
        if self.count > 4 * wanted:
            strongest = np.resize(np.argsort(-np.abs(rest)), _DIMENSIONS_READ)
            agreements = self._signs[strongest, :words]
            agreements ^= np.where(rest[strongest] < 0, ~np.uint64(0), np.uint64(0))[:, None]
            chosen = _highest(_sum_bits(agreements), chosen, wanted)
        octets = chosen.view(np.uint8)
        occupied = np.flatnonzero(octets != 0)
        bits = np.flatnonzero(np.unpackbits(octets[occupied], bitorder="little").view(bool))
        return occupied[bits >> 3] * 8 + (bits & 7)

    def _nearness(self, rest: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Estimated cosines, less a constant."""
        low, high = np.pad(rest, (0, len(rest) % 2)).reshape(2, -1)
        products = np.empty(len(rows), np.float32)
        for start in range(0, len(rows), self._rows_at_once):
            levels = self._levels.take(rows[start : start + self._rows_at_once], axis=0)
            products[start : start + len(levels)] = (levels & 15) @ low + (levels & 240) @ (high / 16)
        scales, offsets = self._scales_and_offsets.take(rows, axis=0).T
        return (products - _MIDDLE_LEVEL * rest.sum()) * scales - offsets


def widened(vectors: np.ndarray) -> np.ndarray:
    """Float16 of either byte order as float32. Looking each value up is twice as quick as NumPy's cast."""
    return _EVERY_FLOAT16.take(vectors.view(vectors.dtype.str.replace("f", "u")))


def _ones(words: np.ndarray) -> int:
    return int(np.bitwise_count(words).sum())


def _set_bits(words: np.ndarray, start: int, bits: np.ndarray) -> None:
    first_byte, shift = divmod(start, 8)
    shifted = np.zeros((*bits.shape[:-1], shift + bits.shape[-1]), bool)
    shifted[..., shift:] = bits
    packed = np.packbits(shifted, axis=-1, bitorder="little")
    words.view(np.uint8)[..., first_byte : first_byte + packed.shape[-1]] |= packed


def _sum_bits(planes: np.ndarray) -> list[np.ndarray]:
    """Count the ones in each column of bits, in place. Returns the counts' binary digits, lowest first."""
    sums = (len(planes) + 1) // 2
    digits, spare = [planes[:sums]], planes[sums:]
    while sums > 1:
        # Each round adds the second half of the sums to the first, with a spare plane as the carry.
        sums //= 2
        carry, spare = spare[:sums], spare[sums:]
        for place, digit in enumerate(digits):
            digits[place], carry = _full_adder(digit[:sums], digit[sums:], carry)
        digits.append(carry)
    return [digit[0] for digit in digits]


def _full_adder(first: np.ndarray, second: np.ndarray, carry: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the new carry, written over the arguments."""
    second ^= first
    first ^= carry
    carry ^= second
    first |= second
    first ^= carry
    return carry, first


def _highest(digits: list[np.ndarray], among: np.ndarray, wanted: int) -> np.ndarray:
    """Marks at least `wanted` of the columns in `among`, those with the highest counts."""
    above, level = np.zeros_like(among), among
    for digit in reversed(digits):
        higher = level & digit
        if _ones(above | higher) >= wanted:
            level = higher
        else:
            above, level = above | higher, level ^ higher
    if _ones(level) > _LONGEST_SHORTLIST:
        level = np.where(np.bitwise_count(level[::-1]).cumsum()[::-1] <= _LONGEST_SHORTLIST, level, 0)
    return above | level
