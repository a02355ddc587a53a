"""From DICOM files to a Volume: reading headers, choosing the CCTA series and decoding its pixels."""


def codec_problems() -> dict[str, str]:
    """Why a transfer syntax cannot be decoded on this installation, by its name. Empty when all work."""
    from dicomnode.intake.codec_check import problems_by_name  # most importers need no codec

    return problems_by_name()
