"""The fastest plain NumPy whole-trial bootstrap that we found, as a baseline.

Reads the trials as a line of JSON. For each further line it does 10,000 resamples
and prints the seconds that took, then the bounds of the median, mean and p95.
"""
import json
import sys
import time

import numpy as np

RESAMPLES = 10_000
BATCH = 10  # Small enough to stay in the cache.


def bootstrap(trials):
    n = trials.size
    trials = np.sort(trials, axis=1)  # This makes partition more than twice as fast.
    median, p95 = (n * 50 + 99) // 100 - 1, (n * 95 + 99) // 100 - 1
    draws = np.random.default_rng(0).integers(len(trials), size=(RESAMPLES, len(trials)))
    figures = np.empty((3, RESAMPLES))
    figures[1] = trials.mean(axis=1)[draws].mean(axis=1)
    for at in range(0, RESAMPLES, BATCH):
        pooled = trials[draws[at:at + BATCH]].reshape(BATCH, n)
        pooled.partition((median, p95), axis=1)
        figures[0, at:at + BATCH] = pooled[:, median]
        figures[2, at:at + BATCH] = pooled[:, p95]
    return np.partition(figures, (249, 9749), axis=1)[:, (249, 9749)]


data = np.array(json.loads(sys.stdin.readline()))
for _ in sys.stdin:
    start = time.perf_counter()
    bounds = bootstrap(data)
    print(time.perf_counter() - start, *bounds.ravel(), flush=True)
