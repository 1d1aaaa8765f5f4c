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


_ABANDONED = {State.SUPERSEDED, State.DISCARDED}

MOVES: dict[State, set[State]] = {
    State.QUEUED: {State.QUEUED, State.RUNNING, *_ABANDONED},
    State.RUNNING: {State.QUEUED, State.SENDING, State.HELD, State.FAILED, *_ABANDONED},
    State.SENDING: {State.SENDING, State.DELIVERED, State.FAILED, *_ABANDONED},
    State.HELD: {State.SENDING, *_ABANDONED},
    State.FAILED: {State.QUEUED, State.SENDING, *_ABANDONED},
    State.DELIVERED: {State.SENDING},
    State.SKIPPED: {State.SUPERSEDED},
    State.SUPERSEDED: set(),
    State.DISCARDED: set(),
}

# Retention keeps the images of a job in any of these.
UNFINISHED = (State.QUEUED, State.RUNNING, State.SENDING, State.HELD, State.FAILED)
