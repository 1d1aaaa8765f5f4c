"""Writing the corrected cases as a data set, with whatever retention has deleted fetched again.

case-12/images/t1ce/0001.dcm   each series that the job used, under the name of its input
case-12/seg-1.dcm              the correction, or else the result that a person released
case-12/case.json              the model, its inputs and segments, and what each SEG is
"""

import json
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from dicom_node import holds
from dicom_node.backfill.archive import Archive
from dicom_node.config.schema import Config
from dicom_node.errors import NodeError
from dicom_node.ledger import Ledger
from dicom_node.ledger.audit import NODE
from dicom_node.ledger.health import is_running
from dicom_node.ledger.jobs import Job
from dicom_node.planning.identity import stack_key, subject_of
from dicom_node.planning.planned import SeriesUse, inputs_of
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.instance import Instance, read_instance
from dicom_node.reader.segmentations import Segmentation
from dicom_node.reader.splitting import stacks_of
from dicom_node.sender.errors import PeerError
from dicom_node.spool.folder import spool_root
from dicom_node.spool.masks import Masks


@dataclass(frozen=True)
class Case:
    """A job whose masks a person has corrected, or else has released as they were."""

    job: Job
    is_corrected: bool


def cases(ledger: Ledger, *, released: bool, model: str = "") -> list[Case]:
    """Choose the cases to export.

    Of several jobs with the same images and model, a corrected one is preferred, and then the
    newest.
    """
    jobs = [
        Case(job, False)
        for job in (ledger.corrections.released_jobs() if released else ())
        if (outcome := ledger.jobs.outcome(job.id)) and not holds.is_incomplete(outcome.holds)
    ]
    jobs += [Case(job, True) for job in ledger.corrections.corrected_jobs()]
    own = (case for case in jobs if not model or model in (case.job.model_name, case.job.model))
    found = {(case.job.job_key, case.job.model_name): case for case in own}
    return sorted(found.values(), key=lambda case: case.job.id)


def folder_name(text: str) -> str:
    """A manifest's name for a model or an input, made safe for a path."""
    return re.sub(r"[^\w-]", "_", text)


class Exporter:
    def __init__(self, config: Config, ledger: Ledger, *, peer: str | None = None) -> None:
        """Deleted images come from `peer`, or else from a job's sender and its destinations."""
        self._config = config
        self._ledger = ledger
        self._archive = Archive(config, peer) if peer else None
        self._root = spool_root(config.node.data_dir)
        self._masks = Masks(config.node.data_dir)

    def write(self, case: Case, out: Path) -> Path:
        """Write a case whole or not at all. Raises NodeError, and returns its folder."""
        folder, draft = out / f"case-{case.job.id}", out / f".case-{case.job.id}"
        try:
            draft.mkdir(mode=0o700, parents=True)
            self._write(case, draft)
            return draft.rename(folder)
        except UnreadableError as error:
            raise NodeError(str(error)) from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _write(self, case: Case, folder: Path) -> None:
        job = case.job
        with ExitStack() as cleanup:
            segs = self._corrections(job) if case.is_corrected else self._released(job, cleanup)
            copies = [folder / f"seg-{number}.dcm" for number, _ in enumerate(segs, 1)]
            for seg, copy in zip(segs, copies, strict=True):
                shutil.copyfile(seg, copy)
            read = [Segmentation(read_instance(copy)) for copy in copies]
            marked = {uid for seg in read for uid in seg.source_instances}
            for use in (use for use in job.uses if use.input):
                (images := folder / "images" / folder_name(str(use.input))).mkdir(parents=True)
                for number, path in enumerate(self._images(job, use, marked, cleanup), 1):
                    shutil.copyfile(path, images / f"{number:04}.dcm")
        own = [segment.label for seg in read for segment in seg.segments]
        uids = [seg.instance.sop_uid for seg in read]
        about = {
            "format": 1,
            "model": job.model_name,
            "version": job.model_version,
            "inputs": inputs_of(job.uses),
            "segments": self._corrected_labels(job) if case.is_corrected else own,
            "corrected": uids if case.is_corrected else [],
            "approved": [] if case.is_corrected else uids,
        }
        (folder / "case.json").write_text(json.dumps(about, indent=2) + "\n")

    def _comparisons(self, job: Job) -> Iterator[tuple[int, list[str]]]:
        """Each correction of a job that counts, with the labels that it speaks for."""
        for each in self._ledger.agreements.of(job.id):
            if each.correction_id and not each.is_shadow:
                yield each.correction_id, [agreement.segment for agreement in each.segments]

    def _corrected_labels(self, job: Job) -> list[str]:
        return [label for _, labels in self._comparisons(job) for label in labels]

    def _corrections(self, job: Job) -> list[Path]:
        own = (self._ledger.corrections.get(each) for each, _ in self._comparisons(job))
        paths = [self._masks.correction(correction.checksum) for correction in own]
        if not paths or not all(path.exists() for path in paths):
            raise NodeError("its correction has been deleted from the data folder")
        return paths

    def _released(self, job: Job, cleanup: ExitStack) -> list[Path]:
        outcome, attempt = self._ledger.jobs.outcome(job.id), job.attempt_in(self._root)
        paths = []
        for file in outcome.segs_in("viewer") if outcome else ():
            uid, kept = file.sop_instance_uid, self._masks.path(file.sop_instance_uid)
            if attempt and (path := attempt.result(file.name)):
                paths.append(path)
            elif kept.exists():
                (seg,) = self._fetch(job, read_instance(kept).series_uid, {uid}, cleanup)
                paths.append(seg.path)
            else:
                raise NodeError("its result is older than node.mask_days")
        return paths

    def _images(
        self, job: Job, use: SeriesUse, marked: Collection[str], cleanup: ExitStack
    ) -> list[Path]:
        """The files of one input. `marked` are the UIDs of the images that the SEG names."""
        spec = self._ledger.jobs.spec(job.id)
        for source in (each for each in (spec.sources if spec else ()) if each.key == use.key):
            paths = list(dict.fromkeys(self._root / frame.path for frame in source.frames))
            if paths and all(path.exists() for path in paths):
                return paths
        wanted = self._ledger.arrivals.paths_in(use.series_uid).keys()
        stacks = list(stacks_of(self._fetch(job, use.series_uid, wanted, cleanup)))
        # A PACS may have changed an attribute of the patient's that is part of a stack's key.
        own = [stack for stack in stacks if stack_key(stack) == use.key] or [
            stack for stack in stacks if any(each.sop_uid in marked for each in stack.instances)
        ]
        return list(dict.fromkeys(each.path for stack in own or stacks for each in stack.instances))

    def _fetch(
        self, job: Job, series_uid: str, wanted: Collection[str], cleanup: ExitStack
    ) -> list[Instance]:
        """These objects of a series, from the first peer that has them all."""
        if not is_running(self._ledger):
            raise NodeError(
                "retention has deleted its files, and only a running node can fetch them"
            )
        if not wanted:
            raise NodeError("its images have since moved to another series")
        cleanup.enter_context(self._ledger.batches.backfilling(job.study_uid))
        faults = []
        for archive in self._archives(job):
            with ExitStack() as this_peer:
                this_peer.enter_context(self._ledger.refetches.expecting(wanted))
                try:
                    archive.move_series(job.study_uid, series_uid)
                    instances = self._refetched(job, series_uid, wanted)
                except PeerError as error:
                    faults.append(f"{archive.name}: {error}")
                else:
                    cleanup.enter_context(this_peer.pop_all())
                    came = f"{len(instances)} object(s) from {archive.name}, for an export"
                    self._ledger.audit.record(NODE, "fetched", came, job_id=job.id)
                    return instances
        why = "; ".join(faults) or "name the peer that has them with --peer"
        raise NodeError(f"retention has deleted its files, and they could not be fetched: {why}")

    def _refetched(self, job: Job, series_uid: str, wanted: Collection[str]) -> list[Instance]:
        here = self._ledger.arrivals.paths_in(series_uid) | self._ledger.refetches.paths()
        paths = [path for uid in wanted if (path := here.get(uid))]
        if len(paths) < len(wanted):
            raise PeerError(f"it sent only {len(paths)} of a series' {len(wanted)} objects")
        instances = [read_instance(self._root / path) for path in paths]
        if any(subject_of(each, "").patient_id != job.patient_id for each in instances):
            raise PeerError("it has them under another patient ID")
        return instances

    def _archives(self, job: Job) -> Sequence[Archive]:
        if self._archive:
            return [self._archive]
        peers = {name: peer for name, peer in self._config.peers.items() if peer.port}
        senders = [name for name, peer in peers.items() if peer.ae_title == job.sender]
        names = dict.fromkeys([*senders, *self._ledger.history.at_peers(job)])
        return [Archive(self._config, name) for name in names if name in peers]
