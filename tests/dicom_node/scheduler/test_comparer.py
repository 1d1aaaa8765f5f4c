"""A person's SEG is matched to the node's result, and nothing else counts as truth."""

import numpy as np
import pytest
from pydicom import dcmread, uid

from dicom_node.backfill.export import Exporter, cases
from dicom_node.errors import NodeError
from dicom_node.spool.masks import Masks
from kit.edits import dice, drawn, edited, halved, masks_on
from kit.imaging import seg_masks
from kit.phantoms import changed, photograph
from kit.studies import images_in, study_of

VOXEL_ML = 4 * 4 * 6 / 1000


@pytest.fixture
def study(node):
    """One that the node has answered, with three segments on its T1ce."""
    study = study_of("t1ce", "flair")
    node.send(images_in(*study.values()))
    assert node.run() == ["delivered"]
    return study


def scores(node, job=1):
    return {s.segment: s for each in node.ledger.agreements.of(job) for s in each.segments}


def reasons(node):
    node.run()
    return [each.reason for each in node.ledger.corrections.each(also_ignored=True)]


@pytest.mark.parametrize("when", ["at once", "after retention"])
def test_an_edited_copy_gives_dice_and_volumes_that_outlast_the_images(node, study, when):
    (seg,) = node.segs()
    if when == "after retention":
        node.expire()
        assert not list(node.spool.root.glob("*/*"))
        (kept,) = node.data_dir.glob("masks/*")
        assert "phantom" not in str(dcmread(kept)).lower()
    ours = seg_masks(seg)
    node.send([edited(seg, theirs := halved(ours))])
    assert reasons(node) == ["a correction of job 1"] and "of job 1" in node.jobs()[-1].reason
    node.expire()
    Masks(node.data_dir).expire(days=-1)
    for found, own, other in zip(scores(node).values(), ours, theirs, strict=True):
        assert found.dice == pytest.approx(dice(own, other)) and 50 < found.dice < 80
        sizes = [own.sum() * VOXEL_ML, other.sum() * VOXEL_ML]
        assert [found.size, found.reference_size] == pytest.approx(sizes) and found.unit == "mL"


def test_only_a_persons_work_is_truth(node, study):
    (seg,) = node.segs()
    masks = masks_on(seg, study["t1ce"])
    renamed, other = edited(seg, seg_masks(seg)), {k: halved(v) for k, v in masks.items()}
    renamed.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    node.send([seg, renamed, drawn(study["t1ce"][::-1], {k: v[::-1] for k, v in masks.items()})])
    node.send([drawn(study["t1ce"], other, algorithm="AUTOMATIC")])
    node.send([drawn(study["t1ce"], other, PatientID="OTHER")])
    node.send([drawn(study["t1ce"], {"Liver": masks["Bright 1"]})])
    said = reasons(node)
    wanted = ["unedited"] * 3 + ["another program", "for this patient", "none of the segments"]
    assert all(words in reason for words, reason in zip(wanted, said, strict=True)), said
    assert not scores(node) and not list(node.data_dir.glob("corrections/*"))


def test_a_deleted_segment_is_empty_and_the_newest_correction_counts(node, study):
    whole, core, _ = masks_on(node.segs()[0], study["t1ce"]).values()
    newer = drawn(study["t1ce"], {"Bright 1": whole, "Bright 2": core}, ContentDate="20300102")
    older = drawn(study["t1ce"], {"Bright 1": halved(whole)}, ContentDate="20300101")
    for seg in (newer, older, newer):
        node.send([seg])
        node.run()
    assert [each.dice for each in scores(node).values()] == [100, 100, 0]
    assert [each.count for each in node.ledger.quality.scores("correction").values()] == [1] * 3


def test_a_segment_that_its_editor_never_saw_is_not_taken_as_deleted(node):
    study = study_of("flair", "t1ce")
    node.send(study["flair"])
    node.run()
    node.send(study["t1ce"])
    node.run()
    first, second = node.segs()
    node.send([edited(first, halved(seg_masks(first)))])
    assert reasons(node) == ["a correction of job 2"] and len(second.SegmentSequence) == 3
    assert list(scores(node, 2)) == ["Bright 1"] and not scores(node, 1)


def test_a_fetched_correction_waits_for_the_result_of_its_images(node):
    node.configure(node={"retention_days": 0})
    study, mask = study_of("t1ce"), np.zeros((13, 20, 20), bool)
    mask[4:9, 5:15, 5:15] = True
    node.send([drawn(study["t1ce"], {"Bright 1": mask}), *study["t1ce"]])
    node.run(40)
    node.housekeeper.step()
    assert reasons(node) == ["a correction of job 2"]
    ours = masks_on(node.segs()[0], study["t1ce"])["Bright 1"]
    assert [each.dice for each in scores(node, 2).values()] == [pytest.approx(dice(ours, mask))]


def test_a_correction_of_one_eye_leaves_the_other_alone(node):
    node.send([photograph(SeriesInstanceUID="1.2", ImageLaterality=side) for side in "RL"])
    node.run()
    seg = node.segs()[0]
    node.send([edited(seg, theirs := halved(seg_masks(seg)))])
    assert reasons(node) == ["a correction of job 1"] and not scores(node, 2)
    (found,) = scores(node).values()
    assert (found.reference_size, found.unit) == (theirs.sum(), "pixels")


def test_a_broken_seg_says_why_and_the_next_is_compared(node, study):
    (seg,) = node.segs()
    sound = edited(seg, halved(seg_masks(seg)))
    node.send([changed(edited(seg, seg_masks(seg)), PixelData=b"ab"), sound])
    broken, matched = reasons(node)
    assert "pixel" in broken and matched == "a correction of job 1"


def test_an_export_is_whole_cases_from_the_spool_or_says_what_it_lacks(node, study, tmp_path):
    (seg,) = node.segs()
    node.send([edited(seg, halved(seg_masks(seg)))])
    node.run()
    exporter, (case,) = Exporter(node.config, node.ledger), cases(node.ledger, released=True)
    folder = exporter.write(case, tmp_path / "out")
    assert [len(list(folder.glob(f"images/{name}/*"))) for name in study] == [13, 13]
    node.expire()
    node.wait(60)
    with pytest.raises(NodeError, match="only a running node"):
        exporter.write(case, tmp_path / "later")
    assert not list((tmp_path / "later").iterdir())


def test_the_nodes_own_seg_brings_back_masks_that_are_gone(node, study):
    (seg,) = node.segs()
    node.configure(node={"mask_days": 0})
    node.expire()
    node.use_models(2)
    node.send(images_in(*study.values()))
    node.send(
        [drawn(study["t1ce"], {k: halved(v) for k, v in masks_on(seg, study["t1ce"]).items()})]
    )
    assert reasons(node)[0].startswith("a correction") and not scores(node)
    seg.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    node.send([seg])
    node.run()
    assert len(scores(node)) == 3


@pytest.mark.parametrize(("review", "day"), [(True, "20300101"), (False, "19990101")])
def test_a_seg_that_owes_nothing_to_the_result_deletes_none_of_its_segments(node, review, day):
    node.route(review=review)
    node.send(series := study_of("t1ce")["t1ce"])
    node.run()
    node.send([drawn(series, {"Bright 1": np.ones((13, 20, 20), bool)}, ContentDate=day)])
    node.run()
    assert list(scores(node)) == ["Bright 1"]
