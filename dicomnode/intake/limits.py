"""What the node takes in. Sizes are checked before memory is spent on pixels."""

from pydicom import uid

MAX_SLICE_MM = 1.5  # both thickness and spacing
MIN_LENGTH_MM = 30.0
MAX_INSTANCE_BYTES = 2 * 2**30
MAX_INFLATED_BYTES = 2**29
MAX_HEADER_ITEMS = 500_000  # of sequences
MAX_INFLATED_HEADER_BYTES = 2**23
MAX_INFLATED_HEADER_ITEMS = 50_000
MAX_MATRIX = 2048
MAX_FRAMES = 20_000  # in one instance
MAX_VOXELS = 2**30  # in one stack
MAX_FIELD_MM = 1000.0  # the analysis resamples in millimetres, so these three bound its memory
MAX_LENGTH_MM = 2500.0
MAX_TILT_DEGREES = 45.0

CT_CLASSES = frozenset({uid.CTImageStorage, uid.EnhancedCTImageStorage, uid.LegacyConvertedEnhancedCTImageStorage})

IMAGECODECS = "imagecodecs"
# Each accepted transfer syntax with its pydicom plugin, in order of preference: explicit VR keeps the types of
# private phase tags, and the lossy ones come last so that no sender is asked to compress with loss.
DECODERS = {
    uid.ExplicitVRLittleEndian: "",
    uid.JPEGLSLossless: IMAGECODECS,
    uid.JPEGLosslessSV1: IMAGECODECS,
    uid.JPEGLossless: IMAGECODECS,
    uid.JPEG2000Lossless: IMAGECODECS,
    uid.HTJ2KLossless: IMAGECODECS,
    uid.HTJ2KLosslessRPCL: IMAGECODECS,
    uid.RLELossless: "pydicom",
    uid.DeflatedExplicitVRLittleEndian: "",
    uid.ImplicitVRLittleEndian: "",
    uid.ExplicitVRBigEndian: "",
    uid.JPEGLSNearLossless: IMAGECODECS,
    uid.JPEG2000: IMAGECODECS,
    uid.HTJ2K: IMAGECODECS,
}
