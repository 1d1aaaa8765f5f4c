"""Having each SEG that comes compared with the node's own results of its study."""

from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from typing import get_args

from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.corrections import Correction
from dicom_node.ledger.states import State
from dicom_node.planning.comparison import CorrectionAnswer, CorrectionRequest, KeptResult
from dicom_node.planning.outcome import Form
from dicom_node.planning.planned import inputs_of
from dicom_node.process.on_demand import NoAnswerError, OnDemandProcess
from dicom_node.spool.folder import Spool
from dicom_node.spool.masks import Masks

REST_SECONDS = 1.0
ZONE_SECONDS = 86400  # an editor's date may be a day behind the node's


class Comparer:
    """The stage that hands each received SEG to a child process, and enters its answer."""

    def __init__(self, config: Callable[[], Config], spool: Spool, ledger: Ledger) -> None:
        self._config = config
        self._root = spool.root
        self._ledger = ledger
        self._masks = Masks(config().node.data_dir)
        self.process = OnDemandProcess("dicom_node.worker.correction")

    def step(self) -> float:
        if (correction := self._ledger.corrections.next_due()) is None:
            self.process.stop_if_idle()
            return REST_SECONDS
        kept = self._masks.correction(correction.checksum)
        seg = kept if kept.exists() else self._root / correction.path
        request = CorrectionRequest(
            seg=seg, results=tuple(self._results(correction)), restore_to=self._gone(correction)
        )
        if answer := self._ask(request):
            if answer.agreements:
                self._masks.keep_correction(seg, correction.checksum)
            self._ledger.corrections.enter(correction, request.results, answer)
            if answer.state == "ignored":
                kept.unlink(missing_ok=True)
        return 0

    def _ask(self, request: CorrectionRequest) -> CorrectionAnswer | None:
        if not request.seg.exists():
            return CorrectionAnswer(state="unmatched", reason="it has been deleted; send it again")
        try:
            seconds = self._config().limits.job_seconds
            line = self.process.ask(request.model_dump_json(), seconds=seconds)
        except NoAnswerError as error:
            return CorrectionAnswer(state="unmatched", reason=str(error))
        return CorrectionAnswer.model_validate_json(line) if line else None

    def _gone(self, correction: Correction) -> Path | None:
        """Return where to restore the masks of the result with this UID, if they are gone."""
        jobs = self._ledger.corrections.jobs_of(correction)
        for outcome in filter(None, (self._ledger.jobs.outcome(job.id) for job in jobs)):
            for form in get_args(Form):
                for sent, own in zip(outcome.segs_in(form), outcome.segs_in("viewer"), strict=True):
                    path = self._masks.path(own.sop_instance_uid)
                    if sent.sop_instance_uid == correction.sop_uid and not path.exists():
                        return path
        return None

    def _results(self, correction: Correction) -> Iterator[KeptResult]:
        """Yield the results whose masks are kept, except any replaced before they were sent."""
        ledger = self._ledger
        for job in ledger.corrections.jobs_of(correction):
            outcome, was_sent = ledger.jobs.outcome(job.id), bool(ledger.history.at_peers(job))
            if not outcome or (job.state == State.SUPERSEDED and not was_sent):
                continue
            own = job.made_by, False, self._masks.of(outcome, job.attempt_in(self._root))
            shadows = (
                (run.model, True, tuple(map(self._masks.path, run.segs)))
                for run in ledger.shadows.of(job.id)
            )
            for model, is_shadow, segs in (own, *shadows):
                if segs and all(path.exists() for path in segs):
                    yield KeptResult(
                        job_id=job.id,
                        model=model,
                        is_shadow=is_shadow,
                        segs=segs,
                        series=tuple(inputs_of(job.uses).values()),
                        was_sent=was_sent and job.created <= correction.received,
                        day=f"{date.fromtimestamp(job.created - ZONE_SECONDS):%Y%m%d}",
                    )
