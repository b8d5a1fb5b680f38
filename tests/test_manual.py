import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import napari_patchaam as pa
from napari_patchaam.cli import main
from napari_patchaam.formats.measurements import measure
from napari_patchaam.formats.template import starter_templates
from napari_patchaam.project.samples import sample_folder

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def readers_folder(samples, tmp_path_factory):
    """What the examples take the reader to have: `images`, some of them marked; `scans`; and `chest.paam`."""
    folder = tmp_path_factory.mktemp("reader")
    for name, patterns in {"images": ["template.json", "*_0[12].*", "*_17.png"], "scans": ["*_18.png"]}.items():
        (folder / name).mkdir()
        for file in (file for pattern in patterns for file in samples.glob(pattern)):
            shutil.copy(file, folder / name)
    assert main(["build", str(folder / "images"), "-o", str(folder / "chest.paam")]) == 0
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_every_python_example_runs(page, readers_folder, tmp_path):
    folder = shutil.copytree(readers_folder, tmp_path / "copy")
    (folder / "example.py").write_text("\n".join(examples(page)), encoding="utf-8")
    run = subprocess.run([sys.executable, "example.py"], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_names_that_the_manual_has_shown_in_their_modules_are_the_packages_own():
    assert (pa.measure, pa.starter_templates, pa.sample_folder) == (measure, starter_templates, sample_folder)
