import numpy as np
import pytest
from form_user import select, unfold
from napari.layers import Image, Labels, Points, Shapes

import napari_patchaam as pa
from napari_patchaam.core.errors import InputError
from napari_patchaam.core.shape.masks import filled
from napari_patchaam.core.shape.metrics import shape_error
from napari_patchaam.formats.importing.single_file import write_landmarks
from napari_patchaam.formats.landmarks.registry import read_file
from napari_patchaam.project.drawings import training_set
from napari_patchaam.ui.layers.cases import LayerPair, guess_pairs
from napari_patchaam.ui.plugin.launch import PLUGIN
from napari_patchaam.ui.plugin.reader import read_layers
from napari_patchaam.ui.plugin.workbench import show_docks
from napari_patchaam.ui.plugin.writer import write_points, write_shapes

SQUARE = np.array([(10.0, 10), (10, 30), (30, 30), (30, 10)])


@pytest.fixture
def dock(user):
    user.docks = show_docks(user.viewer)
    return user.docks["Model"]


@pytest.fixture(scope="module")
def chests(samples):
    template = pa.Template.load(samples / "template.json")
    paths = sorted(samples.glob("*.png"))[:6]
    shapes = [pa.read_landmarks(path.with_suffix(".csv"), template) for path in paths]
    return np.array([pa.read_image(path).pixels for path in paths]), shapes, template


def learned(*pairs):
    return training_set([each for pair in pairs for each in LayerPair(*pair).drawings(lambda *_: None)])


def blank(*shape, **options):
    return Image(np.zeros(shape or (60, 80), np.uint8), rgb=False, **options)


def test_the_sample_layers_build_and_a_blank_frame_is_fitted(user, state, viewer, dock, samples):
    image, _ = viewer.open_sample(PLUGIN, "layers")
    user.push(dock.build_button)
    assert (state.model.case_count, state.model.template) == (16, pa.Template.load(samples / "template.json"))
    assert unfold(user, dock.suspects).verdict.text().startswith("None of the 16")
    viewer.dims.set_point(0, 17)
    user.push(dock.fit_layer.fit)
    result = viewer.layers[-1]
    assert result.data == pytest.approx(np.insert(state.model.fit(image.data[17]).points, 0, 17, axis=1), abs=5e-4)
    assert tuple(result.features["name"]) == state.model.template.landmarks


def test_points_in_another_scale_teach_what_the_api_teaches(user, viewer, dock, chests):
    images, shapes, template = chests
    for number in range(3):
        viewer.add_image(images[number], name=f"x{number}", scale=(0.5, 0.5), translate=(7, 300 * number))
        viewer.add_points(shapes[number] * 0.5 + (7, 300 * number))
    target = viewer.add_image(images[3], scale=(2, 2), translate=(-50, 9), rotate=10)
    user.push(unfold(user, dock.from_layers).build)
    select(user, dock.fit_layer.image, target.name)
    user.push(dock.fit_layer.fit)
    expected = pa.build_model(images[:3], shapes[:3], pa.Template(landmarks=template.landmarks)).fit(images[3]).points
    result = viewer.layers[-1]
    assert np.array([result.data_to_world(point) for point in result.data]) == pytest.approx(
        np.array([target.data_to_world(point) for point in expected]), abs=0.1
    )
    assert target not in guess_pairs(list(viewer.layers)), "a fit must not come back as an annotation"


def test_a_mask_of_both_lungs_goes_in_and_labels_and_shapes_come_out(user, state, viewer, dock, chests):
    images, shapes, template = chests
    outlines = [list(chain.indices) for chain in template.topology.chains[:2]]
    lungs = np.array([[filled(shape[outline], (512, 512)) for outline in outlines] for shape in shapes]).any(axis=1)
    viewer.add_image(images)
    viewer.add_labels(7 * (lungs * (np.arange(6) < 5)[:, None, None]))
    user.push(dock.build_button)
    assert (state.model.case_count, len(state.model.template.contours)) == (5, 2)
    user.push(dock.fit_layer.all_frames)
    select(user, dock.fit_layer.kind, "Labels")
    user.push(dock.fit_layer.fit)
    found = viewer.layers[-1].data[5] == 7
    assert 2 * (found & lungs[5]).sum() / (found.sum() + lungs[5].sum()) > 0.93
    select(user, dock.fit_layer.kind, "Shapes")
    user.push(dock.fit_layer.fit)
    assert viewer.layers[-1].shape_type == ["polygon"] * 12
    user.push(unfold(user, dock.curve).measure)
    assert dock.curve.plot.curve.sizes.tolist() == [1, 2, 4]


def test_a_wrong_pairing_is_named_and_can_be_changed(user, workspace, state, viewer, dock, chests):
    images, shapes, _ = chests
    for number in range(3):
        layer = viewer.add_image(images[number], name=f"<b>{number}")
        viewer.add_points(shapes[number][: 100 if number == 2 else None])
    user.push(dock.build_button)
    assert workspace.messages.warning == "<b>2 has 100 points, but <b>0 has 166"
    select(user, dock.from_layers.choices[layer], "(not used)")
    user.push(dock.from_layers.build)
    assert state.model.case_count == 2


def test_a_projects_model_fits_a_layer_of_the_users(user, state, viewer, dock, few, chests):
    images, shapes, template = chests
    user.open(few)
    viewer.add_image(np.repeat(images[4, ..., None], 3, axis=2), name="colour")
    user.push(unfold(user, dock.fit_layer).fit)
    assert shape_error(viewer.layers["colour fit"].data, shapes[4], template.topology) < 5
    user.push(unfold(user, dock.from_layers).close_project)
    assert state.project is None and dock.from_layers.build.isVisible()


def test_named_points_may_be_in_any_order_and_missing():
    first = Points(SQUARE, features={"name": list("abcd")})
    second = Points(SQUARE[[3, 0, 1]], features={"name": list("dab")})
    training = learned((blank(), first), (blank(name="two"), second))
    np.testing.assert_array_equal(training.shapes[1], [SQUARE[0], SQUARE[1], (np.nan, np.nan), SQUARE[3]])
    assert training.notes == ["two: 1 of 4 landmarks are missing"]


def test_shapes_correspond_whatever_their_order_start_and_direction():
    line, box = np.array([(50.0, 5), (52, 40), (45, 70)]), SQUARE * (1, 0.5) + (0, 50)
    first = Shapes([SQUARE, box, line], shape_type=["polygon", "ellipse", "path"])
    second = Shapes([line[::-1], box, np.roll(SQUARE, 1, axis=0)[::-1]], shape_type=["path", "ellipse", "rectangle"])
    training = learned((blank(), first), (blank(), second))
    assert [contour.closed for contour in training.template.contours] == [True, True, False]
    assert training.shapes[0] == pytest.approx(training.shapes[1], abs=0.4)
    oval = training.shapes[0][list(training.template.topology.chains[1].indices)]
    assert np.linalg.norm((oval - (20, 60)) / (10, 5), axis=1) == pytest.approx(1, abs=0.01)


def test_a_coarse_shifted_mask_lands_on_an_image_with_tall_pixels():
    mask = np.hypot(*(np.indices((40, 40)) - 20)) <= 12.2
    training = learned((blank(scale=(2, 1)), Labels(mask.astype(int), scale=(2, 2), translate=(10, 0))))
    in_the_world = training.shapes[0] * (2, 1)
    assert np.linalg.norm(in_the_world - (50, 40), axis=1) == pytest.approx(24.4, abs=1)
    steps = np.linalg.norm(np.diff(in_the_world, axis=0), axis=1)
    assert steps.max() < 1.05 * steps.min()
    assert next(training.images()).calibration.aspect == 2


@pytest.mark.parametrize(
    ("image", "drawn", "cause"),
    [
        (blank(3, 60, 80), Points(SQUARE), "cannot say which frame"),
        (blank(3, 60, 80), Points(np.insert(SQUARE, 0, 3, axis=1)), "#3, which does not exist"),
        (blank(), Points(np.insert(SQUARE, 0, [0, 0, 1, 1], axis=1)), "marks several frames"),
        (blank(), Points(SQUARE, scale=(9, 9)), "outside"),
        (blank(), Points(SQUARE, features={"name": list("abcc")}), "2 are named 'c'"),
        (blank(), Points(), "Nothing is drawn"),
        (blank(), Labels(np.arange(4800).reshape(60, 80)), "over 100 labels"),
    ],
)
def test_layers_that_cannot_be_meant_are_refused(image, drawn, cause):
    with pytest.raises(InputError, match=cause):
        learned((image, drawn))


def test_pairs_are_guessed_from_names_or_else_from_order():
    one, ten = blank(name="case1"), blank(name="case10")
    first, second = Points(name="case10 marks"), Points(name="case1 marks")
    assert guess_pairs([one, ten, first, second]) == {one: second, ten: first}
    first.name, second.name = "a", "b"
    assert guess_pairs([one, ten, first, second]) == {one: first, ten: second}
    assert guess_pairs([one, ten, first]) == {ten: first}
    one.name, ten.name, first.name, second.name = "1", "s", "Points", "Points [1]"
    assert guess_pairs([one, first, ten, second]) == {one: first, ten: second}


def test_points_read_from_a_file_keep_its_contours(chests, tmp_path):
    _, shapes, template = chests
    write_landmarks(tmp_path / "case.ljson", shapes[0], template)
    ((data, options, _),) = read_layers(tmp_path / "case.ljson")
    pair = LayerPair(blank(512, 512), Points(data, **options))
    training = training_set(list(pair.drawings(lambda *_: None)), [pair.template])
    assert training.template.topology == template.topology


@pytest.mark.parametrize("kind", ["Points", "Shapes"])
def test_a_fitted_layer_is_a_prediction_however_it_is_saved(user, workspace, viewer, dock, chests, tmp_path, kind):
    images, shapes, template = chests
    workspace.training.use_model(pa.build_model(images[:1], shapes[:1], template))
    viewer.add_image(images[1], scale=(0.5, 0.5))
    select(user, unfold(user, dock.fit_layer).kind, kind)
    user.push(dock.fit_layer.fit)
    for name, plugin in ("a.csv", "napari"), ("b.csv", PLUGIN), ("a.ljson", PLUGIN), ("a.zip", PLUGIN):
        viewer.layers[-1].save(str(tmp_path / name), plugin=plugin)
        assert read_file(tmp_path / name).records[0].provenance.status == "predicted", name
    data, meta, _ = viewer.layers[-1].as_layer_data_tuple()
    with pytest.raises(InputError, match="cannot say that these points are predictions"):
        (write_points if kind == "Points" else write_shapes)(str(tmp_path / "a.pts"), data, meta)


def test_two_sides_in_one_layer_are_not_learned_as_one_shape(tmp_path):
    (tmp_path / "a.csv").write_text("name,x,y,side\nhead,9,5,R\nneck,20,9,R\nhead,70,5,L\nneck,60,9,L\n")
    ((data, options, _),) = read_layers(str(tmp_path / "a.csv"))
    with pytest.raises(InputError, match="several markings of one image"):
        learned((blank(), Points(data, **options)))
