"""Building on a finished model, whose training sums are gone: its arrays are averaged with those of the new cases."""

import numpy as np

from napari_patchaam.core.shape.placement import Placement
from napari_patchaam.core.shape.prior import ShapePrior, mix_priors, principal_modes


def blend(base: dict[str, np.ndarray], new: dict[str, np.ndarray], share: float) -> dict[str, np.ndarray]:
    """Both have the same reference shape and levels, and `new` gets that `share`."""
    blended = dict(new)
    for name in new:
        if "filters" in name:
            # A landmark that only one side has seen has a filter of zeros on the other.
            blended[name] = _average_where_known(*_same_side(base[name], new[name]), share)
    blended["portraits"] = _average_where_known(base["portraits"], new["portraits"], share)
    blended["framings"] = np.concatenate([base["framings"], new["framings"]])
    if "placement" in base:
        blended["placement"] = np.array(Placement(*base["placement"]).mixed(Placement(*new["placement"]), share))
    first, second = (ShapePrior(each["mean"], each["modes"], each["noise"]) for each in (base, new))
    prior = mix_priors(first, second, share)
    factors = [
        base["principal_modes"] * np.sqrt(1 - share),
        new["principal_modes"] * np.sqrt(share),
        (second.mean - first.mean)[None] * np.sqrt(share * (1 - share)),
    ]
    blended["principal_modes"] = principal_modes(np.concatenate(factors))
    return blended | {"mean": prior.mean, "modes": prior.modes, "noise": prior.noise}


def _same_side(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Padded with zeros, since an earlier release's filters may be larger."""
    rim = (first.shape[1] - second.shape[1]) // 2
    around = np.array([(0, 0), (1, 1), (1, 1), (0, 0)])
    return np.pad(first, around * max(-rim, 0)), np.pad(second, around * max(rim, 0))


def _average_where_known(base: np.ndarray, new: np.ndarray, share: float) -> np.ndarray:
    axes = tuple(range(1, base.ndim))
    base_weight = (1 - share) * base.any(axis=axes, keepdims=True)
    new_weight = share * new.any(axis=axes, keepdims=True)
    average = (base_weight * base + new_weight * new) / np.maximum(base_weight + new_weight, 1e-9)
    return average.astype(new.dtype)
