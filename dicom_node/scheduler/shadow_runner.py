"""Running each route's shadow model after the live one, in a process that gives way to any job."""

import os
from collections.abc import Callable

from dicom_node.config.schema import Config
from dicom_node.ledger import Ledger
from dicom_node.ledger.jobs import Job
from dicom_node.ledger.states import State
from dicom_node.planning.comparison import ShadowAnswer, ShadowRequest
from dicom_node.planning.outcome import Outcome, reference_of
from dicom_node.planning.spec import JobSpec, Model, Outputs
from dicom_node.process.on_demand import NoAnswerError, OnDemandProcess
from dicom_node.spool.folder import Spool, new_job_folder
from dicom_node.spool.masks import Masks
from dicom_node.worker.settings import THREAD_LIMITS
from segmentation.bundle import Bundle

REST_SECONDS = 1.0


class ShadowRunner:
    """The stage that hands finished jobs to a shadow model's process, and enters its answers."""

    def __init__(self, config: Callable[[], Config], spool: Spool, ledger: Ledger) -> None:
        self._config = config
        self._spool = spool
        self._ledger = ledger
        threads = max((os.cpu_count() or 1) // 2, 1)  # the rest are for receiving and sending
        self.process = OnDemandProcess(
            "dicom_node.worker.shadow",
            must_wait=ledger.shadows.must_wait,
            environment=dict.fromkeys(THREAD_LIMITS, str(threads)),
        )

    def step(self) -> float:
        jobs, shadows = self._ledger.jobs, self._ledger.shadows
        if (job := shadows.next_due()) is None:
            self.process.stop_if_idle()
            return REST_SECONDS
        bundle = self._config().shadows.get(str(job.shadow))
        spec, outcome = jobs.spec(job.id), jobs.outcome(job.id)
        done = [run.digest for run in shadows.of(job.id) if run.segs]
        if (
            not (bundle and spec and outcome)
            or job.state == State.SUPERSEDED
            or bundle.digest in done
        ):
            shadows.clear_due(job)
        elif answer := self._run(job, spec, outcome, bundle):
            shadows.enter(job, Model.of(bundle.manifest), bundle.digest, answer)
        return 0

    def _run(
        self, job: Job, spec: JobSpec, outcome: Outcome, bundle: Bundle
    ) -> ShadowAnswer | None:
        config, folder = self._config(), new_job_folder()
        request = ShadowRequest(
            spec=_for_shadow(spec, outcome, bundle, str(job.shadow)),
            bundle=bundle.path,
            data_dir=config.node.data_dir,
            live=Masks(config.node.data_dir).of(outcome, job.attempt_in(self._spool.root)),
            folder=self._spool.root / folder,
        )
        request.folder.mkdir()
        try:
            line = self.process.ask(request.model_dump_json(), seconds=config.limits.job_seconds)
        except NoAnswerError as error:
            return ShadowAnswer(note=str(error))
        finally:
            self._spool.delete([folder])
        return ShadowAnswer.model_validate_json(line) if line else None


def _for_shadow(spec: JobSpec, outcome: Outcome, bundle: Bundle, name: str) -> JobSpec:
    """The series that the live model used, each as the same input if the shadow has it.

    A shadow with none of those inputs gets the series that the live masks lie on.
    """
    inputs, by_key = bundle.manifest.inputs, {source.key: source for source in spec.sources}
    sources = [
        by_key[key].model_copy(update={"inputs": (role,)})
        for role, key in outcome.inputs.items()
        if role in inputs and key in by_key
    ]
    alone = reference_of(spec, outcome).model_copy(update={"inputs": inputs})
    return JobSpec(
        model=name, digest=bundle.digest, sources=tuple(sources or [alone]), outputs=Outputs()
    )
