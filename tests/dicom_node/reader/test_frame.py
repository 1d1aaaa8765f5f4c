from dicom_node.planning.plan import plan
from dicom_node.reader import parser
from dicom_node.reader.frame import frames_of
from kit.phantoms import enhanced, slices


def test_an_object_past_the_allowance_does_not_pass_for_its_first_frames(bench, monkeypatch):
    (instance,) = bench.instances([enhanced(slices())])
    placed = set()
    for steps in range(100, 1600, 100):
        monkeypatch.setattr(parser, "MAX_PARSING_STEPS", steps)
        placed.add(sum(frame.plane is not None for frame in frames_of(instance)))
    assert placed == {0, instance.frame_count}


def test_an_object_past_the_allowance_fails_with_that_reason(bench, monkeypatch):
    instances = bench.instances([enhanced(slices())])
    monkeypatch.setattr(parser, "MAX_PARSING_STEPS", 100)
    (decision,) = plan(instances, [], {})
    assert decision.job.failed and "more than the node will read" in decision.reason
