"""The one way from an image file to a model's input."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from skinedge.console import warn
from skinedge.errors import InputError
from skinedge.storage import Record, StrPath

Pixels = NDArray[np.uint8]
JpegDecode = Literal["smallest-scale-covering-input", "smallest-scale-covering-twice-input"]

MAX_PIXELS = 250_000_000  # above the 16,384 x 12,288 of a phone's "200 megapixels"
DICOM_SUFFIXES = frozenset({".dcm", ".dicom"})
IMAGE_SUFFIXES = DICOM_SUFFIXES | frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".heic", ".heif"}
)
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypheim", b"ftypheis", b"ftypmif1", b"ftypmsf1")
_LITTER = frozenset({"__MACOSX", "@eaDir", "#recycle", "$RECYCLE.BIN", "System Volume Information"})
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# Pillow's own limit is below what phones take, and can be raised only for the whole process.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class UnreadableImageError(InputError):
    def __init__(self, path: StrPath, reason: object) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"Cannot read the image {self.path} ({self.reason}). Replace or remove it."


class Preprocessing(Record):
    """What `read_image` does, as a manifest states it for other programs to follow."""

    orientation: Literal["exif"] = "exif"
    colour: Literal["srgb"] = "srgb"
    transparency: Literal["over-white"] = "over-white"
    jpeg_decode: JpegDecode = "smallest-scale-covering-input"
    resize: Literal["whole-image-bilinear-antialiased"] = "whole-image-bilinear-antialiased"
    layout: Literal["uint8-rgb-nhwc"] = "uint8-rgb-nhwc"


@dataclass(frozen=True)
class InputRule:
    """How one model's input is made. Its settings, network and manifest each have `input_rule`."""

    size: int
    jpeg_decode: JpegDecode

    @classmethod
    def of(cls, size: "int | InputRule") -> "InputRule":
        return size if isinstance(size, InputRule) else cls(size, Preprocessing().jpeg_decode)

    @property
    def preprocessing(self) -> Preprocessing:
        return Preprocessing(jpeg_decode=self.jpeg_decode)

    @property
    def least_decoded_side(self) -> int:
        """Decoding a JPEG at twice the input comes closer to a full decode, and to a frame."""
        return self.size * (2 if self.jpeg_decode == "smallest-scale-covering-twice-input" else 1)


def read_image(path: StrPath, size: int | InputRule) -> Pixels:
    """The whole picture, upright and in sRGB, as `size` x `size` x 3 bytes.

    A model's input needs the model's rule. A bare number is for pictures that are only shown.
    """
    rule = InputRule.of(size)
    with _opened(path) as image:
        _reduce_decoding(image, rule.least_decoded_side)
        return model_input(image, rule.size)


def read_full_size(path: StrPath) -> Image.Image:
    """Every pixel, upright and in sRGB, and without the tags that would have that done again."""
    with _opened(path) as image:
        return Image.fromarray(np.asarray(_upright(_in_srgb(image), image)))


def model_input(image: Image.Image, size: int) -> Pixels:
    """What `read_image` gives for a lossless file of `image`."""
    upright = _upright(_in_srgb(image), image)
    return np.asarray(upright.resize((size, size), Image.Resampling.BILINEAR))


def read_thumbnail(path: StrPath, size: int) -> Image.Image:
    """Like `read_image`, but copies of a picture at other sizes line up within a pixel."""
    with _opened(path) as image:
        box = _reduce_decoding(image, size)
        return _upright(_in_srgb(image).resize((size, size), Image.Resampling.BILINEAR, box), image)


def image_files(folder: Path) -> Iterator[Path]:
    return (path for path in files_below(folder) if path.suffix.lower() in IMAGE_SUFFIXES)


def files_below(folder: Path) -> Iterator[Path]:
    """Every file below `folder` in name order, without hidden files and system litter."""
    return _files_below(folder, frozenset())


def _files_below(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link back to a parent
        return
    try:
        with os.scandir(folder) as entries:
            listed = sorted(
                (entry.name, entry.is_dir())
                for entry in entries
                if not entry.name.startswith(".") and entry.name not in _LITTER
            )
    except OSError as error:
        raise InputError(f"Cannot list {folder} ({error.strerror}). Check its access.") from error
    for name, is_folder in listed:
        path = folder / name
        if is_folder:
            yield from _files_below(path, above | {real})
        else:
            yield path


@contextmanager
def _opened(path: StrPath) -> Iterator[Image.Image]:
    too_large = f"it has more than {MAX_PIXELS // 10**6} megapixels"
    if ImageFile.LOAD_TRUNCATED_IMAGES:  # notebooks often set it, and it is one for the process
        ImageFile.LOAD_TRUNCATED_IMAGES = False
        warn(
            "Turned Pillow's LOAD_TRUNCATED_IMAGES off, as it would pad images that are cut short."
        )
    try:
        with Path(path).open("rb") as file, _open_by_content(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(too_large)
            yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImageError(path, too_large) from error
    except UnidentifiedImageError as error:
        reason = "it is not a JPEG, PNG, WebP, TIFF, BMP, HEIC or DICOM file, or is cut short"
        raise UnreadableImageError(path, reason) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, struct.error) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise UnreadableImageError(path, reason) from error


def _open_by_content(file: io.BufferedReader) -> Image.Image:
    start = file.peek(132)
    if start[128:132] == b"DICM":
        return _open_dicom(file)
    return _open_heic(file) if start[4:12] in _HEIC_BRANDS else Image.open(file, formats=_FORMATS)


def _open_dicom(file: io.BufferedReader) -> Image.Image:
    try:
        from pydicom import dcmread
        from pydicom.pixels.processing import apply_color_lut
    except ModuleNotFoundError as error:
        raise ValueError("DICOM needs `pip install '.[dicom]'` in the checkout") from error
    try:
        dicom = dcmread(file)
        if "PixelData" not in dicom:
            raise ValueError("it has no pixels, or is cut short")
        if dicom.Rows * dicom.Columns > MAX_PIXELS:
            raise Image.DecompressionBombError
        if (frames := int(dicom.get("NumberOfFrames") or 1)) > 1:
            raise ValueError(f"it has {frames} frames, not one")
        if dicom.PixelRepresentation:
            raise ValueError("signed pixels have no agreed range")
        pixels, bits = dicom.pixel_array, dicom.BitsStored
        if dicom.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, dicom)
            bits = 8 * pixels.itemsize
        levels = (pixels >> max(bits - 8, 0)).astype(np.uint8)
        inverted = dicom.PhotometricInterpretation == "MONOCHROME1"
        image = Image.fromarray(255 - levels if inverted else levels)
    except (Image.DecompressionBombError, MemoryError):
        raise
    except Exception as error:  # pydicom's errors have no common base
        raise ValueError(f"a damaged or unsupported DICOM file: {error}") from error
    image.info["icc_profile"] = dicom.get("ICCProfile")
    return image


def _open_heic(file: io.BufferedReader) -> Image.Image:
    try:
        from pillow_heif import HeifImageFile
    except ModuleNotFoundError as error:
        raise ValueError("HEIC needs `pip install '.[heic]'` in the checkout") from error
    return HeifImageFile(file)  # type: ignore[no-untyped-call]


def _reduce_decoding(image: Image.Image, size: int) -> tuple[float, float, float, float] | None:
    """The reduced size is rounded up, so this gives the box that the picture really fills."""
    if image.format == "HEIF":  # its draft is the embedded thumbnail, which is another picture
        return None
    draft = image.draft(None, (size, size))
    return draft[1] if draft else None


def _upright(pixels: Image.Image, source: Image.Image) -> Image.Image:
    """`source` must be loaded: the TIFF decoder turns the pixels itself and drops the tag."""
    turn = _TURNS.get(source.getexif().get(ExifTags.Base.Orientation, 1))
    return pixels if turn is None else pixels.transpose(turn)


def _in_srgb(image: Image.Image) -> Image.Image:
    image.load()
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips 16-bit values instead of scaling them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no agreed range")
    grey = Image.getmodebase(image.mode) == "L" and not image.mode.startswith("P")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    if profile:
        image = _through_profile(image, profile, grey=grey)
    return image if image.mode == "RGB" else image.convert("RGB")


def _through_profile(image: Image.Image, profile: bytes, *, grey: bool) -> Image.Image:
    from PIL import ImageCms  # slow to import, and most pictures have no profile

    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        modes = {"CMYK": "CMYK"} if image.mode == "CMYK" else {"RGB": "RGB"}
        if grey:
            modes["GRAY"] = "L"
        mode = modes.get(source.profile.xcolor_space.strip())
        if mode is None:  # left over from before the picture was converted
            return image
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
        return transform.apply(image if image.mode == mode else image.convert(mode))
    except ImageCms.PyCMSError as error:
        raise ValueError("its colour profile is damaged") from error
