"""Synthetic MR studies: the phantom as each sequence, with the headers that scanners write."""

from pydicom import uid

from kit.phantoms import Geometry, slices

SMALL = Geometry(spacing=(4.0, 4.0), shape=(20, 20), heights=tuple(range(-36, 37, 6)))
HEADERS = {
    "t1": {"SeriesDescription": "AX T1", "RepetitionTime": 500, "EchoTime": 9},
    "t2": {"SeriesDescription": "AX T2", "RepetitionTime": 4000, "EchoTime": 98},
    "flair": {
        "SeriesDescription": "AX FLAIR",
        "RepetitionTime": 9000,
        "EchoTime": 120,
        "InversionTime": 2500,
    },
    "t1ce": {
        "SeriesDescription": "AX T1 POST",
        "RepetitionTime": 500,
        "EchoTime": 9,
        "ContrastBolusAgent": "Gadobutrol",
    },
    "localizer": {"SeriesDescription": "3-plane localizer"},
    "diffusion": {"SeriesDescription": "AX DWI", "DiffusionBValue": 1000.0},
    "unnamed": {"SeriesDescription": None},
}
INPUTS = ("t1ce", "flair", "t2", "t1")


def series_of(kind, geometry=SMALL, **attributes):
    number = {"SeriesNumber": list(HEADERS).index(kind) + 1}
    return slices(geometry, **HEADERS[kind] | number | attributes)


def study_of(*kinds, geometry=SMALL, **attributes):
    """A series of each kind, by default the four inputs, in a study of their own."""
    shared = {"StudyInstanceUID": uid.generate_uid()} | attributes
    return {kind: series_of(kind, geometry, **shared) for kind in kinds or INPUTS}


def images_in(*series):
    return [image for own in series for image in own]


def series_uids(study):
    return {kind: series[0].SeriesInstanceUID for kind, series in study.items()}


def series_used(seg):
    """The UIDs of the series that a SEG names, the one that it lies on first."""
    (referenced,) = seg.ReferencedSeriesSequence
    return [item.SeriesInstanceUID for item in (referenced, *seg.get("RelatedSeriesSequence", ()))]


def evidence_in(report):
    """The UIDs of the images that a study's report lists."""
    (study,) = report.PertinentOtherEvidenceSequence
    images = (each for own in study.ReferencedSeriesSequence for each in own.ReferencedSOPSequence)
    return frozenset(each.ReferencedSOPInstanceUID for each in images)
