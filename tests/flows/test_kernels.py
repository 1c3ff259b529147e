"""Kernels on a cluster's workers: several threads and processes, and an empty cache."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sharekit.ingest.capture.reader import open_capture
from sharekit.ingest.capture.tuples import read_tuples
from sharekit.ingest.traffic.simulate import simulate

NUMBER_IN_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
from sharekit.ingest.capture import compiled
from sharekit.ingest.flows.keys import Numbering

def number(modulus):
    keys = np.arange(1_000)[:, None] % modulus
    return bool((Numbering(1).number(keys) == keys[:, 0]).all())

with ThreadPoolExecutor(8) as threads:
    print(all(threads.map(number, range(1, 9))), compiled._load.cache_info().misses)
"""


def test_threads_and_processes_start_together_on_an_empty_cache(tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path), "HOME": str(tmp_path)}
    command = [sys.executable, "-c", NUMBER_IN_THREADS]
    pair = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    assert [process.communicate()[0].split() for process in pair] == [[b"True", b"1"]] * 2
    assert len(list(tmp_path.rglob("kernels/*"))) == 1


def test_threads_read_captures_as_one_thread_does(tmp_path):
    paths = [tmp_path / f"{seed}.pcap" for seed in range(4)]
    for seed, path in enumerate(paths):
        simulate(2_000, seed=seed).write(path)

    def read(path):
        with open_capture(path) as capture:
            return np.vstack([rows.copy() for rows in read_tuples(capture)])

    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(read, paths))
    for path, rows in zip(paths, together, strict=True):
        np.testing.assert_array_equal(rows, read(path))
