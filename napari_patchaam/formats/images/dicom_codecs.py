"""A pydicom decoding plugin on imagecodecs, for what Pillow cannot decode.

That is 12-bit JPEG, JPEG Lossless, JPEG-LS and some JPEG 2000. pydicom's usual decoder for the first two is under
the GPL.
"""

from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

DECODER_DEPENDENCIES = dict.fromkeys(
    [
        uid.JPEGExtended12Bit,
        uid.JPEGLossless,
        uid.JPEGLosslessSV1,
        uid.JPEGLSLossless,
        uid.JPEGLSNearLossless,
        uid.JPEG2000Lossless,
        uid.JPEG2000,
        uid.HTJ2KLossless,
        uid.HTJ2KLosslessRPCL,
        uid.HTJ2K,
    ],
    ("imagecodecs",),
)


def is_available(syntax: str) -> bool:
    return syntax in DECODER_DEPENDENCIES


def decode_frame(source: bytes, runner: DecodeRunner) -> bytes:
    import imagecodecs

    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(source)
    elif runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        pixels = imagecodecs.jpeg2k_decode(source)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    elif runner.samples_per_pixel == 1:
        pixels = imagecodecs.jpeg_decode(source)
    else:
        # The same space in and out leaves colours as stored; pydicom converts them.
        space = "RGB" if runner.photometric_interpretation == "RGB" else "YCbCr"
        pixels = imagecodecs.jpeg_decode(source, colorspace=space, outcolorspace=space)
    if pixels.ndim == 3:
        runner.set_option("planar_configuration", int(pixels.shape[:2] != (runner.rows, runner.columns)))
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return pixels.tobytes()


def register() -> None:
    for syntax in DECODER_DEPENDENCIES:
        get_decoder(syntax).add_plugin("patchaam", (__name__, "decode_frame"))
