"""The progress bar of long calls."""

from functools import partial

from tqdm import tqdm

# Quick calls show none, and a batch job's log gets one update a second.
progress_bar = partial(tqdm, delay=1, mininterval=1, leave=False)
