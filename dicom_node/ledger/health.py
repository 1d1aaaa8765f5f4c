"""Whether the node is doing its work, as the ledger shows it to any process."""

from dicom_node.ledger import Ledger
from dicom_node.ledger.signals import Signal

HEARTBEAT_SECONDS = 5
SILENT_SECONDS = 30
QUEUE_SECONDS = 60
MODEL_SECONDS = 900
DELIVERY_SECONDS = 3600


def is_running(ledger: Ledger) -> bool:
    """Whether the node has sent a heartbeat lately.

    A heartbeat that lies far in the future does not count, since the clock must have gone back.
    """
    return abs(ledger.now() - ledger.signals.latest(Signal.HEARTBEAT).time) < SILENT_SECONDS


def problems(ledger: Ledger) -> list[str]:
    """What is stuck, in words that name no patient, peer or host."""
    if not is_running(ledger):
        return ["the node is not running"]
    now = ledger.now()
    found = ledger.signals.latest(Signal.HEARTBEAT).text.splitlines()
    if now - (ledger.attempts.stalled_since() or now) > QUEUE_SECONDS:
        found.append("jobs are queued, and no worker has taken one for over a minute")
    elif ledger.attempts.is_a_model_unserved(since=now - MODEL_SECONDS):
        found.append("no worker has taken one model's jobs for over 15 minutes")
    if now - (ledger.deliveries.oldest_failing() or now) > DELIVERY_SECONDS:
        found.append("a destination has not taken a result for over an hour")
    return found
