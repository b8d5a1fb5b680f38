"""Draw the synthetic radiographs in sample_data. No real image or annotation goes into them.

python scripts/make_samples.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import PngImagePlugin
from synthetic.chest import Chest
from synthetic.phantom import radiograph
from synthetic.spine import APICES, Spine

SEED, BLANK = 1895, 4


def chests():
    return [Chest(np.random.default_rng([SEED, number])) for number in range(1, 21)]


def spines():
    return [Spine(np.random.default_rng([SEED, number, 1]), [*APICES][number % 2]) for number in range(16)]


def write(patients, folder, stem):
    """All but the last few have their landmarks beside them. Returns the images' names."""
    folder.mkdir(parents=True, exist_ok=True)
    about = PngImagePlugin.PngInfo()
    about.add_text("Description", f"Synthetic {folder.name} radiograph, drawn by a program. It shows no patient.")
    names = [f"{stem}_{number + 1:02}.png" for number in range(len(patients))]
    for name, patient in zip(names, patients, strict=True):
        radiograph(patient).save(folder / name, optimize=True, pnginfo=about)
    template = patients[0].template()
    for name, patient in zip(names, patients[:-BLANK], strict=False):
        points = zip(template.landmarks, patient.landmarks(), strict=True)
        rows = [f"{landmark},{x:.2f},{y:.2f}\n" for landmark, (x, y) in points]
        (folder / name).with_suffix(".csv").write_text("".join(["name,x,y\n", *rows]), newline="\n")
    template.save(folder / "template.json")
    return names


def main(folder):
    write(chests(), folder / "chest", "synthetic")
    patients = spines()
    names = write(patients, folder / "spine", "spine")
    rows = [f"{name},{patient.pattern}\n" for name, patient in zip(names, patients, strict=True)]
    (folder / "spine" / "covariates.csv").write_text("".join(["image,curve\n", *rows]), newline="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "sample_data")
