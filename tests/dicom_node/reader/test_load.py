from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom import dcmread

from dicom_node.reader import header
from dicom_node.reader.errors import UnreadableError
from dicom_node.reader.frame import frames_of
from dicom_node.reader.load import load_photograph, load_volume
from dicom_node.reader.splitting import stacks_of
from dicom_node.sources import read_frames
from kit.imaging import scanner_files
from kit.needs import shared_data
from kit.phantoms import changed, enhanced, item, photograph, slices, spotted


def volumes(bench, sources):
    images = [each for each in bench.instances(sources) if each.has_pixels]
    return [load_volume(stack.frames) for stack in stacks_of(images)]


def picture(bench, source):
    return load_photograph(frames_of(bench.instances([source])[0])[0])


@pytest.mark.parametrize(
    "name",
    [
        "mr-siemens-gre-sag",
        "mr-siemens-pd-t2-part",
        "enh-philips-t1",
        "mr-hitachi-shoulder",
        "enh-hyperfine",
    ],
)
def test_volumes_equal_another_tools_conversion_in_patient_space(bench, name):
    references = sorted(shared_data(f"dicom/{name}/ref").iterdir())
    for volume, path in zip(volumes(bench, scanner_files(name)), references, strict=True):
        reference = sitk.ReadImage(path, sitk.sitkFloat32)
        axes = np.reshape(reference.GetDirection(), (3, 3)) * reference.GetSpacing()
        offsets = np.moveaxis(np.indices(volume.voxels.shape[2:]), 0, -1)
        points = volume.origins[:, None, None] + offsets @ [volume.row_step, volume.column_step]
        indices = (points - reference.GetOrigin()) @ np.linalg.inv(axes).T
        assert np.abs(indices - indices.round()).max() < 0.02
        x, y, z = np.moveaxis(indices.round().astype(int), -1, 0)
        expected = sitk.GetArrayFromImage(reference)[z, y, x]
        if name == "enh-philips-t1":  # that tool applies one of Philips' private factors as well
            expected *= volume.voxels.max() / expected.max()
        np.testing.assert_allclose(volume.voxels[0], expected, rtol=1e-5)


def test_a_tilted_uneven_ct_keeps_its_true_positions_and_loses_its_padding(bench):
    (volume,) = volumes(bench, scanner_files("ct-ge-tilt-uneven"))
    assert set(np.diff(volume.heights).round(1)) == {4.0, 1.1, 7.0}
    assert np.degrees(np.arccos(volume.normal[2])) == pytest.approx(18.5, abs=0.01)
    assert -1100 < volume.voxels.min() < -1000


def rescaled(each, index):
    slope, intercept = 1 / (1 + index % 3), -100 * (index % 4)
    stored = ((each.pixel_array.astype(int) - intercept) / slope).round().astype(np.uint16)
    return changed(
        each, PixelData=stored.tobytes(), RescaleSlope=f"{slope:.9f}", RescaleIntercept=intercept
    )


def signed(each, _):
    stored = each.pixel_array.astype(np.int16) - 2000
    return changed(each, PixelData=stored.tobytes(), PixelRepresentation=1, RescaleIntercept=2000)


def inverted(each, _):
    stored = 4095 - each.pixel_array
    return changed(each, PixelData=stored.tobytes(), PhotometricInterpretation="MONOCHROME1")


def padded(each, _):
    stored = np.where(each.pixel_array == 0, 4000, each.pixel_array).astype(np.uint16)
    each.add_new("PixelPaddingValue", "US", 4000)
    return changed(each, PixelData=stored.tobytes())


def padded_with_the_wrong_sign(each, _):
    stored = np.where(each.pixel_array == 0, -2000, each.pixel_array.astype(np.int16))
    each.add_new("PixelPaddingValue", "US", 2**16 - 2000)
    return changed(each, PixelData=stored.tobytes(), PixelRepresentation=1)


def with_overlay_bits(each, _):
    return changed(each, PixelData=(each.pixel_array | 0x8000).tobytes(), BitsStored=12, HighBit=11)


@pytest.mark.parametrize(
    "store", [rescaled, signed, inverted, padded, padded_with_the_wrong_sign, with_overlay_bits]
)
def test_the_model_reads_the_same_values_however_they_are_stored(bench, store):
    (plain,) = volumes(bench, slices())
    (other,) = volumes(bench, [store(each, index) for index, each in enumerate(slices())])
    np.testing.assert_allclose(other.voxels, plain.voxels, atol=0.01)


def test_each_frame_of_an_enhanced_object_has_its_own_rescale(bench):
    series = [changed(each, RescaleSlope=1 + index) for index, each in enumerate(slices())]
    (classic,), (multiframe,) = volumes(bench, series), volumes(bench, [enhanced(series)])
    assert classic.voxels.max() > 10_000
    assert np.array_equal(multiframe.voxels, classic.voxels)


def test_a_real_monochrome1_radiograph_is_inverted(bench):
    (path,) = scanner_files("dx-no-geometry")
    assert np.array_equal(picture(bench, path)[..., 0], 255 - dcmread(path).pixel_array)


def test_planar_and_palette_photographs_become_rgb(bench):
    pixels, spot = spotted()
    planar = photograph(PlanarConfiguration=1, PixelData=pixels.transpose(2, 0, 1).tobytes())
    assert np.array_equal(picture(bench, planar), pixels)
    indexed = photograph(spot.astype(np.uint8), PhotometricInterpretation="PALETTE COLOR")
    for colour, *levels in zip(
        ("Red", "Green", "Blue"), pixels[0, 0], pixels[spot][0], strict=True
    ):
        indexed.add_new(f"{colour}PaletteColorLookupTableDescriptor", "US", [2, 0, 16])
        indexed.add_new(f"{colour}PaletteColorLookupTableData", "OW", np.uint16(levels).tobytes())
    assert np.array_equal(picture(bench, indexed), pixels)


def test_a_look_up_table_is_parsed_once_for_all_of_an_objects_frames(bench, monkeypatch):
    table = item()
    table.add_new("LUTDescriptor", "US", [1024, 0, 16])
    table.add_new("LUTData", "OW", (2 * np.arange(1024, dtype="<u2")).tobytes())
    (plain,) = volumes(bench, [enhanced(slices())])
    monkeypatch.setattr(header, "read_dataset", parse := Mock(wraps=header.read_dataset))
    (doubled,) = volumes(bench, [enhanced(slices(), ModalityLUTSequence=[table])])
    assert np.array_equal(doubled.voxels, 2 * plain.voxels)
    assert parse.call_count == 1


def test_a_source_that_has_gone_or_changed_fails_the_job(bench):
    frames = bench.plan(slices())[0].job.spec.sources[0].frames
    frames[0].path.write_bytes(frames[1].path.read_bytes())
    with pytest.raises(UnreadableError, match="has changed"):
        read_frames(frames, root=bench.folder)
    frames[0].path.unlink()
    with pytest.raises(UnreadableError, match="No such file"):
        read_frames(frames, root=bench.folder)
