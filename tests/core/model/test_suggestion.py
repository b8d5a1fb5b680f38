import weakref

import numpy as np
import pytest
from toy_cases import draw

import napari_patchaam as pa

UPRIGHT = [draw(seed)[0] for seed in range(6)]
TURNED = [np.rot90(draw(seed)[0], 2) for seed in range(6, 9)]
NOISE = np.random.default_rng(0).random((90, 70))
IMAGES = [NOISE, np.zeros((50, 50)), *TURNED, *UPRIGHT]
OF_TURNED, OF_UPRIGHT = range(2, 5), range(5, 11)


def test_the_first_is_of_the_commonest_kind_and_the_second_of_the_other():
    first, second = pa.suggest_cases(IMAGES, 2)
    assert first in OF_UPRIGHT
    assert second in OF_TURNED


def test_what_is_marked_steers_the_next_pick():
    assert pa.suggest_cases(IMAGES, 1, marked=[7])[0] in OF_TURNED
    assert pa.suggest_cases(IMAGES, 1, marked=[3])[0] in OF_UPRIGHT


def test_each_unmarked_image_is_offered_once():
    assert sorted(pa.suggest_cases(IMAGES, 99, marked=[0, 4])) == [1, 2, 3, *OF_UPRIGHT]
    assert pa.suggest_cases([], 3) == pa.suggest_cases(IMAGES, 0) == []
    assert pa.suggest_cases(IMAGES[:1], 1) == [0]


def test_kept_descriptors_rank_alike():
    descriptors = [pa.describe_case(image) for image in IMAGES]
    assert pa.rank_cases(descriptors, 4, marked=[2]) == pa.suggest_cases(IMAGES, 4, marked=[2])
    assert pa.rank_cases(descriptors * 50, 1)[0] % len(IMAGES) in OF_UPRIGHT


def test_images_are_let_go():
    watched, held = [], []

    def images():
        for pixels in UPRIGHT:
            held.append(sum(reference() is not None for reference in watched))
            watched.append(weakref.ref(copy := pixels.copy()))
            yield copy

    pa.suggest_cases(images(), 1)
    assert max(held) <= 1


@pytest.mark.parametrize(("count", "marked", "cause"), [(-1, [], "-1 cases"), (1, [11], "image 11"), (1, [-1], "-1")])
def test_a_bad_request_names_the_cause(count, marked, cause):
    with pytest.raises(pa.InputError, match=cause):
        pa.suggest_cases(IMAGES, count, marked=marked)
