"""A crop made while decoding is a window of the whole image, though less of a JPEG is decoded."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

import pagerecord as pr
from pagerecord.pipeline.images import Crop, decode_image
from pagerecord.pipeline.jpeg import Jpeg


def encoded(pixels, kind="JPEG", **options):
    out = io.BytesIO()
    Image.fromarray(pixels).save(out, kind, **options)
    return out.getvalue()


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, dtype=np.uint8)


def turned(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return {"exif": exif.tobytes()}


OPTIONS = [
    *({"subsampling": number} for number in range(3)),
    {"progressive": True},
    {"restart_marker_rows": 1},
    {"kind": "PNG"},
    turned(3),
    turned(6),
]
FRACTIONS = st.floats(0, 1, exclude_max=True)


@pytest.mark.parametrize("options", OPTIONS)
@given(
    height=st.integers(9, 80),
    width=st.integers(9, 80),
    side=st.integers(1, 9),
    down=FRACTIONS,
    grey=st.booleans(),
)
def test_a_crop_has_pillows_pixels(options, height, width, side, down, grey):
    data = encoded(noise(height, width) if grey else noise(height, width, 3), **options)
    whole = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))
    crop = Crop(side, 9, down, 0.5)
    assert np.array_equal(decode_image(data, crop), whole[crop.window(*whole.shape[:2])])


def test_only_the_top_of_a_jpeg_is_decoded():
    assert len(Jpeg.of(encoded(noise(200, 50, 3))).decode(20)) < 40


def test_a_jpeg_that_is_cut_below_the_crop_is_still_an_error():
    with pytest.raises(ValueError, match="cannot be decoded"):
        decode_image(encoded(noise(200, 50, 3))[:-500], Crop(8, 8, 0, 0))


def test_the_place_follows_seed_epoch_and_row_and_is_shared_by_fields():
    coordinates = np.dstack([*np.indices((6, 7)), np.zeros((6, 7))]).astype(np.uint8)
    images = [encoded(coordinates, "PNG")] * 200
    rows = pr.from_arrays({"image": images, "mask": images})

    def corners(seed, epoch, threads=1):
        crops = rows.decode("image", "mask", crop=(4, 5), seed=seed, threads=threads).batch(200)
        crops.set_epoch(epoch)
        (batch,) = crops
        assert batch["image"].shape == (200, 4, 5, 3)
        assert np.array_equal(batch["image"], batch["mask"])
        return [tuple(corner) for corner in batch["image"][:, 0, 0, :2].tolist()]

    assert set(corners(0, 0)) == {(top, left) for top in range(3) for left in range(3)}
    assert corners(0, 1) != corners(0, 0) == corners(0, 0, threads=3) != corners(1, 0)


def test_an_image_smaller_than_the_crop_is_named():
    rows = pr.from_arrays({"image": [encoded(noise(30, 30, 3)), encoded(noise(10, 30, 3))]})
    with pytest.raises(pr.RowError, match=r"id 1.*10 high and 30 wide, smaller than the crop"):
        list(rows.decode(crop=20))
    with pytest.raises(ValueError, match="cache before it"):
        rows.decode(crop=20).cache()
