"""DICOM on the wire. It knows nothing of cases or of the database."""
