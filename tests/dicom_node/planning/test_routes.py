import subprocess
import sys

import pytest
from pydantic import ValidationError

from dicom_node.planning.conditions import Condition
from dicom_node.planning.plan import plan
from dicom_node.planning.routes import Route
from dicom_node.reader.instance import read_instance
from kit.phantoms import enhanced, item, photograph, save, slices


@pytest.mark.parametrize(
    ("written", "values", "holds"),
    [
        ("mr", ["MR "], True),
        ("MR", ["CT"], False),
        (["CT", "MR"], ["MR"], True),
        ("DERIVED", ["DERIVED", "PRIMARY"], True),
        ("derived\\primary", ["DERIVED", "PRIMARY"], True),
        (3, ["3.0"], True),
        ("", [], True),
        ({"pattern": "*t1*"}, ["Ax T1 post"], True),
        ({"pattern": "t1"}, ["Ax T1 post"], False),
        ({"pattern": "t? [+c]"}, ["T1 [+C]"], True),
        ({"regex": r"\bt[12]\b"}, ["Ax T2"], True),
        ({"min": 1, "max": 5}, ["5.0"], True),
        ({"max": 5}, ["5.1"], False),
        ({"min": 0}, ["thin"], False),
        ({"min": 0}, [], False),
        ({"not": "DERIVED"}, ["DERIVED", "PRIMARY"], False),
        ({"not": "DERIVED"}, [], True),
        ({"not": ""}, [], False),
        ({"pattern": "*t1*", "not": {"pattern": "*post*"}}, ["T1 post"], False),
    ],
)
def test_conditions(written, values, holds):
    assert Condition.model_validate(written).holds(values) is holds


@pytest.mark.parametrize(
    ("match", "message"),
    [
        ({"modality": "MR"}, "did you mean Modality"),
        ({"Modality": {"like": "M*"}}, "one_of, pattern, regex, min, max, not"),
        ({"Modality": True}, "is not a condition"),
        ({"Modality": []}, "at least 1"),
        ({"Modality": {"regex": "("}}, "not a regular expression"),
        ({"Rows": {"min": 5, "max": 1}}, "above max"),
    ],
)
def test_a_wrong_condition_says_what_is_allowed(match, message):
    with pytest.raises(ValidationError, match=message):
        Route(model="any", match=match, send_to=["pacs"])


@pytest.mark.parametrize(
    "route",
    [
        {"match": {"(0008,0060)": "mr", "SliceThickness": {"max": 2}}},
        {"match": {"AnatomicRegionSequence.CodeMeaning": "brain"}},
        {"match": {"EffectiveEchoTime": 10, "MREchoSequence.EffectiveEchoTime": 10}},
        {"frames": {"min": 25}},
    ],
)
def test_routes_see_tags_sequences_functional_groups_and_frames(bench, route):
    volume = enhanced(slices(), AnatomicRegionSequence=[item(CodeMeaning="Brain")])
    assert bench.plan([volume], **route)[0].job.spec


def test_the_first_route_that_matches_and_whose_model_accepts_wins(bench, tmp_path):
    (path,) = save([photograph()], tmp_path / "in")
    routes = [
        Route(model="solid", send_to=["a"]),
        Route(model="flat", calling_ae="other", send_to=["b"]),
        Route(model="flat", calling_ae="camera", called_ae={"pattern": "EYE*"}, send_to=["c"]),
        Route(model="flat", send_to=["d"]),
    ]
    instance = read_instance(path)
    titles = {"calling_ae": "CAMERA", "called_ae": "EYES"}
    (decision,) = plan(
        [instance], routes, {"solid": bench.bundle(3), "flat": bench.bundle(2)}, **titles
    )
    assert (decision.job.policy.send_to, decision.reason) == (("c",), "taken by route 3 (flat)")


@pytest.mark.parametrize(
    ("route", "reason"),
    [
        ({"match": {"Modality": ["CT", "PT"]}}, "Modality is MR and should be CT or PT"),
        ({"frames": {"min": 30}}, "the number of frames is 25 and should be at least 30"),
        ({"calling_ae": "PACS"}, "the calling AE title is empty and should be PACS"),
        ({"match": {"SeriesDescription": {"not": {"pattern": "t1*"}}}}, "anything but like t1*"),
    ],
)
def test_a_skip_names_the_condition(bench, route, reason):
    (decision,) = bench.plan(slices(), **route)
    assert decision.job.spec is None
    assert reason in decision.reason


def test_a_reason_quotes_nothing_that_could_name_a_patient(bench):
    series = slices(StudyDescription="Head of Jane Roe")
    for match in ({"PatientID": "Roe-7"}, {"StudyDescription": "knee"}):
        reason = bench.plan(series, match=match)[0].reason
        assert "Roe" not in reason
        assert "PHANTOM" not in reason


def test_planning_loads_no_heavy_library():
    heavy = "{'torch', 'highdicom', 'cv2', 'scipy', 'SimpleITK'}"
    code = f"import sys, dicom_node.planning.plan; sys.exit(len({heavy} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
