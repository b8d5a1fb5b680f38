import pytest
from toy_cases import TEMPLATE, annotation, draw, write_case

from napari_patchaam.project.project import Project

MARKUP = "<b>a&b</b> $x_$"
SPAN = {"name": MARKUP, "kind": "distance", "landmarks": ["edge_0", "edge_4"]}


@pytest.fixture
def named(tmp_path):
    """Six accepted cases in two groups, one of them excluded, and a predicted one. Their names must not leak."""
    folder = tmp_path / "named"
    for seed in range(7):
        write_case(folder / "Wardname" / f"Surname{seed}.png", seed, annotated=seed < 6)
    normal = {"low": 30, "high": 32, "source": MARKUP}
    with Project.open(folder, TEMPLATE.changed(measurements=[SPAN | {"normal_range": normal}])) as project:
        ids = project.ids
        project.configure(spacing=(0.5, 0.5))
        project.import_landmarks({ids[6]: annotation(draw(6)[1], predicted=True)})
        for number, id in enumerate(ids):
            project.set_covariates(id, {"diagnosis": MARKUP if number % 2 else "well"})
        project.set_patient([ids[0], ids[2]], "Patientname")
        project.set_note(ids[0], "Notename")
        project.exclude(ids[5], "<i>moved</i>")
        project.configure_comparison(by="diagnosis")
        yield project
