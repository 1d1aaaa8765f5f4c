import pytest

from tests.phantoms import Geometry, item, slices

AGENT = {"ContrastBolusAgent": "Gadovist"}


def segments(bench, header):
    bundle = bench.bundle(segments=3, needs_contrast=(1, 2))
    (decision,) = bench.plan(slices(Geometry(heights=(0, 3)), **header), bundle)
    return decision.order.outputs.segments


@pytest.mark.parametrize(
    "header",
    [
        AGENT,
        {"ContrastBolusAgent": "15 ml DOTAREM + NaCl"},
        {"ContrastBolusAgentSequence": [item(CodeMeaning="Gadobutrol")]},
        AGENT | {"SeriesDescription": "Ax post2"},
        AGENT | {"SeriesDescription": "Ax T1 FLAIR +C", "InversionTime": 860, "EchoTime": 24},
        AGENT | {"SeriesDescription": None, "InversionTime": 900, "RepetitionTime": 2300},
    ],
)
def test_t1_with_an_agent_gets_every_segment(bench, header):
    assert segments(bench, header) == (0, 1, 2)


@pytest.mark.parametrize(
    "header",
    [
        {},
        *({"ContrastBolusAgent": no} for no in ("", "NONE", "No", "n/a", "0", "-", "no contrast")),
        {"ContrastBolusAgent": "Saline 20 ml"},
        AGENT | {"SeriesDescription": "t2_tse_tra"},
        AGENT | {"SeriesDescription": "sT2W_3D"},
        AGENT | {"SeriesDescription": "3D FLAIR +C"},
        AGENT | {"SeriesDescription": None, "EchoTime": 98},
        AGENT | {"SeriesDescription": None, "InversionTime": 2500, "RepetitionTime": 9000},
        AGENT | {"SeriesDescription": None, "AcquisitionContrast": "FLUID_ATTENUATED"},
    ],
)
def test_anything_else_gets_only_the_segments_that_need_none(bench, header):
    assert segments(bench, header) == (0,)
