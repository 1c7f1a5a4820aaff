"""Where results are stored, and the rules for writing there."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, TypeAlias

import mudata
import numpy as np
import pandas as pd
from anndata import AnnData
from mudata import MuData

from .._checks import examples

Data: TypeAlias = MuData | AnnData

FORMAT_VERSION = 1

LINKS = "bayescnet"
METACELLS = "metacells"
METACELL_EMBEDDING = "X_metacells"
GENE_ANNOTATION = "gene_annotation"
PAIRING = "pairing"
QC = "qc"
GENE_NETWORK = "gene_network"
COACCESSIBILITY = "coaccessibility"
SCPOEM = "scpoem"
TF_GRN = "tf_grn"
TRUTH = "truth"

COUNTS_LAYER = "counts"
DEPTH = "total_counts"


def new_mudata(modalities: Mapping[str, AnnData], obs: pd.DataFrame) -> MuData:
    """A MuData with just this ``obs``, built alike by mudata 0.3 and 0.4."""
    override = mudata.settings.override if hasattr(mudata, "settings") else mudata.set_options
    with override(pull_on_update=False):
        combined = MuData(dict(modalities))
    combined.obs = obs.loc[combined.obs_names].copy()
    return combined


def make_writable(data: Data) -> None:
    """Detach a view from its parent. Call it after all checks, just before the first write."""
    if data.is_view:
        data._init_as_actual(data.copy())
    for modality in getattr(data, "mod", {}).values():
        make_writable(modality)


def require_free_key(data: Data, key: object, kind: str) -> None:
    """Check that ``uns[key]`` can be saved, and holds nothing but an earlier result of this kind."""
    if not isinstance(key, str) or not re.fullmatch(r"\w[\w .+-]*", key):
        raise ValueError(f"{key!r} cannot be saved as a key. Use letters, digits, spaces and any of `_.+-`.")
    if key in data.uns and not _is_record(data.uns[key], kind):
        raise ValueError(f"`uns[{key!r}]` already holds something else. Choose another key, or delete it.")


def write_record(data: Data, key: str, kind: str, params: Mapping[str, Any], **content: Any) -> None:
    """Store a result in ``uns[key]``, with its parameters in types that h5mu and zarr can hold."""
    make_writable(data)
    saved = {name: _saveable(value) for name, value in params.items() if value is not None}
    data.uns[key] = {"kind": kind, "format_version": FORMAT_VERSION, "params": saved, **content}


def read_record(data: Data, key: str, kind: str, made_by: str) -> Mapping[str, Any]:
    """The result in ``uns[key]``, or an error that names the call that makes it."""
    if not _is_record(data.uns.get(key), kind):
        others = record_keys(data, kind)
        hint = f", or choose one of the keys {examples(others)}" if others else ""
        whole = " If this is one modality of a MuData, pass the MuData." if isinstance(data, AnnData) else ""
        raise KeyError(f"There are no {kind} in `uns[{key!r}]`. Run `{made_by}` first{hint}.{whole}")
    record = data.uns[key]
    if record["format_version"] > FORMAT_VERSION:
        raise ValueError(f"`uns[{key!r}]` was saved by a newer version of bayescnet. Upgrade to read it.")
    return record


def record_keys(data: Data, kind: str) -> list[str]:
    return [key for key, value in data.uns.items() if _is_record(value, kind)]


def slugs(names: Iterable[str]) -> list[str]:
    """Distinct keys for users' names, which may hold ``/`` or differ only in case."""
    taken: dict[str, str] = {}
    for name in names:
        slug = base = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_") or "type"
        copies = 1
        while slug.lower() in taken:
            copies += 1
            slug = f"{base}_{copies}"
        taken[slug.lower()] = slug
    return list(taken.values())


def _is_record(value: object, kind: str) -> bool:
    return isinstance(value, Mapping) and value.get("kind") == kind


def _saveable(value: Any) -> Any:
    if isinstance(value, PathLike | np.random.Generator):
        return str(value)
    return list(value) if isinstance(value, tuple | set) else value
