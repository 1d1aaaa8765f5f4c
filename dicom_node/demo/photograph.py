"""A JPEG file as a fundus camera would send it."""

from datetime import datetime
from io import BytesIO

from PIL import Image
from pydicom import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.uid import JPEGBaseline8Bit, OphthalmicPhotography8BitImageStorage, generate_uid


def photograph_dataset(jpeg: bytes, *, name: str = "Demo^Retina", id_: str = "DEMO") -> Dataset:
    """A colour baseline JPEG, unchanged, in an Ophthalmic Photography object of a new study."""
    now, dataset = datetime.now(), Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = JPEGBaseline8Bit
    columns, rows = Image.open(BytesIO(jpeg)).size
    attributes = {
        "SOPClassUID": OphthalmicPhotography8BitImageStorage,
        "SOPInstanceUID": generate_uid(None),
        "StudyInstanceUID": generate_uid(None),
        "SeriesInstanceUID": generate_uid(None),
        "PatientName": name,
        "PatientID": id_,
        "StudyDate": now.strftime("%Y%m%d"),
        "StudyTime": now.strftime("%H%M%S"),
        "Modality": "OP",
        "SeriesDescription": "Colour fundus",
        "SeriesNumber": 1,
        "InstanceNumber": 1,
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "ImageLaterality": "L",
        "Rows": rows,
        "Columns": columns,
        "NumberOfFrames": 1,
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "YBR_FULL_422",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
        "LossyImageCompression": "01",
        "PixelData": encapsulate([jpeg]),
    }
    for keyword, value in attributes.items():
        setattr(dataset, keyword, value)
    dataset["PixelData"].VR = "OB"
    dataset["PixelData"].is_undefined_length = True
    return dataset
