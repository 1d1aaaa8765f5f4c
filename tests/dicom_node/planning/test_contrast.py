import pytest

from kit.phantoms import Geometry, item, slices

AGENT = {"ContrastBolusAgent": "Gadovist"}
WITH = (
    *("Ax T1 +C", "T1+C", "T1 C+", "t1_mprage_KM", "T1 POST GAD", "T1post", "T1 Gd", "CE-T1"),
    *("t1ce", "T1 con contraste", "T1 avec gado", "T1 mdc", "pre-op T1 +C", "T1 nach KM"),
    *("T1 no FS post", "T1 mit Kontrast", "3D T1 injecté", "T1 pós contraste"),
)
WITHOUT = (
    *("T1 pre-contrast", "T1 ohne KM", "T1 nativ", "T1 sans gado", "T1 sin contraste", "T1 -C"),
    *("T1 w/o contrast", "T1 post-op", "T1 W/WO CONTRAST", "T1 posterior fossa", "T1 SPACE"),
    *("T1 noncontrast", "T1pre_reg", "T1 + COR"),
)


def enhanced(bench, header):
    (planned,) = bench.plan(slices(Geometry(heights=(0, 3)), **header))
    return planned.job.spec.sources[0].enhanced


@pytest.mark.parametrize(
    "header",
    [
        AGENT,
        *({"SeriesDescription": name} for name in WITH),
        {"ContrastBolusIngredient": "GADOLINIUM"},
        {"ContrastBolusVolume": 15},
        {"SeriesDescription": None, "ProtocolName": "B Ax T1 +C"},
        {"ContrastBolusAgent": "15 ml DOTAREM + NaCl"},
        {"ContrastBolusAgentSequence": [item(CodeMeaning="Gadobutrol")]},
        AGENT | {"SeriesDescription": "Ax post2"},
        AGENT | {"SeriesDescription": "Ax T1 FLAIR +C", "InversionTime": 860, "EchoTime": 24},
        AGENT | {"SeriesDescription": None, "InversionTime": 900, "RepetitionTime": 2300},
    ],
)
def test_t1_with_an_agent_gets_every_segment(bench, header):
    assert enhanced(bench, header)


@pytest.mark.parametrize(
    "header",
    [
        {},
        *({"SeriesDescription": name} for name in WITHOUT),
        AGENT | {"SeriesDescription": "T1 pre"},
        {"ContrastBolusVolume": 0},
        {"SeriesDescription": None, "ProtocolName": "BRAIN +C"},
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
    assert not enhanced(bench, header)
