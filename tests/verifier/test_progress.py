import pytest
from aiohttp import web

from tests.verifier.provider import by_quality
from truehit.errors import InputError
from truehit.verifier import ProgressTracker, VerifierError, track


def steps(*qualities):
    return [f"quality={quality}" for quality in qualities]


def test_a_long_run_is_scored_in_a_few_calls(server):
    qualities = [number / 100 for number in range(100)]
    result = track("Task", steps(*qualities), n_evaluations=2)
    assert result.steps == list(range(1, 101))
    assert result.per_rep_scores[0] == result.per_rep_scores[1] == result.scores == pytest.approx(qualities)
    assert result.usage.calls == 6


def test_checkpoints_keep_their_order_and_hide_what_follows_the_last(server):
    result = track("Task", steps(0.1, 0.2, 0.3, 0.4), checkpoint_steps=[3, 1])
    assert (result.steps, result.scores) == ([3, 1], pytest.approx([0.3, 0.1]))
    assert "quality=0.4" not in server.requests[0].prompt


@pytest.mark.parametrize("checkpoints", [[0], [3], [], [1.5]])
def test_checkpoints_must_be_steps(server, checkpoints):
    with pytest.raises(InputError, match="from 1 to 2"):
        track("Task", ["a", "b"], checkpoint_steps=checkpoints)


def test_the_tracker_only_appends_and_keeps_its_images(server):
    tracker = ProgressTracker("Task")
    assert tracker.update("first quality=0.1", images=b"\x89PNG") == pytest.approx(0.1)
    assert tracker.update("second quality=0.7") == pytest.approx(0.7)
    first, second = (request.prompt for request in server.requests)
    assert second.startswith(first[: first.index("Suppose")] + "<step_2>")
    assert "iVBORw==" in second
    assert (tracker.result().steps, tracker.usage.calls) == ([1, 2], 2)


async def test_a_step_whose_call_failed_stays_in_the_run(server):
    tracker = ProgressTracker("Task")
    server.answer = lambda _: web.Response(status=400)
    with pytest.raises(VerifierError):
        await tracker.aupdate("lost?")
    server.answer = by_quality
    await tracker.aupdate("next")
    assert tracker.steps == [2]
    assert "lost?" in server.requests[-1].prompt


@pytest.mark.parametrize(
    ("qualities", "abandon"),
    [
        ((0.05, 0.05, 0.05), False),
        ((0.05, 0.05, 0.06, 0.05), True),
        ((0.0, 0.05, 0.1, 0.15), False),
        ((0.6, 0.6, 0.6, 0.6), False),
        ((0.6, 0.1, 0.1, 0.1), True),
    ],
)
def test_a_run_is_abandoned_when_it_stays_low(server, qualities, abandon):
    tracker = ProgressTracker("Task")
    for step in steps(*qualities):
        tracker.update(step)
    assert tracker.should_abandon(patience=3) is abandon
