"""A stack that a route has taken, as far as the choice among a study's series needs to know it."""

from collections.abc import Iterable
from typing import Self

from dicom_node.planning.spec import Outputs, Source
from dicom_node.records import Record


class Subject(Record):
    """The identifiers and descriptions by which people search for a job."""

    series_uid: str = ""
    study_uid: str = ""
    patient_id: str = ""
    accession: str = ""
    modality: str = ""
    description: str = ""
    scanner: str = ""
    sender: str = ""


class Policy(Record):
    """Whether a result needs review, where it goes, and which model shadows it.

    It is no part of the result.
    """

    review: bool = False
    send_to: tuple[str, ...] = ()
    shadow: str | None = None

    @classmethod
    def joined(cls, policies: Iterable[Self]) -> Self:
        """The policy of a result that several routes ask for."""
        every = list(policies)
        peers = dict.fromkeys(peer for policy in every for peer in policy.send_to)
        return cls(
            review=any(policy.review for policy in every),
            send_to=tuple(peers),
            shadow=next((policy.shadow for policy in every if policy.shadow), None),
        )


class Quality(Record):
    """What makes one series better than another. Lengths are in millimetres."""

    derived: bool = False
    extent: float = 0  # its shortest side
    coarsest: float = 0  # the longest side of a voxel
    voxel: float = 0  # the side of a cube of a voxel's volume
    series_number: int = 0


class Candidate(Record):
    """A stack that a route has taken. The ledger keeps those that wait for their study.

    Attributes:
        study: A digest of the patient and study; None if the stack is segmented on its own.
        route: The route in words, such as "route 2 (brain-tumour)".
        named: Whether the operator gave the series a name.
        checksum, corrected: As in `holds.Transfer`.
    """

    source: Source
    study: str | None = None
    route: str
    model: str
    digest: str
    outputs: Outputs
    policy: Policy
    subjects: tuple[Subject, ...]
    frames: int
    quality: Quality = Quality()
    named: bool = False
    checksum: str = ""
    corrected: bool = False

    @property
    def job_key(self) -> str:
        """The key of the study, or else of the stack.

        A model has one current result for each key.
        """
        return self.study or self.source.key
