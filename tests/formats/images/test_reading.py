import re
import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import PIL.ImageOps
import pydicom
import pytest
import tifffile
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from written_tables import read_table

import napari_patchaam as pa
from napari_patchaam.core.errors import InputError
from napari_patchaam.formats.images.reading import frame_count, image_info, is_image, read_image
from napari_patchaam.formats.measurements import measure
from napari_patchaam.project.export.folder import export_project

GREY = np.random.default_rng(0).integers(0, 256, (40, 56), np.uint8)
DEEP = np.random.default_rng(1).integers(0, 4096, (40, 56), np.uint16)


def write_dicom(path, pixels, photometric="MONOCHROME2", bits=12, syntax=None, encode=None, **tags):
    dataset = Dataset()
    dataset.SOPClassUID, dataset.SOPInstanceUID = uid.SecondaryCaptureImageStorage, uid.generate_uid()
    dataset.set_pixel_data(pixels, photometric, bits)
    if encode:
        dataset.PixelData = encapsulate([encode(frame) for frame in pixels.reshape(-1, *pixels.shape[-2:])])
        dataset["PixelData"].is_undefined_length = True
        dataset.file_meta.TransferSyntaxUID = syntax
    elif syntax:
        dataset.compress(syntax)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("ending", ["png", "tif", "bmp"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_one_picture_is_the_same_in_every_container(tmp_path, ending, mode):
    PIL.Image.fromarray(GREY).convert(mode).save(path := tmp_path / f"снимок 1.{ending}")
    image = read_image(path)
    assert np.array_equal(image.pixels / image.pixels.max(), GREY / 255)
    assert image.spacing is None


def test_deep_pictures_keep_every_bit(tmp_path):
    colour = np.dstack([DEEP] * 3)
    (tmp_path / "grey.png").write_bytes(imagecodecs.png_encode(DEEP))
    (tmp_path / "colour.png").write_bytes(imagecodecs.png_encode(colour))
    (tmp_path / "alpha.png").write_bytes(imagecodecs.png_encode(colour[..., :2].copy()))
    tifffile.imwrite(tmp_path / "lzw.tif", DEEP, compression="lzw")
    tifffile.imwrite(tmp_path / "big_endian.tif", DEEP, byteorder=">")
    tifffile.imwrite(tmp_path / "float.tif", DEEP.astype(np.float32))
    tifffile.imwrite(tmp_path / "planar.tif", np.stack([DEEP] * 3), photometric="rgb", planarconfig="separate")
    tifffile.imwrite(tmp_path / "white.tif", 65535 - DEEP, photometric="miniswhite")
    for path in tmp_path.iterdir():
        assert np.array_equal(read_image(path).pixels, DEEP), path.name


def test_colour_becomes_luma(tmp_path):
    picture = PIL.Image.fromarray(np.dstack([GREY, GREY[::-1], GREY[:, ::-1]]))
    picture.save(tmp_path / "a.png")
    assert np.allclose(read_image(tmp_path / "a.png").pixels, picture.convert("L"), atol=0.51)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"keep_rgb": True}], ids=str)
def test_a_jpeg_gives_the_luma_of_its_colours(tmp_path, options):
    path, muted = tmp_path / "a.jpg", GREY // 2 + 64  # far enough from black and white that no colour is clipped
    for planes, tolerance in ([muted] * 3, 0), ([muted, muted[::-1], muted[:, ::-1]], 0.51):
        PIL.Image.fromarray(np.dstack(planes)).save(path, quality=95, **options)
        with PIL.Image.open(path) as picture:
            luma = np.array(picture) @ [299, 587, 114] / 1000
        assert np.abs(read_image(path).pixels - luma).max() <= tolerance


@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(tmp_path, ending, orientation):
    exif = PIL.Image.Exif()
    exif[274] = orientation
    options = {"quality": 100} if ending == "jpg" else {}
    PIL.Image.fromarray(GREY).save(path := tmp_path / f"a.{ending}", exif=exif, **options)
    PIL.Image.fromarray(GREY).save(tmp_path / "reference.png", exif=exif)
    with PIL.Image.open(tmp_path / "reference.png") as picture:
        expected = np.array(PIL.ImageOps.exif_transpose(picture))
    assert image_info(path).shape == expected.shape
    assert np.allclose(read_image(path).pixels, expected, atol=2)


def test_tiff_pages_are_frames_and_only_calibration_is_spacing(tmp_path):
    stack = np.stack([DEEP + k for k in range(5)])
    tifffile.imwrite(tmp_path / "ij.tif", stack, imagej=True, resolution=(4, 2), metadata={"unit": "mm"})
    tifffile.imwrite(tmp_path / "cut.tif", stack, imagej=True, truncate=True)
    tifffile.imwrite(tmp_path / "ome.tif", stack, ome=True, metadata={"PhysicalSizeX": 250, "PhysicalSizeY": 500})
    for page in stack:
        tifffile.imwrite(tmp_path / "dpi.tif", page, append=True, resolution=(72, 72))
    for name, spacing in {"ij": (0.5, 0.25), "ome": (0.5, 0.25), "dpi": None, "cut": None}.items():
        image = read_image(tmp_path / f"{name}.tif", frame=3)
        assert (frame_count(tmp_path / f"{name}.tif"), image.spacing) == (5, spacing)
        assert np.array_equal(image.pixels, stack[3])
    with pytest.raises(InputError, match=r"ij\.tif: there is no frame 5"):
        read_image(tmp_path / "ij.tif", frame=5)


CODECS = {
    "plain": (None, None),
    "RLE": (uid.RLELossless, None),
    "JPEG Lossless": (uid.JPEGLosslessSV1, lambda a: imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=16)),
    "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "JPEG 2000": (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k", reversible=True)),
}


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("signed", [False, True])
def test_dicom_frames_decode_exactly(tmp_path, codec, signed):
    stack = np.stack([DEEP, DEEP[::-1]])
    stack = stack.astype(np.int16) - 2000 if signed else stack
    syntax, encode = CODECS[codec]
    raw = encode if codec == "JPEG 2000" or not encode else lambda frame: encode(frame.view(np.uint16))
    path = write_dicom(tmp_path / "1.2.840.77", stack, bits=16, syntax=syntax, encode=raw)
    assert is_image(path)
    assert frame_count(path) == 2
    assert np.array_equal(read_image(path, frame=1).pixels, stack[1])


@pytest.mark.parametrize(
    ("pixels", "bits", "syntax"), [(GREY, 8, uid.JPEGBaseline8Bit), (DEEP, 12, uid.JPEGExtended12Bit)]
)
def test_lossy_jpeg_dicom(tmp_path, pixels, bits, syntax):
    def encode(frame):
        return imagecodecs.jpeg8_encode(frame, level=100, bitspersample=bits)

    path = write_dicom(tmp_path / "a.dcm", pixels, bits=bits, syntax=syntax, encode=encode)
    assert np.allclose(read_image(path).pixels, pixels, atol=3)


def test_monochrome1_and_rescale(tmp_path):
    assert np.array_equal(read_image(write_dicom(tmp_path / "a", 4095 - DEEP, "MONOCHROME1")).pixels, DEEP)
    scaled = write_dicom(tmp_path / "b", DEEP, RescaleSlope=2, RescaleIntercept=-1000)
    assert np.array_equal(read_image(scaled).pixels, 2.0 * DEEP - 1000)
    both = write_dicom(tmp_path / "c", DEEP, "MONOCHROME1", RescaleSlope=2, RescaleIntercept=-1000)
    assert np.array_equal(read_image(both).pixels, 1000 - 2.0 * DEEP)


@pytest.mark.parametrize(
    ("tags", "spacing", "source"),
    [
        ({"PixelSpacing": [0.2, 0.1], "ImagerPixelSpacing": [0.3, 0.3]}, (0.2, 0.1), "PixelSpacing"),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.3, 0.4]}, (0.3, 0.4), "ImagerPixelSpacing"),
        ({"PixelSpacing": None}, None, None),
    ],
)
def test_dicom_spacing_and_its_source(tmp_path, tags, spacing, source):
    image = read_image(write_dicom(tmp_path / "a.dcm", DEEP, **tags))
    assert (image.spacing, image.calibration.source) == (spacing, source)


def test_enhanced_dicom_keeps_spacing_in_groups(tmp_path):
    measures, shared = Dataset(), Dataset()
    measures.PixelSpacing = [0.7, 0.6]
    shared.PixelMeasuresSequence = [measures]
    path = write_dicom(tmp_path / "a.dcm", np.stack([DEEP, DEEP]), SharedFunctionalGroupsSequence=[shared])
    assert read_image(path, 1).spacing == (0.7, 0.6)


def test_dicom_without_preamble(tmp_path):
    bare = Dataset(pydicom.dcmread(write_dicom(tmp_path / "a.dcm", DEEP)))
    bare.save_as(tmp_path / "IM0001", implicit_vr=True, little_endian=True)
    assert is_image(tmp_path / "IM0001")
    assert np.array_equal(read_image(tmp_path / "IM0001").pixels, DEEP)


def test_one_picture_fits_the_same_from_every_file(samples, tmp_path):
    template = pa.Template.load(samples / "template.json")
    cases = sorted(samples.glob("*.csv"))[:3]
    shapes = [pa.read_landmarks(path, template) for path in cases]
    model = pa.build_model((read_image(path.with_suffix(".png")) for path in cases), shapes, template)
    pixels = read_image(samples / "synthetic_17.png").pixels
    deep = pixels.astype(np.uint16) * 16
    write_dicom(tmp_path / "a", 4095 - deep, "MONOCHROME1", RescaleSlope=0.5, RescaleIntercept=-1024)
    write_dicom(tmp_path / "b.dcm", deep.astype(np.int16) - 2048, PixelSpacing=[0.7, 0.7])
    tifffile.imwrite(tmp_path / "c.tif", pixels.astype(np.float32) / 255)
    PIL.Image.fromarray(pixels).convert("RGBA").save(tmp_path / "d.png")
    expected = model.fit(pixels).points
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(model.fit(read_image(path)).points, expected, atol=0.05, err_msg=path.name)


def test_real_dicom(shared):
    path = shared / "formats" / "dicom" / "139.dcm"
    image, tags = read_image(path), pydicom.dcmread(path)
    assert np.array_equal(image.pixels, tags.pixel_array)
    assert image.spacing == tuple(tags.PixelSpacing)


@pytest.mark.filterwarnings("ignore:End of file")
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "a.dcm", "rle.dcm"])
@pytest.mark.parametrize("share", [0, 0.02, 0.7])
def test_truncated_images_are_refused_by_name(tmp_path, name, share):
    path = tmp_path / name
    if name.endswith("dcm"):
        write_dicom(path, DEEP, syntax=uid.RLELossless if "rle" in name else None)
    else:
        PIL.Image.fromarray(GREY).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"{name}: .*(empty|truncated|not a DICOM)"):
        read_image(path)


def test_what_is_no_image(tmp_path):
    for name in ("notes", "a.png", "._b.png"):
        (tmp_path / name).write_text("some words " * 30)
    assert [path.name for path in tmp_path.iterdir() if is_image(path)] == ["a.png"]
    with pytest.raises(InputError, match=r"a\.png: not a DICOM, PNG"):
        read_image(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"gone\.png: No such file"):
        read_image(tmp_path / "gone.png")


def test_size_is_judged_from_the_header(tmp_path):
    def png_claiming(side):
        data = imagecodecs.png_encode(GREY)
        header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
        (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
        return tmp_path / "a.png"

    assert image_info(png_claiming(14_000)).shape == (14_000, 14_000)
    for path in (png_claiming(60_000), write_dicom(tmp_path / "a.dcm", DEEP, Rows=60_000, Columns=60_000)):
        with pytest.raises(InputError, match="60000 × 60000 pixels is over the limit of 200 megapixels"):
            read_image(path)


def group(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def region(delta_y, delta_x, unit=3, kind=1):
    units = {"PhysicalUnitsXDirection": unit, "PhysicalUnitsYDirection": unit}
    return group(PhysicalDeltaY=delta_y, PhysicalDeltaX=delta_x, RegionSpatialFormat=kind, **units)


@pytest.mark.parametrize(
    ("tags", "pixel", "unit", "plane"),
    [
        ({"PixelSpacing": [0.2, 0.1], "ImagerPixelSpacing": [0.2, 0.1]}, (0.2, 0.1), "mm", "at the detector"),
        ({"PixelSpacing": [0.2, 0.1], "ImagerPixelSpacing": [0.24, 0.12]}, (0.2, 0.1), "mm", "in the patient"),
        ({"PixelSpacing": [0.2, 0.1], "PixelSpacingCalibrationType": "FIDUCIAL"}, (0.2, 0.1), "mm", "in the patient"),
        ({"PixelSpacing": [0.2, 0.1], "Modality": "MR"}, (0.2, 0.1), "mm", "in the patient"),
        ({"PixelSpacing": [0.2, 0.1], "Modality": "DX"}, (0.2, 0.1), "mm", "not stated"),
        ({"ImagePlanePixelSpacing": [0.2, 0.1]}, (0.2, 0.1), "mm", "at the detector"),
        ({"SequenceOfUltrasoundRegions": [region(0.02, 0.01), region(3, 1, 4, 3)]}, (0.2, 0.1), "mm", "in the patient"),
        ({"SequenceOfUltrasoundRegions": [region(0.02, 0.01), region(0.01, 0.01)]}, (1, 1), "px", "not stated"),
        ({"PixelAspectRatio": [4, 2]}, (2, 1), "px", "not stated"),
    ],
)
def test_a_dicom_says_how_large_its_pixels_are_and_where(tmp_path, tags, pixel, unit, plane):
    calibration = read_image(write_dicom(tmp_path / "a.dcm", DEEP, **tags)).calibration
    assert (calibration.pixel, calibration.unit, calibration.plane) == (pytest.approx(pixel), unit, plane)
    template = pa.Template(landmarks=[*"abc"], measurements=[{"name": "a", "kind": "angle", "landmarks": [*"bac"]}])
    (angle,) = measure(template, [(0, 0), (0, 9), (9, 9)], calibration)
    assert angle.value == pytest.approx(np.degrees(np.arctan2(*pixel)))


def test_each_frame_is_exported_with_its_own_spacing(tmp_path):
    frames = [group(PixelMeasuresSequence=[group(PixelSpacing=[size, size])]) for size in (0.1, 0.3)]
    write_dicom(tmp_path / "a.dcm", np.stack([DEEP] * 2), PerFrameFunctionalGroupsSequence=frames)
    with tifffile.TiffWriter(tmp_path / "b.ome.tif") as tiff:
        for size in (100, 300):
            tiff.write(GREY, metadata={"PhysicalSizeX": size, "PhysicalSizeY": size})
    template = pa.Template(landmarks=[*"ab"], measurements=[{"name": "d", "kind": "distance", "landmarks": [*"ab"]}])
    project = pa.Project.open(tmp_path, template, read_only=True)
    for id in project.ids:
        project.move(id, [(5, 2), (5, 52)])
    export_project(project, tmp_path / "out", ["measurements"])
    assert [float(row["d (mm)"]) for row in read_table(tmp_path / "out" / "measurements.csv")] == [5, 15, 5, 15]


@pytest.mark.parametrize(
    ("metadata", "resolution", "spacing"),
    [
        ({"unit": "mm", "yunit": "\\u00B5m"}, (10, 0.02), (0.05, 0.1)),
        ({"unit": "Microns"}, (10, 5), (0.0002, 0.0001)),
        ({"unit": "inches"}, (10, 5), (5.08, 2.54)),
        ({"unit": "inch"}, (150, 150), None),
        ({"unit": "cm"}, (28.35, 28.35), None),
        ({"unit": "pixel"}, (1, 1), None),
    ],
)
def test_imagej_units(tmp_path, metadata, resolution, spacing):
    tifffile.imwrite(tmp_path / "a.tif", GREY, imagej=True, resolution=resolution, metadata=metadata)
    assert read_image(tmp_path / "a.tif").spacing == (spacing and pytest.approx(spacing))


@pytest.mark.parametrize(
    ("name", "kind"), [("a.pgm", "PPM"), ("a.webp", "WEBP"), ("a.jfif", "PNG"), ("a.tif", "YCbCr")]
)
def test_less_common_pictures(tmp_path, name, kind):
    picture = PIL.Image.fromarray(GREY)
    picture.convert(kind).save(tmp_path / name) if kind == "YCbCr" else picture.save(
        tmp_path / name, kind, lossless=True
    )
    assert is_image(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name).pixels, GREY)


def test_an_orientation_after_the_pixels_is_applied_and_older_cases_turn_with_it(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(GREY).save(path := tmp_path / "a.png")
    chunk, plain = b"eXIf" + exif.tobytes()[6:], path.read_bytes()
    path.write_bytes(
        plain[:-12] + struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) + plain[-12:]
    )
    assert np.array_equal(read_image(path).pixels, PIL.ImageOps.exif_transpose(PIL.Image.open(path)))
    with pa.Project.open(tmp_path, pa.Template(landmarks=["a"])) as project:
        project.place("a.png", 0, (3, 20))
    file = next(project.home.glob("cases/*"))
    file.write_text(re.sub(r'"version":\d+', '"version":2', file.read_text()))
    for group_name in ("saved anew", "and again"):
        with pa.Project.open(tmp_path) as project:
            assert project.image("a.png").pixels[tuple(project.case("a.png").points[0].astype(int))] == GREY[3, 20]
            project.set_patient("a.png", group_name)


@pytest.mark.parametrize("syntax", [None, uid.RLELossless, uid.DeflatedExplicitVRLittleEndian])
@pytest.mark.parametrize(("claimed", "cause"), [(5000, "claims 5,000 frames"), (100_000, "over the limit")])
def test_frames_that_a_file_only_claims_are_refused_from_its_header(tmp_path, syntax, claimed, cause):
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", np.stack([DEEP] * 2)))
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID, dataset.NumberOfFrames = syntax or uid.ExplicitVRLittleEndian, claimed
    dataset.save_as(tmp_path / "a.dcm")
    with pytest.raises(InputError, match=cause):
        frame_count(tmp_path / "a.dcm")


def test_a_deflated_stack_is_inflated_no_more_often_for_more_frames(tmp_path, monkeypatch):
    stack = DEEP // np.arange(1, 21, dtype=np.uint16)[:, None, None]
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", stack))
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(tmp_path / "a.dcm")
    calls, inflate = [], zlib.decompress
    monkeypatch.setattr(zlib, "decompress", lambda *arguments: calls.append(1) or inflate(*arguments))
    assert np.array_equal([read_image(tmp_path / "a.dcm", frame).pixels for frame in range(20)], stack)
    assert 0 < len(calls) <= 2


def test_a_report_is_no_case_and_an_absurd_spacing_costs_only_its_image(tmp_path):
    report = group(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID=uid.generate_uid())
    report.save_as(tmp_path / "report.dcm", implicit_vr=True, enforce_file_format=True)
    write_dicom(tmp_path / "a.dcm", DEEP)
    write_dicom(tmp_path / "b.dcm", DEEP, PixelSpacing=[1e-6, 1])
    project = pa.Project.open(tmp_path, read_only=True)
    assert project.ids == ("a.dcm", "b.dcm") and "Basic Text SR" in project.notes[0]
    (problem,) = project.problems
    assert "b.dcm: its PixelSpacing of 1e-06 by 1 cannot be right" in problem
