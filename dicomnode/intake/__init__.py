"""From DICOM files to a Volume: reading headers, choosing the CCTA series and decoding its pixels."""
