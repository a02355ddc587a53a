"""An Analysis and source headers in, DICOM objects and pictures out."""
