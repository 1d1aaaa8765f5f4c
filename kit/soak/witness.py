"""A PACS that remembers every object it was ever given, and judges the node by them."""

import hashlib
from collections import Counter, defaultdict

from pydicom import Dataset
from pynetdicom import evt

from dicom_node.demo.pacs import StandInPacs
from kit.studies import evidence_in


class Witness(StandInPacs):
    def __init__(self, port: int) -> None:
        super().__init__(port)
        self.status = 0  # what it answers; with a failure it has seen the object but not kept it
        self._bytes: dict[str, set[bytes]] = defaultdict(set)  # digests, by SOP Instance UID
        self._segs: dict[frozenset[str], set[str]] = defaultdict(set)  # UIDs, by their sources
        self._kept: Counter[str] = Counter()

    def store(self, event: evt.Event) -> int:
        dataset, status = event.dataset, self.status
        self._bytes[dataset.SOPInstanceUID].add(hashlib.sha256(event.encoded_dataset()).digest())
        if status == 0:
            self._kept[dataset.SOPInstanceUID] += 1
            if sources := _sources(dataset):
                self._segs[sources].add(dataset.SOPInstanceUID)
        return status

    def lost(self, cases: list[list[Dataset]]) -> int:
        """Stacks and studies for which it has no SEG made from every one of their images."""
        return sum(frozenset(i.SOPInstanceUID for i in s) not in self._segs for s in cases)

    def duplicated(self) -> int:
        """Second objects under one UID, and second SEGs of the same images."""
        return sum(len(kinds) - 1 for kinds in (*self._bytes.values(), *self._segs.values()))

    def repeats(self) -> int:
        """Objects that came again byte for byte, as they must when an answer was lost."""
        return sum(count > 1 for count in self._kept.values())


def _sources(result: Dataset) -> frozenset[str]:
    """The images of a SEG. A study's are listed in its report, which is sent after its SEG."""
    if "PertinentOtherEvidenceSequence" in result:
        return evidence_in(result)
    if result.Modality != "SEG" or "RelatedSeriesSequence" in result:
        return frozenset()
    references = result.ReferencedSeriesSequence[0].ReferencedInstanceSequence
    return frozenset(each.ReferencedSOPInstanceUID for each in references)
