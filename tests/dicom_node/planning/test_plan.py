"""Every folder of real scanners' files, with the outcome that it should have."""

import pytest

from dicom_node.planning.spec import Outputs
from kit.needs import shared_data
from kit.phantoms import photograph, slices

TAKEN = "taken by route 1 (test)"
RESULT = "segmentation or other result"
# The folder's stacks, each as its number of frames and a part of its reason.
EXPECTED = {
    "mr-philips-t1-3d": [(170, TAKEN)],
    "mr-siemens-t1-sag": [(35, TAKEN)],
    "mr-ge-t1-part": [(16, "only 16 of the 130")],
    "mr-siemens-gre-sag": [(5, TAKEN)],
    "mr-siemens-pd-t2-part": [(4, "only 4 of the 35")] * 2,
    "enh-philips-t1": [(12, TAKEN)],
    "mr-hitachi-shoulder": [(4, "no frame of reference")],
    "enh-hyperfine": [(8, "no frame of reference")],
    "ct-ge-tilt-uneven": [(28, TAKEN)],
    "seg-dcmqi-liver": [(3, TAKEN), (3, RESULT), (7, RESULT)],
    "seg-dcmqi-23x38": [(3, TAKEN), (3, RESULT)],
    "enh-siemens-xa10-fmri": [(6, "time series")] * 4,
    "mr-siemens-mosaic-cor": [(2, "mosaic")],
    "mr-ge-3plane-localizer": [(7, "localizer")] * 3,
    "ct-philips-scout": [(1, "localizer")],
    "ct-philips-screen": [(1, "screenshot")],
    "syntaxes-mr-mosaic": [(9, "mosaic")],
    "syntaxes-ct": [(1, "single image")],
    "colour-patterns": [(1, "only modality")] * 3,
    "dx-no-geometry": [(1, "only modality")],
    "charsets": [(1, "only modality")] * 10,
    "seg-dcmqi-labelmap": [(2, RESULT)],
    "seg-highdicom": [(frames, RESULT) for frames in (1, 3, 8, 3)],
}


def test_no_folder_is_left_out():
    assert {folder.name for folder in shared_data("dicom").iterdir()} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_real_series(bench, name):
    decisions = bench.plan(sorted(shared_data(f"dicom/{name}").rglob("*.dcm")))
    assert [each.frames for each in decisions] == [frames for frames, _ in EXPECTED[name]]
    for decision, (_, reason) in zip(decisions, EXPECTED[name], strict=True):
        assert decision.reason == TAKEN if reason == TAKEN else reason in decision.reason
        assert not decision.job.failed


def test_one_object_of_a_real_time_series_is_skipped_on_its_own(bench):
    (decision,) = bench.plan([shared_data("dicom/enh-siemens-xa10-fmri/6_1.dcm")])
    assert "time series" in decision.reason
    assert decision.job.spec is None


def test_only_a_volume_gets_a_structure_set(bench):
    def outputs(sources, dimensions, **route):
        (stack,) = bench.plan(sources, bench.bundle(dimensions), **route)
        return stack.job.spec.outputs

    assert outputs(slices(), 3, rtstruct=True).model_dump()["rtstruct"]
    assert outputs([photograph()], 2, rtstruct=True) == Outputs(report=True, overlay=True)
    # Results that were made before there was such a key must keep their identity.
    assert list(outputs(slices(), 3).model_dump()) == ["seg_type", "report", "overlay"]
