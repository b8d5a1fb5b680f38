"""How often the test of groups finds a difference in simulated studies, and how long a large study takes.

python benchmarks/groups.py [rates] [times] [--studies 4000] [--cases 5000]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from growth import TEMPLATE, fill, peak_megabytes, sample_shapes, seconds

import napari_patchaam as pa

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from simulated_studies import WITHOUT_A_DIFFERENCE, Design

OTHERS = {
    "up to 5 images, patients not named": Design(most_images=5, knows_patients=False),
    "a difference of size, not allowed for": Design(growth=0.2),
    "one landmark moved by 2 SD": Design(planted=2),
    "one landmark moved by 3 SD": Design(planted=3),
}


def rates(options):
    for name, design in (WITHOUT_A_DIFFERENCE | OTHERS).items():
        print(f"{name:40}{design.share_significant(options.studies):7.1%}", flush=True)


def times(options):
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (_times(count, Path(scratch)) for count in (options.cases // 10, options.cases))
    print(f"{'seconds for cases:':32}{options.cases // 10:8}{options.cases:8}   ratio")
    for name in small:
        print(f"{name:32}{small[name]:8.2f}{large[name]:8.2f}{large[name] / small[name]:8.1f}")
    print(f"peak memory: {peak_megabytes():.0f} MB")


def _times(count, scratch):
    images, random, shapes = fill(scratch / str(count), count, annotated=0), np.random.default_rng(0), sample_shapes()
    table = scratch / "covariates.csv"
    rows = (f"{number}.png,P{number},{'ab'[number % 2]},{'abc'[number % 3]}\n" for number in range(count))
    table.write_text("image,patient,two,three\n" + "".join(rows))
    contours = tuple(each.model_copy(update={"keys": each.landmarks[::10]}) for each in TEMPLATE.contours)
    with pa.Project.open(images) as project:
        project.set_template(TEMPLATE.changed(contours=contours))
        for id in project.ids:
            project.move(id, shapes[random.integers(len(shapes))] + random.normal(0, 0.5, shapes[0].shape))
            project.accept(id)

        def compare(**settings):
            project.configure_comparison(**{"by": "two", "size": False, "slide": False} | settings)
            return seconds(lambda: pa.compare_shapes(project))

        return {
            "load the table": seconds(lambda: project.load_covariates(table)),
            "type a note": seconds(lambda: project.set_note(project.ids[0], "a note")),
            "scores alone": compare(by=None),
            "two groups": compare(),
            "two groups, with size": compare(size=True),
            "two groups, sliding": compare(slide=True),
            "three groups and their pairs": compare(by="three"),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["rates", "times"])
    parser.add_argument("--studies", type=int, default=4000)
    parser.add_argument("--cases", type=int, default=5000)
    options = parser.parse_args()
    for part in options.parts:
        {"rates": rates, "times": times}[part](options)
