"""The states of a job, and the moves allowed between them."""

from enum import StrEnum


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SENDING = "sending"
    HELD = "held"
    DELIVERED = "delivered"
    SKIPPED = "skipped"
    FAILED = "failed"
    SUPERSEDED = "superseded"
    DISCARDED = "discarded"


# A person may discard a job in any of these, and retention keeps its images.
UNFINISHED = (State.QUEUED, State.RUNNING, State.SENDING, State.HELD, State.FAILED)
# A plan that no longer calls for a job in any of these supersedes it.
REPLACEABLE = (*UNFINISHED, State.SKIPPED)
WORKING = (State.QUEUED, State.RUNNING)

ABANDONED = {State.SUPERSEDED, State.DISCARDED}
_SETTLED = {State.QUEUED, State.HELD, State.SENDING, State.DELIVERED}  # see `Outbox.settle`

MOVES: dict[State, set[State]] = {
    State.QUEUED: {State.RUNNING, *_SETTLED, *ABANDONED},
    State.RUNNING: {State.FAILED, *_SETTLED, *ABANDONED},
    State.SENDING: {State.FAILED, *_SETTLED, *ABANDONED},
    State.HELD: _SETTLED | ABANDONED,
    State.FAILED: _SETTLED | ABANDONED,
    State.DELIVERED: _SETTLED,
    State.SKIPPED: {State.SUPERSEDED},
    State.SUPERSEDED: _SETTLED,  # when its images, route and model are current again
    State.DISCARDED: {State.QUEUED, State.HELD},
}
