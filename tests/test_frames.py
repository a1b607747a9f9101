"""Every way of handing a picture to a classifier."""

import io
import itertools
import threading

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

import skinedge
from skinedge import InputError
from skinedge.frames import read_frame
from skinedge.images import InputRule
from skinedge.runtimes import classifier as classifier_module


@pytest.fixture(scope="module")
def classifier(trained):
    return skinedge.load(trained)


@pytest.fixture(scope="module")
def paths(small_images):
    return sorted(small_images.iterdir())[:20]


@pytest.fixture(params=[1, 3])
def cores(request, monkeypatch):
    monkeypatch.setattr(classifier_module, "usable_cores", lambda: request.param)
    return request.param


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("size", [(40, 30), (1920, 1080)])
def test_same_pixels_give_the_same_prediction_by_each_way(classifier, paths, tmp_path, size):
    image, path = Image.open(paths[0]).resize(size), tmp_path / "lesion.png"
    image.save(path, compress_level=0)
    array, written = np.asarray(image), io.BytesIO()
    image.save(written, "BMP")
    expected = classifier.predict(path)
    with path.open("rb") as file:
        ways = [str(path), path.read_bytes(), bytearray(path.read_bytes()), file, written, image]
        ways += [Image.open(path), image.convert("RGBA"), array, np.asfortranarray(array)]
        assert [classifier.predict(way) for way in ways] == [expected] * len(ways)
        assert list(classifier.predict_many(ways)) == [expected] * len(ways)
        assert not file.closed
    for bgr in (array[..., ::-1], array[..., ::-1].copy()):
        assert classifier.predict(bgr, channels="bgr") == expected != classifier.predict(bgr)


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_pillow_image_is_turned_upright_as_its_file_is(classifier, paths, tmp_path, cores, suffix):
    exif, path = Image.Exif(), tmp_path / f"turned.{suffix}"
    exif[ExifTags.Base.Orientation] = 6
    Image.open(paths[0]).save(path, exif=exif)
    expected = classifier.predict(np.rot90(Image.open(paths[0]), -1))
    assert classifier.predict(path) == classifier.predict(Image.open(path)) == expected
    assert list(classifier.predict_many([Image.open(path)])) == [expected]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_resizing_in_strips_gives_the_levels_of_one_resize(monkeypatch, orientation):
    monkeypatch.setattr("skinedge.images._MOST_PIXELS_AT_ONCE", 1000)
    monkeypatch.setattr("skinedge.images._PIXELS_IN_STRIP", 2000)
    image = Image.fromarray(noise(131, 207, 3))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    expected = ImageOps.exif_transpose(image).resize((32, 32), Image.Resampling.BILINEAR)
    np.testing.assert_array_equal(read_frame(image, InputRule.of(32)), expected)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        (None, "Give a path"),
        (3, "Give a path"),
        ([[[0, 0, 0]]], "Give a path"),
        (io.StringIO("text"), "binary mode"),
        (b"", "not a JPEG"),
        (b"lesion.jpg", "not a JPEG"),
        (np.zeros((8, 8, 3), np.float32), "uint8"),
        (np.zeros((8, 8, 3), np.uint16), "uint8"),
        (noise(3, 8, 8), "height x width x 3"),
        (noise(1, 8, 8, 3), "height x width x 3"),
        (noise(0, 8, 3), "height x width x 3"),
        (noise(8), "height x width x 3"),
        (noise(8, 8), "height x width x 3"),
        (noise(8, 8, 4), "height x width x 3"),
        (Image.new("F", (8, 8)), "32-bit"),
        (Image.new("RGB", (0, 0)), "no pixels"),
    ],
)
def test_anything_else_is_refused_with_advice(classifier, given, advice):
    with pytest.raises(InputError, match=advice):
        classifier.predict(given)


def test_channel_order_is_for_arrays_alone(classifier, paths):
    with pytest.raises(InputError, match='"rgb" or "bgr"'):
        classifier.predict(noise(8, 8, 3), channels="yuv")
    with pytest.raises(InputError, match="for arrays"):
        classifier.predict(paths[0], channels="bgr")


def test_many_keep_their_order_though_the_camera_reuses_its_buffer(classifier, paths, cores):
    def camera():
        buffer = np.array(Image.open(paths[0]))
        for path in paths:
            buffer[:] = np.asarray(Image.open(path))[..., ::-1]
            yield buffer

    expected = [classifier.predict(Image.open(path)) for path in paths]
    assert list(classifier.predict_many(camera(), channels="bgr")) == expected


def test_many_reads_only_a_little_ahead_and_leaves_no_thread(classifier, paths, cores):
    before, taken = threading.active_count(), itertools.count()
    predictions = classifier.predict_many(paths[0] for _ in taken)
    assert len(list(itertools.islice(predictions, 5))) == 5
    predictions.close()
    assert next(taken) <= 5 + 2 * cores
    assert threading.active_count() <= before


@pytest.mark.parametrize("bad", [None, "absent.jpg"])
def test_many_raises_in_the_bad_pictures_turn(classifier, paths, cores, bad):
    predictions = classifier.predict_many([*paths[:2], bad, paths[2]])
    assert [next(predictions), next(predictions)] == list(map(classifier.predict, paths[:2]))
    with pytest.raises(InputError):
        next(predictions)


@pytest.mark.parametrize("one", ["lesion.jpg", b"bytes", noise(8, 8, 3), Image.new("RGB", (8, 8))])
def test_many_refuses_one_picture(classifier, one):
    with pytest.raises(InputError, match="Several pictures"):
        classifier.predict_many(one)
