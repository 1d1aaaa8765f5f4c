"""Finding all the studies that a query asks for, at a peer that may ignore keys or cap answers."""

import logging
from collections import Counter
from collections.abc import Generator
from contextlib import closing
from dataclasses import replace

from dicom_node.backfill.archive import Archive, StoppedShortError
from dicom_node.backfill.query import Query, Study
from dicom_node.errors import NodeError
from dicom_node.reader.header import Header

log = logging.getLogger(__name__)

SMALLEST_SILENT_CAP = 2


def find(archive: Archive, query: Query, *, limit: int) -> list[Study]:
    """Find the studies, the newest first. Raises NodeError if it could find only some of them."""
    found, undecided, unstated = list[Study](), list[Study](), Counter[str]()

    def keep(study: Study) -> None:
        found.append(study)
        if len(found) > limit:
            raise NodeError(f"over {limit} studies match: ask for fewer, or raise --limit")

    with closing(_answers(archive, query)) as answers:
        for answer in answers:
            unstated.update(query.unstated(answer))
            if study := query.study(answer):
                (keep if query.takes(study.modalities) else undecided.append)(study)
    for study in undecided:
        if not (modalities := archive.modalities(study.uid)):
            unstated["Modality"] += 1
        elif query.takes(modalities):
            keep(replace(study, modalities=modalities))
    for keyword, count in unstated.items():
        log.warning("left out %d answer(s) in which %s states no %s", count, archive.name, keyword)
    return sorted(found, key=lambda study: study.date, reverse=True)


def _answers(archive: Archive, whole: Query) -> Generator[Header, None, None]:
    """Yield an answer for each study, asking again in parts where the answers may be capped.

    Some peers cap them and still report success. Unless a peer has shown that it would say so, any
    range with as many answers as the first is in doubt, and more studies than that prove a cap.
    """
    queries, seen, cap = [whole], set[str](), SMALLEST_SILENT_CAP
    says_so = is_in_doubt = False
    while queries:
        query, answers, is_cut = queries.pop(), list[Header](), False
        try:
            with closing(archive.find(query.identifier())) as coming:
                for answer in coming:
                    answers.append(answer)
                    if (uid := answer.text("StudyInstanceUID")) not in seen:
                        seen.add(uid)
                        yield answer
        except StoppedShortError:
            if not answers:
                raise
            says_so = is_cut = True
        if is_cut or (len(answers) >= cap and not says_so):
            cap = len(answers)
            queries += (parts := query.parts(answers))
            is_in_doubt |= not parts
        if is_in_doubt and (says_so or len(seen) > cap):
            raise NodeError(
                f"{archive.name} caps its answers to a query, here at {cap}, so some studies would "
                "be missed: ask for fewer at a time, as by patient and dates together, or have its "
                "limit raised"
            )
