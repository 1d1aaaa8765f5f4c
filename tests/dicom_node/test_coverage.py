from dataclasses import replace

import pytest

from dicom_node.coverage import cut_short
from dicom_node.reader.load import load_volume
from dicom_node.reader.splitting import stacks_of
from kit.bundles import tiny_manifest
from kit.imaging import scanner_files
from segmentation.manifest import Accepts

FOR_HEADS = tiny_manifest(dimensions=3, accepts=Accepts(body_parts=("BRAIN",)))


@pytest.mark.parametrize("name", ["mr-philips-t1-3d", "mr-siemens-t1-sag", "ct-ge-tilt-uneven"])
def test_half_of_a_real_head_ends_inside_the_anatomy(bench, name):
    (stack,) = stacks_of(bench.instances(scanner_files(name)))
    whole, middle = load_volume(stack.frames), len(stack.frames) // 2
    assert cut_short(whole, FOR_HEADS) is None
    for part in (slice(middle), slice(middle + 3, None)):
        half = replace(whole, voxels=whole.voxels[:, part], origins=whole.origins[part])
        assert "inside the anatomy" in cut_short(half, FOR_HEADS)
        assert cut_short(half, tiny_manifest(dimensions=3)) is None
