"""Images as files in each transfer syntax. DCMTK compresses where it can, since it shares no code with the decoders."""

import subprocess
from copy import deepcopy
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pydicom import dcmread, dcmwrite, uid
from pydicom.encaps import encapsulate, generate_frames

from tests.support.studies import encoded, enhanced

_DCMTK = {
    uid.RLELossless: "dcmcrle",
    uid.JPEGLossless: "dcmcjpeg +el",
    uid.JPEGLosslessSV1: "dcmcjpeg +e1",
    uid.JPEGLSLossless: "dcmcjpls",
    uid.JPEGLSNearLossless: "dcmcjpls +en",
}
PROGRAMS = sorted({command.split()[0] for command in _DCMTK.values()})


def transcoded(images, syntax, fragments=1):
    """The bytes of each image, classic or multi-frame. The images are changed on the way, but keep their UIDs."""
    frames = iter(_codestreams(images, syntax) if syntax.is_encapsulated else ())
    for image in images:
        if syntax.is_encapsulated:
            put_codestreams(image, syntax, [next(frames) for _ in range(image.get("NumberOfFrames", 1))], fragments)
        elif not syntax.is_little_endian and "PixelData" in image:
            image.PixelData = np.frombuffer(image.PixelData, np.uint16).byteswap().tobytes()
        image.file_meta.TransferSyntaxUID = syntax
        dcmwrite(buffer := BytesIO(), image, enforce_file_format=True)
        yield buffer.getvalue()


def put_codestreams(image, syntax, codestreams, fragments=1):
    """Split frames come without an offset table, the hardest form to read."""
    image.PixelData = encapsulate(codestreams, fragments, has_bot=fragments == 1)
    image.file_meta.TransferSyntaxUID = syntax
    image["PixelData"].VR, image["PixelData"].is_undefined_length = "OB", True


def _codestreams(images, syntax):
    """All frames go through the encoder as one instance, as starting it takes longer than a slice."""
    (whole,) = [deepcopy(images[0])] if len(images) == 1 else enhanced(images)
    if syntax in _DCMTK:
        with TemporaryDirectory() as folder:
            (path := Path(folder, "frames")).write_bytes(encoded(whole))
            subprocess.run([*_DCMTK[syntax].split(), path, path.with_name("compressed")], check=True)
            whole = dcmread(path.with_name("compressed"))
        assert whole.file_meta.TransferSyntaxUID == syntax
    else:
        whole.compress(syntax, **({"j2k_psnr": [90]} if syntax == uid.JPEG2000 else {}))
    return generate_frames(whole.PixelData, number_of_frames=whole.get("NumberOfFrames", 1))
