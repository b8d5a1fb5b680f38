"""Fit the fitter's calibrated constants again, and print each beside the value in use. Nothing is changed.

    python benchmarks/constants.py                        # everything
    python benchmarks/constants.py ellipses --sets spine ward

Models are built from a few training cases and fitted to other training cases, so no test list is read.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from accuracy import TRAINING
from papers import FAILURE, Data, chosen_parts, load, table
from scipy import optimize, special, stats

import napari_patchaam as pa
from napari_patchaam.core.compiled import one_blas_thread
from napari_patchaam.core.detection import finder
from napari_patchaam.core.model import doubt
from napari_patchaam.core.papers import fast_sic, unleashed
from napari_patchaam.core.shape.procrustes import radius

INSIDE = stats.chi2.ppf(0.95, 2)
"""The squared Mahalanobis distance of the 95% ellipse."""
RIDGE = 1e-3
"""Keeps the logistic regression finite where the two classes do not overlap."""
HEADER = ["Constant", "In use", "Fitted again"]


def held_out(args: argparse.Namespace, preset: str = "asm") -> Iterator[tuple[Data, pa.Model, list[str]]]:
    """Models of each set and size, each with training cases that it has not seen."""
    for data in map(load, args.sets):
        for size in args.sizes:
            for draw in range(args.draws):
                train, _ = data.source.split(size, draw)
                others = [case for case in data.source.train if case not in train]
                cases = np.random.default_rng(draw).permutation(others)[: args.limit]
                yield data, data.build(size, draw, {"preset": preset}), cases.tolist()


def relative_error(data: Data, points: np.ndarray, case: str) -> float:
    """In radii."""
    return data.source.error(points, data.points(case)) / radius(data.points(case))


def mahalanobis_sq(errors: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    return np.einsum("ni,nij,nj->n", errors, np.linalg.inv(covariances), errors)


def widening_for_coverage(distances_sq: np.ndarray, weights: np.ndarray) -> float:
    """The factor on the covariances with which their ellipses would hold 95% of the true points."""
    return np.quantile(distances_sq, 0.95, weights=weights, method="inverted_cdf") / INSIDE


def constant_rows(module: object, fitted: dict[str, float]) -> list[list[str]]:
    file = module.__name__.removeprefix("napari_patchaam.core.")
    return [[f"`{file}.{name}`", f"{getattr(module, name):g}", f"{value:.2f}"] for name, value in fitted.items()]


def chance(args: argparse.Namespace) -> None:
    """A logistic regression of right fits against fits to other anatomy. Chance is where the odds are even."""
    random, features, labels, margins = np.random.default_rng(0), [], [], []
    for data, model, cases in held_out(args):
        search = model._engine.finder
        others = [load(name) for name in TRAINING if load(name) is not data]
        for number, case in enumerate(cases):
            other = others[number % len(others)]
            for genuine, image in (True, data.image(case)), (False, other.image(random.choice(other.source.train))):
                best = search.find(image, {})[0].hypotheses[0]
                margin = search.margin_over_chance(best)
                if np.isinf(margin) or (genuine and relative_error(data, best.estimate.points, case) > FAILURE):
                    continue
                terms = [-1, np.log(best.visible_nodes), len(search.detector.framings) ** -0.5, best.detection_score]
                features.append([best.match, *terms])
                labels.append(genuine)
                margins.append(margin)
    features, labels = np.array(features), np.array(labels)

    def loss(weights: np.ndarray) -> float:
        return -special.log_expit(np.where(labels, 1, -1) * (features @ weights)).sum() + RIDGE * weights @ weights

    weights = optimize.minimize(loss, np.zeros(features.shape[1])).x
    names = ["CHANCE_BASE", "CHANCE_FEW_NODES", "CHANCE_FEW_CASES", "DETECTION_WEIGHT"]
    rows = constant_rows(finder, dict(zip(names, weights[1:] / weights[0], strict=True)))
    passed = np.array([margins, features @ weights]) >= 0
    rows.append([f"Below chance, of {labels.sum()} right fits", *(~passed[:, labels]).sum(axis=1)])
    rows.append([f"Above chance, of {(~labels).sum()} fits to other anatomy", *passed[:, ~labels].sum(axis=1)])
    table(HEADER, rows)


class Outcome(NamedTuple):
    """What `doubt.assess` sees of one fit that was found, and how wrong that fit is. Lengths are in radii."""

    model: int
    error: float
    point_errors: np.ndarray
    covariances: np.ndarray
    along: np.ndarray
    variances_across: np.ndarray
    fine_shortfall: np.ndarray
    shortfall: np.ndarray
    shape_distance_sq: float
    rival_spread: np.ndarray


def outcomes(args: argparse.Namespace) -> Iterator[Outcome]:
    for number, (data, model, cases) in enumerate(held_out(args)):
        engine = model._engine
        for case in cases:
            start, problem = engine.finder.find(data.image(case), {})
            if problem:
                continue
            *_, estimate = engine.fitter.steps(data.image(case), start, {})
            points, size = estimate.points, radius(estimate.points)
            covariances = estimate.covariances / size**2
            rivals, shares = doubt.rivals_and_shares(estimate)
            gaps = np.reshape([rival.points - points for rival in rivals], (-1, *points.shape)) / size
            yield Outcome(
                number,
                relative_error(data, points, case),
                (data.points(case) - points) / size,
                covariances,
                *doubt.split_along_contours(points, covariances, data.template.topology),
                *doubt.shortfalls(points, estimate.maps),
                estimate.mahalanobis_sq,
                np.einsum("r,rni,rnj->nij", shares, gaps, gaps),
            )


def ellipses(args: argparse.Namespace) -> None:
    """Maximum likelihood under Student's t, so that gross failures do not decide; then scaled to hold 95%."""
    fits = list(outcomes(args))
    errors = np.concatenate([fit.point_errors for fit in fits])
    plain = np.concatenate([fit.covariances for fit in fits])
    along = np.concatenate([fit.along for fit in fits])
    own = np.concatenate([fit.fine_shortfall for fit in fits])
    counts = np.array([len(fit.point_errors) for fit in fits])
    mean = np.repeat([fit.fine_shortfall.mean() for fit in fits], counts)
    strain = np.repeat([fit.shape_distance_sq + doubt.DOUBT_SHAPE_OFFSET for fit in fits], counts)
    rivals = np.concatenate([fit.rival_spread for fit in fits])
    weights = np.repeat(1 / counts, counts)  # Each image counts alike.

    def covariances(widening: float, sliding: float, by_own: float, by_mean: float) -> np.ndarray:
        logarithms = by_own * own + by_mean * mean + np.log(strain / doubt.TYPICAL_STRAIN)
        factors = widening * np.exp(np.minimum(logarithms, doubt.MOST_LOG_WIDENING))
        return (plain + sliding * along) * factors[:, None, None] + rivals

    def loss(parameters: np.ndarray) -> float:
        freedom, scatter = parameters[0], covariances(*parameters[1:])
        tails = (freedom + 2) * np.log1p(mahalanobis_sq(errors, scatter) / freedom)
        return np.average(np.linalg.slogdet(scatter)[1] + tails, weights=weights)

    bounds = [(1, 100), (0.01, 100), (0, 100), (-5, 5), (-5, 5)]
    fitted = optimize.minimize(loss, [4, 1, 1, 0, 0], bounds=bounds).x[1:]
    fitted[0] *= widening_for_coverage(mahalanobis_sq(errors, covariances(*fitted)), weights)
    names = ["WIDENING", "SLIDING", "WIDENING_OWN", "WIDENING_MEAN"]
    in_use = [getattr(doubt, name) for name in names]
    inside = [mahalanobis_sq(errors, covariances(*values)) <= INSIDE for values in (in_use, fitted)]
    coverages = [f"{share:.3f}" for share in np.average(inside, axis=1, weights=weights)]
    rows = constant_rows(doubt, dict(zip(names, fitted, strict=True)))
    table(HEADER, [*rows, [f"Coverage in {len(fits)} fits", *coverages]])


def ranking(args: argparse.Namespace) -> None:
    """Least squares of log doubt against log error. Doubts are compared within a model, so each has its own offset."""
    fits = list(outcomes(args))
    models, errors = np.array([fit.model for fit in fits]), np.array([fit.error for fit in fits])
    groups = [models == model for model in np.unique(models)]

    def doubts(by_shortfall: float, power: float) -> np.ndarray:
        spreads = [np.mean(np.sqrt(fit.variances_across) * np.exp(by_shortfall * fit.shortfall)) for fit in fits]
        return spreads * np.array([fit.shape_distance_sq + doubt.DOUBT_SHAPE_OFFSET for fit in fits]) ** power

    def residuals(parameters: np.ndarray) -> np.ndarray:
        ratios = np.log(errors / doubts(*parameters))
        return np.concatenate([ratios[group] - ratios[group].mean() for group in groups])

    def correlation(values: np.ndarray) -> str:
        within = [stats.spearmanr(values[group], errors[group])[0] for group in groups if group.sum() > 2]
        return f"{np.mean(within):.2f}"

    fitted = optimize.least_squares(residuals, [0, 0]).x
    names = ["DOUBT_SHORTFALL", "DOUBT_SHAPE_POWER"]
    correlations = [correlation(doubts(*values)) for values in ([getattr(doubt, name) for name in names], fitted)]
    rows = constant_rows(doubt, dict(zip(names, fitted, strict=True)))
    table(HEADER, [*rows, ["Mean rank correlation with error", *correlations]])


def papers(args: argparse.Namespace) -> None:
    """The scale of each paper's covariances with which 95% of the true points lie inside their ellipses."""
    rows = []
    for module, preset in (fast_sic, "aam"), (fast_sic, "paper-l-aam"), (unleashed, "paper-asm"):
        distances = []
        for data, model, cases in held_out(args, preset):
            for case in cases:
                if (fit := model.fit(data.image(case))).found:
                    distances.append(mahalanobis_sq(data.points(case) - fit.points, fit.covariances))
        counts = np.array([len(each) for each in distances])
        factor = widening_for_coverage(np.concatenate(distances), np.repeat(1 / counts, counts))
        [[name, *values]] = constant_rows(module, {"_COVARIANCE_SCALE": module._COVARIANCE_SCALE * factor})
        rows.append([f"{name}, with `{preset}`", *values])
    table(HEADER, rows)


PARTS = {"chance": chance, "ellipses": ellipses, "ranking": ranking, "papers": papers}


@one_blas_thread()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; default: all")
    parser.add_argument("--sets", nargs="+", default=list(TRAINING), help="data sets")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 3, 9], help="numbers of training cases")
    parser.add_argument("--draws", type=int, default=2, help="random training subsets of each size")
    parser.add_argument("--limit", type=int, default=12, help="held-out cases for each model")
    args = parser.parse_args()
    for name in chosen_parts(parser, args.parts, PARTS):
        PARTS[name](args)


if __name__ == "__main__":
    main()
