"""A sample of genes that depends on their names and a seed, and not on their order."""

from hashlib import blake2b

import numpy as np
import pandas as pd

from .._genome.windows import Windows


def sample_genes(windows: Windows, names: pd.Index, n_pairs: int, seed: int) -> Windows:
    """The windows of randomly ordered genes, until they hold ``n_pairs``."""
    draws = [blake2b(f"{seed} {name}".encode(), digest_size=8).digest() for name in names[windows.genes]]
    order = np.argsort(np.frombuffer(b"".join(draws), "<u8"))
    sizes = windows.sizes[order]
    return windows.of_genes(order[np.cumsum(sizes) - sizes < n_pairs])
