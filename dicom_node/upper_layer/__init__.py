"""The DICOM upper layer protocol (PS3.8), as the receiver and the sender both read it."""
