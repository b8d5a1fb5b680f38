"""The `patchaam` command's arguments. What the commands do is in commands.py, which is slower to import."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .core.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe on Windows has an encoding that lacks most scripts.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from . import commands

        return getattr(commands, options.command)(options)
    except InputError as error:
        message = str(error)
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
    except KeyboardInterrupt:
        hint = "; the same command carries on from here" if options.command == "fit" else ""
        print(f"patchaam: interrupted{hint}", file=sys.stderr)
        return 130
    print("patchaam: error:", *message.splitlines(), file=sys.stderr)
    return 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("patchaam", version("napari-patchaam"))
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="patchaam", description="Put the same landmarks on many radiographs, from a few examples.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=text, description=f"{text[0].upper()}{text[1:]}.")

    demo = command("demo", "open the viewer on synthetic images")
    demo.add_argument("anatomy", nargs="?", choices=("chest", "spine"), default="chest")
    gui = command("gui", "open the viewer")
    gui.add_argument("folder", metavar="FOLDER", type=Path, nargs="?", help="a folder of images")

    build = command("build", "build a model from a folder's annotated images")
    _add_folder(build)
    _add_output(build, "MODEL", "the model file to write, such as chest.paam")
    build.add_argument("--preset", metavar="NAME", help="asm (the default), aam, or a paper's method")
    build.add_argument(
        "--option", metavar="NAME=VALUE", type=_option, action="append", default=[], help="override one of its options"
    )

    fit = command("fit", "find the landmarks in images, and write STEM.csv for each")
    fit.add_argument("model", metavar="MODEL", type=Path)
    fit.add_argument("inputs", metavar="IMAGE_OR_FOLDER", type=Path, nargs="+")
    _add_output(fit, "FOLDER", "where to write; files that others wrote or edited there are left alone")
    _add_cores(fit)

    evaluate = command("evaluate", "cross-validate on a folder's annotated images")
    _add_folder(evaluate)
    _add_output(evaluate, "FOLDER", "for tables, plot and pictures (default: ./patchaam-evaluation)", required=False)
    evaluate.add_argument("--preset", metavar="NAME", nargs="+", action="extend", help="presets to compare")
    evaluate.add_argument("--folds", metavar="N", type=_count, default=5, help="(default: 5)")
    evaluate.add_argument(
        "--sizes", metavar="N", type=_size, nargs="+", default=[], help="numbers of training cases to try too, or auto"
    )
    evaluate.add_argument("--seed", metavar="N", type=_seed, default=0, help="for dealing cases into folds")
    _add_pictures(evaluate)
    _add_threads(evaluate)

    agreement = command("agreement", "compare observers, rounds and the model")
    agreement.add_argument(
        "inputs", metavar="FOLDER_OR_FILE", type=Path, nargs="+", help="a project, or a landmark file for each observer"
    )
    _add_output(agreement, "FOLDER", "for tables and plots (default: ./patchaam-agreement)", required=False)
    agreement.add_argument("--no-model", action="store_true", help="compare only the observers of a project")
    _add_image_height(agreement)
    _add_threads(agreement)
    _add_conventions(agreement)

    compare = command("compare", "compare the shapes of study groups")
    _add_folder(compare)
    _add_output(compare, "FOLDER", "for tables and figures (default: ./patchaam-groups)", required=False)
    _add_study(compare)
    compare.add_argument("--permutations", metavar="N", type=_count, default=9999, help="(default: 9999)")
    compare.add_argument("--seed", metavar="N", type=_seed, default=0, help="for the permutations")

    covariates = command("covariates", "store covariates, patients, notes and exclusions in a project")
    covariates.add_argument("folder", metavar="FOLDER", type=Path)
    covariates.add_argument(
        "tables", metavar="TABLE", type=Path, nargs="+", help="CSV or a workbook, a row for each image"
    )

    merge = command("merge", "take the hand work of copies of a project into it")
    merge.add_argument("folder", metavar="FOLDER", type=Path)
    merge.add_argument("copies", metavar="COPY", type=Path, nargs="+", help="these are only read")

    export = command("export", "write a project's tables, pictures, files for other programs and training sets")
    _add_folder(export)
    _add_output(export, "FOLDER", "where to write")
    export.add_argument(
        "--only",
        metavar="PART",
        nargs="+",
        help="any of: landmarks, measurements, shapes, masks, overlays; and, only if named here: figures, sheets, "
        "tps, morphoj, slicer, labelme, pts (from 1), pts-0, and the training sets coco and yolo. "
        "Those for other programs hold only accepted cases, unless --predictions is given",
    )
    export.add_argument("--figure-format", choices=("png", "svg", "pdf"), default="png", help="(default: png)")
    export.add_argument("--dpi", metavar="N", type=_count, default=300, help="of figures (default: 300)")
    export.add_argument(
        "--codes", metavar="KEY", type=Path, help="replace names by codes, and keep their key in this CSV file"
    )
    export.add_argument("--accepted-only", action="store_true", help="leave out predicted and edited cases")
    export.add_argument(
        "--validation", metavar="SHARE", type=float, default=0.2, help="of a training set's images (default: 0.2)"
    )
    _add_pictures(export)
    _add_cores(export)
    _add_study(export)

    report = command("report", "write a study report as one web page")
    _add_folder(report)
    _add_output(report, "FILE", "such as report.html")
    _add_threads(report)
    _add_study(report)

    convert = command("convert", "convert a landmark file to another format")
    convert.add_argument("source", metavar="IN", type=Path)
    convert.add_argument("target", metavar="OUT", type=Path, help="its ending picks the format; .csv is image,name,x,y")
    convert.add_argument("--format", metavar="NAME", help="where the ending is not enough: coco, labelme and so on")
    convert.add_argument("--image", metavar="PATH", type=Path, help="the image, for its height and spacing")
    _add_image_height(convert)
    convert.add_argument(
        "--predictions", action="store_true", help="write them even in a format that cannot tell them from hand work"
    )
    _add_conventions(convert)
    return parser


def _add_folder(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path, help="images with landmark files, or a project")
    _add_conventions(parser)


def _add_output(parser: argparse.ArgumentParser, metavar: str, text: str, required: bool = True) -> None:
    kind = _folder if metavar == "FOLDER" else Path
    parser.add_argument("-o", "--output", metavar=metavar, type=kind, required=required, help=text)


def _add_pictures(parser: argparse.ArgumentParser) -> None:
    whole = "show more than the object in pictures; names are often burnt into the corners"
    parser.add_argument("--whole-image", action="store_true", help=whole)


def _add_study(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("statistics, for this run alone (default: as set in the project)")
    group.add_argument("--covariates", metavar="TABLE", type=Path, help="CSV or a workbook, a row for each image")
    group.add_argument("--by", metavar="COVARIATE", help="the one whose values are the study groups")
    switches = {
        "size": "allow for centroid size in the test",
        "slide": "let landmarks slide between key points",
        "predictions": "count cases that no one has accepted; an export also gives them to other programs",
        "excluded": "count excluded cases",
    }
    for name, text in switches.items():
        group.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, help=text)


def _add_image_height(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--image-height", metavar="N", type=_count, help="in pixels, for files whose y counts up")


def _add_cores(parser: argparse.ArgumentParser) -> None:
    text = "the most cores to use (default: all)"
    parser.add_argument("-j", "--jobs", metavar="N", type=_count, default=-1, help=text)


def _add_threads(parser: argparse.ArgumentParser) -> None:
    text = "threads to use; each holds an image (default: one a core, up to 4)"
    parser.add_argument("-j", "--jobs", metavar="N", type=_count, default=min(os.cpu_count() or 1, 4), help=text)


def _add_conventions(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--template", metavar="FILE", type=Path, help="the landmarks' names and contours")
    group = parser.add_argument_group("where the files do not say")
    group.add_argument(
        "--origin", type=float, choices=(0, 0.5, 1, -0.5), help="the coordinate of the first pixel's centre"
    )
    group.add_argument("--unit", choices=("px", "mm", "percent", "fraction", "slicer"))
    group.add_argument("--y", choices=("up", "down"), help="the way that y counts")
    group.add_argument(
        "--match",
        choices=("names", "order", "outlines"),
        help="how points find their landmarks (default: names)",
    )
    group.add_argument(
        "--orientation", choices=("upright", "stored"), help="the pixels that points refer to, if EXIF turns the image"
    )
    group.add_argument("--stated-size", choices=("scale", "ignore"), help="if a file states another image size")
    group.add_argument("--pair", choices=("name", "order"), help="find images by file name alone, or in their order")
    group.add_argument(
        "--columns", metavar="ROLES", help="which column of a table is which: image=1,name=2,x=3,y=4 or image=1,xy=2-"
    )
    group.add_argument("--scale-unit", choices=("mm", "cm"), help="of SCALE= in TPS files")
    group.add_argument(
        "--spacing", metavar="MM", type=_spacing, help="pixel size: 0.35, or height and width as 0.35,0.5"
    )


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _seed(text: str) -> int:
    return 0 if text == "0" else _count(text)


def _folder(text: str) -> Path:
    if Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is a file, not a folder")
    return Path(text)


def _size(text: str) -> int | str:
    return text if text == "auto" else _count(text)


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name.replace("-", "_"), value


def _spacing(text: str) -> tuple[float, float]:
    if "," in text and "." not in text:
        raise argparse.ArgumentTypeError(
            f"{text!r} may be one size or two; write a decimal point, as in 1.5 or 1.0,5.0"
        )
    try:
        sizes = [float(part) for part in text.split(",")]
    except ValueError:
        sizes = []
    if len(sizes) not in (1, 2) or not all(0 < size < float("inf") for size in sizes):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size in mm, such as 0.35 or 0.35,0.5")
    return sizes[0], sizes[-1]


if __name__ == "__main__":
    sys.exit(main())
