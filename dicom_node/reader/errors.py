"""The reader's errors. Each message is one line, with no patient data."""


class UnreadableError(Exception):
    """A file cannot be read as a DICOM object, or its pixels cannot be decoded."""


class NotDicomError(UnreadableError):
    """A file makes no claim to be DICOM."""
