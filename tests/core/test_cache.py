import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from qsvm_qgis.core.cache import ArrayCache


def test_threads_that_ask_together_make_an_entry_once():
    cache, made, together = ArrayCache(1000), [], threading.Barrier(4)

    def make():
        made.append(np.sort(np.random.default_rng(0).random(200_000))[:10])
        return (made[-1],)

    def ask(_):
        together.wait()
        return cache.get("key", make)[0]

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(ask, range(4)))
    assert len(made) == 1 and all(answer is made[0] for answer in answers)


def test_a_failure_leaves_the_entry_to_be_made_again():
    cache = ArrayCache(1000)
    with pytest.raises(ZeroDivisionError):
        cache.get("key", lambda: (np.array(1 / 0),))
    assert cache.get("key", lambda: (np.ones(1),))[0] == 1
