"""The jobs that a batch calls for: the shared plan, plus what only the node knows."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

from dicom_node.config.schema import Config
from dicom_node.ledger.arrivals import Arrival, Batch
from dicom_node.ledger.plans import Planned, Subject
from dicom_node.ledger.states import State
from dicom_node.planning.order import Order
from dicom_node.planning.plan import Decision, plan
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import Instance, read_instance
from dicom_node.reader.limits import MAX_FRAMES

LONGEST_TEXT = 128
MAX_HEADERS_MB = 1024


def plan_batch(
    batch: Batch, arrivals: Sequence[Arrival], config: Config, root: Path, *, had_work: bool
) -> list[Planned]:
    """`arrivals` come oldest first. `had_work`: a model has been given this batch before."""
    kept = {arrival.sop_uid: arrival for arrival in arrivals if arrival.path}
    if not kept:
        return []
    refused = partial(failure, batch, arrivals[-1], frames=len(kept))
    if had_work and (gone := len({arrival.sop_uid for arrival in arrivals}) - len(kept)):
        reason = (
            f"incomplete: retention had deleted {gone} of the series' images before more came; "
            "send the whole series again"
        )
        return [replace(refused(reason), state=State.HELD)]
    if len(kept) > MAX_FRAMES:  # in practice a time series, which is not worth keeping for a person
        reason = f"{len(kept):,} images in one series are past the limit of {MAX_FRAMES:,}"
        return [replace(refused(reason), state=State.SKIPPED)]

    instances, broken, header_bytes = {}, [], 0
    for sop_uid, arrival in kept.items():
        try:
            instance = read_instance(root / str(arrival.path), calling_ae=arrival.calling_ae)
        except UnreadableError as error:
            broken.append(failure(batch, arrival, str(error)))
            continue
        instances[sop_uid] = instance
        header_bytes += instance.header.index.end
        if header_bytes > MAX_HEADERS_MB << 20:
            return [refused(f"the series' headers are past the limit of {MAX_HEADERS_MB} MB")]

    # A series sent to two of the node's titles may be meant for two models.
    decisions = []
    for title in dict.fromkeys(arrival.called_ae for arrival in arrivals):
        sent_there = {arrival.sop_uid for arrival in arrivals if arrival.called_ae == title}
        group = [replace(i, called_ae=title) for u, i in instances.items() if u in sent_there]
        decisions += plan(group, config.routes, config.bundles)
    first_seen = {arrival.sop_uid: arrival.received for arrival in reversed(arrivals)}
    return broken + _merged(decisions, first_seen, config, root)


def failure(batch: Batch, arrival: Arrival, reason: str, *, frames: int = 1) -> Planned:
    subject = Subject(series_uid=batch.series_uid[:LONGEST_TEXT], sender=arrival.calling_ae)
    return Planned(arrival.sop_uid, State.FAILED, reason, subject, frames)


def lacking(planned: Planned, missed: int) -> Planned:
    """The job of a series whose sender began images that never came."""
    if planned.order is None or planned.order.hold:
        return planned
    hold = f"incomplete: {missed} image(s) broke off or were refused, and have not come again"
    order = planned.order.model_copy(update={"hold": hold, "caveat": "INCOMPLETE"})
    return replace(planned, order=order)


def _merged(
    decisions: list[Decision], first_seen: dict[str, float], config: Config, root: Path
) -> list[Planned]:
    """One job for each distinct result, whichever routes ask for it."""
    jobs: dict[str, Planned] = {}
    for decision in decisions:
        job = Planned(
            decision.key,
            State.FAILED if decision.failed else State.SKIPPED,
            decision.reason,
            _subject(decision.instances[-1]),
            decision.frames,
        )
        if (order := decision.order) is None or decision.route is None:
            jobs[job.signature] = job
            continue
        destinations: dict[str, str] = {n: config.peers[n].seg_form for n in decision.route.send_to}
        if (twin := jobs.get(order.fingerprint)) and twin.order:
            destinations |= twin.destinations
            order = order.model_copy(update={"review": order.review or twin.order.review})
        jobs[order.fingerprint] = replace(
            job,
            state=State.QUEUED,
            model=decision.route.model,
            order=_addressed(order, destinations, first_seen, root),
            destinations=destinations,
        )
    return list(jobs.values())


def _addressed(
    order: Order, destinations: dict[str, str], first_seen: dict[str, float], root: Path
) -> Order:
    # Dated by when its images first arrived, a result that is made again has the same bytes.
    complete = max(first_seen[frame.sop_uid] for frame in order.frames)
    created = datetime.fromtimestamp(complete).astimezone()
    forms = tuple(sorted(set(destinations.values()), reverse=True))
    return order.relative_to(root).model_copy(update={"forms": forms, "created": created})


def _subject(instance: Instance) -> Subject:
    def value(*keywords: str) -> str:
        return " ".join(instance.header.text(k) for k in keywords).strip()[:LONGEST_TEXT]

    return Subject(
        series_uid=value("SeriesInstanceUID"),
        study_uid=value("StudyInstanceUID"),
        patient_id=value("PatientID"),
        accession=value("AccessionNumber"),
        modality=value("Modality"),
        description=value("SeriesDescription"),
        scanner=value("Manufacturer", "ManufacturerModelName", "StationName")
        or instance.calling_ae,
        sender=instance.calling_ae,
    )
