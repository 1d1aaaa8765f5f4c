from types import SimpleNamespace

from dicom_node.ledger import patients
from kit.phantoms import changed, save, slices


def test_a_series_that_mixes_patients_never_lends_one_the_other_s_name(tmp_path, monkeypatch):
    first, second, *_ = slices()
    changed(first, PatientID="P10", PatientName="Phantom^Ten")
    changed(second, PatientID="P1", PatientName="Phantom^One")
    paths = save([first, second], tmp_path)
    monkeypatch.setattr(patients, "_paths", lambda *_: paths)

    def patient(patient_id):
        return patients.patient_of(SimpleNamespace(patient_id=patient_id), None, tmp_path)

    assert patient("P1").name == "Phantom, One" and patient("") is None
