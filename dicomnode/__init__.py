"""The service: DICOM network, series choice, case database, workflow and CLI."""
