"""How much each peak helps XGBoost to predict one gene."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._checks import import_extra
from .loci import FeatureMatrix

DEFAULTS = {"objective": "reg:squarederror", "eta": 0.3, "max_depth": 6}


def boosting_gain(
    accessibility: FeatureMatrix,
    expression: np.ndarray,
    *,
    n_rounds: int = 100,
    per_split: bool = False,
    params: Mapping[str, Any] | None = None,
) -> np.ndarray:
    """Each peak's share of the total gain, which R's ``xgb.importance`` calls Gain; zeros if no tree splits.

    ``per_split`` takes the mean gain of a peak's splits instead, which XGBoost's Python package calls gain.
    ``accessibility`` is peaks by cells or metacells, and ``params`` are XGBoost's own. One thread is used.
    """
    xgboost = import_extra("xgboost", "xgboost")
    # XGBoost takes what a sparse matrix leaves out as missing, which a split may send either way.
    peaks = accessibility.toarray() if isinstance(accessibility, sparse.csr_array) else accessibility
    settings = {
        **DEFAULTS,
        "tree_method": "hist",
        "base_score": float(np.mean(expression)),
        "nthread": 1,
        **(params or {}),
    }
    cells = xgboost.DMatrix(np.ascontiguousarray(peaks.T, np.float32), label=expression, nthread=1)
    booster = xgboost.Booster(settings, [cells])
    for round_number in range(n_rounds):
        booster.update(cells, round_number)
    by_name = booster.get_score(importance_type="gain" if per_split else "total_gain")
    gain = np.array([by_name.get(f"f{peak}", 0.0) for peak in range(len(peaks))])
    return gain / (gain.sum() or 1)
