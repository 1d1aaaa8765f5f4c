import pytest
from pydicom import uid

from dicom_node.planning.plan import plan
from dicom_node.planning.routes import Route
from kit.bundles import tiny_manifest
from kit.phantoms import AXIAL, CORONAL, SAGITTAL, Geometry, photograph, slices
from segmentation.bundle import Bundle
from segmentation.manifest import Accepts

ORDINARY = {
    "Siemens reformat": {"ImageType": "DERIVED\\SECONDARY\\MPR\\CSA MPR\\CSAPARALLEL\\M\\ND"},
    "Siemens Dixon": {"ImageType": "DERIVED\\PRIMARY\\DIXON\\IN_PHASE\\NORM\\DIS2D"},
    "GE reformat": {"ImageType": "DERIVED\\SECONDARY\\REFORMATTED\\AVERAGE"},
    "GE inversion recovery": {"ScanningSequence": "RM\\IR", "SeriesDescription": "Ax FSPGR BRAVO"},
    "Philips reformat": {"ImageType": "ORIGINAL\\PRIMARY\\PROJECTION IMAGE\\M\\FFE"},
    "Philips real inversion recovery": {"ImageType": "ORIGINAL\\PRIMARY\\R_IR\\R\\IR"},
    "Philips T1": {"DiffusionBValue": 0.0, "NumberOfTemporalPositions": 1, "ConversionType": ""},
    "Canon": {"ImageType": "ORIGINAL\\PRIMARY\\GDC", "SeriesDescription": "AX T2 BLOCK 3 PLUS"},
    "export": {"ImageType": "DERIVED\\SECONDARY"},
    "research export": {"ImageType": "DERIVED\\SECONDARY", "SeriesDescription": "sub-01_T1w"},
    "source of a MIP": {"SeriesDescription": "3D TOF for MIP"},
    "CT survey": {"Modality": "CT", "SeriesDescription": "Trauma survey 1.0 Br40"},
    "bare": dict.fromkeys(["ImageType", "SeriesDescription", "SliceThickness", "InstanceNumber"]),
}
UNUSUAL = [
    ({"ImageType": "ORIGINAL\\PRIMARY\\LOCALIZER"}, "localizer"),
    ({"SeriesDescription": "AAHead_Scout_64ch"}, "localizer"),
    ({"ImageType": "ORIGINAL\\PRIMARY\\P\\ND"}, "phase"),
    ({"ImageType": "ORIGINAL\\PRIMARY\\PHASE MAP\\P\\FFE"}, "phase"),
    ({"ComplexImageComponent": "IMAGINARY"}, "imaginary"),
    ({"DiffusionBValue": 1000.0}, "diffusion"),
    ({"ImageType": "DERIVED\\PRIMARY\\DIFFUSION\\ADC"}, "diffusion"),
    ({"SeriesDescription": "Ax DWI PROPELLER"}, "diffusion"),
    ({"NumberOfTemporalPositions": 40}, "time series"),
    ({"ScanningSequence": "EP\\GR"}, "echo-planar"),
    ({"ImageType": "DERIVED\\SECONDARY\\SCREEN SAVE"}, "screenshot"),
    ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "screenshot"),
    ({"ImageType": "DERIVED\\PRIMARY\\MIP_COR\\ND"}, "derived result"),
    ({"ImageType": "DERIVED\\PRIMARY\\T1 MAP"}, "derived result"),
    ({"ImageType": "DERIVED\\PRIMARY\\M\\SUB"}, "derived result"),
    ({"ImageType": "DERIVED\\SECONDARY\\PROCESSED", "SeriesDescription": "Ax MIP"}, "derived"),
    ({"ImageType": "DERIVED\\SECONDARY", "SeriesDescription": "SUB: (5/1)-(4/1)"}, "derived"),
    ({"VolumeBasedCalculationTechnique": "MAX_IP"}, "derived result"),
    ({"ImageType": "ORIGINAL\\PRIMARY\\B0_UNSPECIFIED\\B0\\UNSPECIFIED"}, "derived result"),
    ({"ImageType": "ORIGINAL\\PRIMARY\\SW_P_FFE\\SW_P\\FFE"}, "phase"),
    ({"SeriesDescription": "ASSET calibration"}, "localizer"),
    ({"Modality": "PT"}, "only modality MR or CT"),
]


@pytest.mark.parametrize("header", ORDINARY.values(), ids=ORDINARY)
def test_ordinary_series_are_taken(bench, header):
    (decision,) = bench.plan(slices(**header))
    assert decision.reason == "taken by route 1 (test)"


@pytest.mark.parametrize(("header", "reason"), UNUSUAL)
def test_other_kinds_are_skipped_with_the_reason(bench, header, reason):
    decision, *_ = bench.plan(slices(**header))
    assert decision.job.spec is None
    assert reason in decision.reason


@pytest.mark.parametrize(
    ("creator", "tag", "value", "reason"),
    [
        ("GEMS_PARM_01", 0x0043102F, ("SS", 1), "phase"),
        ("SIEMENS MR HEADER", 0x0019100C, ("IS", 800), "diffusion"),
        ("SIEMENS MR HEADER", 0x0019100A, ("US", 35), "mosaic"),
        ("Philips Imaging DD 001", 0x20011003, ("FL", 1000.0), "diffusion"),
    ],
)
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_what_only_a_vendors_element_tells(bench, creator, tag, value, reason, syntax):
    series = slices()
    for each in series:
        each.private_block(tag >> 16, creator, create=True).add_new(tag & 0xFF, *value)
        each.file_meta.TransferSyntaxUID = syntax
    assert reason in bench.plan(series)[0].reason


@pytest.mark.parametrize(
    ("name", "taken"),
    [
        ("STEREOTACTIC LOCALIZER +C", True),
        ("for DTI overlay", True),
        ("T1 3D DTI reference", True),
        ("Navigation scout", True),
        ("AAHead_Scout_64ch", False),
        ("Ax DTI 32 directions", False),
    ],
)
def test_one_word_of_its_name_does_not_rule_out_a_fine_volume(bench, name, taken):
    volume = Geometry(shape=(8, 8), heights=[1.5 * number for number in range(103)])
    (planned,) = bench.plan(slices(volume, SeriesDescription=name))
    assert (planned.job.spec is not None) is taken


def test_a_mosaic_is_known_by_its_size(bench):
    header = {
        "Manufacturer": "SIEMENS",
        "ScanningSequence": "EP",
        "AcquisitionMatrix": [8, 0, 0, 8],
    }
    assert "mosaic" in bench.plan(slices(Geometry(heights=(0,)), **header))[0].reason


def test_the_unweighted_volume_of_a_diffusion_series_is_skipped_too(bench):
    series = [s for b in (0.0, 900.0) for s in slices(SeriesInstanceUID="1.2", DiffusionBValue=b)]
    assert [each.reason for each in bench.plan(series)] == [
        "no route takes it: a diffusion series"
    ] * 2


def test_a_localizer_is_known_by_its_geometry(bench):
    looks = [Geometry(axes, heights=range(-20, 21, 10)) for axes in (AXIAL, CORONAL, SAGITTAL)]
    decisions = bench.plan([s for look in looks for s in slices(look, SeriesInstanceUID="1.2")])
    assert [each.reason for each in decisions] == ["no route takes it: a localizer"] * 3


def test_a_few_very_thick_slices_are_a_localizer(bench):
    (decision,) = bench.plan(slices(Geometry(heights=(-15, 0, 15)), SliceThickness=15))
    assert "localizer" in decision.reason


def test_a_reference_image_does_not_make_thick_slices_a_localizer(bench):
    shared = {"SeriesInstanceUID": "1.2", "SliceThickness": 8}
    volume = slices(Geometry(heights=range(-72, 72, 8)), **shared)
    decisions = bench.plan(volume + slices(Geometry(CORONAL, heights=(0,)), **shared))
    assert [(each.frames, each.job.spec is not None) for each in decisions] == [
        (18, True),
        (1, False),
    ]


def test_a_route_may_take_what_is_unsuited(bench):
    series = slices(DiffusionBValue=1000.0)
    assert bench.plan(series, unsuited="segment")[0].hold is None
    assert bench.plan(series, unsuited="hold")[0].hold == "a diffusion series"


@pytest.mark.parametrize(
    ("part", "taken"),
    [
        *((part, True) for part in ("", "HEADNECK", "SKULL", "KOPF", "NEURO", "UNKNOWN", "OTHER")),
        *((part, False) for part in ("KNEE", "CSPINE", "LWS", "ABDOMENPELVIS", "Genou", "NECK")),
    ],
)
def test_a_bundle_may_name_its_body_parts(bench, tmp_path, part, taken):
    manifest = tiny_manifest(dimensions=3, accepts=Accepts(body_parts=("HEAD", "BRAIN")))
    instances, route = (
        bench.instances(slices(BodyPartExamined=part)),
        Route(model="m", send_to=["a"]),
    )
    (decision,) = plan(instances, [route], {"m": Bundle(tmp_path, manifest, "digest")})
    assert (decision.job.spec is not None) is taken


@pytest.mark.parametrize(
    "header",
    [
        {"ImageType": "DERIVED\\PRIMARY\\\\COLOR", "FrameOfReferenceUID": "1.2.3"},
        {"sop_class": uid.VLPhotographicImageStorage, "Modality": "XC", "NumberOfFrames": None},
        {"sop_class": uid.SecondaryCaptureImageStorage, "Modality": "OT", "ConversionType": "WSD"},
    ],
)
def test_photographs_are_taken_however_they_were_wrapped(bench, header):
    (instance,) = bench.instances([photograph(**header)])
    assert instance.is_whole
    assert bench.plan([instance.path], bench.bundle(2))[0].job.spec


def test_dimensions_must_be_the_models(bench):
    assert "takes volumes" in bench.plan([photograph()], unsuited="segment")[0].reason
    assert "takes single" in bench.plan(slices(), bench.bundle(2), unsuited="segment")[0].reason
