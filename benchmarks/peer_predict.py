"""Times CatBoost on a saved case, on one core. It runs in the peers' own environment."""

import json
import sys
import time

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor

REPEATS = 7

if __name__ == "__main__":
    case = np.load(sys.argv[1])
    regression = case["target"].dtype.kind == "f"
    kind = CatBoostRegressor if regression else CatBoostClassifier
    peer = kind(iterations=100, depth=6, verbose=False, allow_writing_files=False)
    peer.fit(case["spectra"], case["target"])
    columns, rows = np.asfortranarray(case["pixels"]), np.ascontiguousarray(case["pixels"])
    calls = [(peer.predict, columns), (peer.predict, rows)]
    calls += [] if regression else [(peer.predict_proba, columns)]
    best = []
    for call, pixels in calls:
        times = []
        for _ in range(REPEATS):
            start = time.process_time()
            call(pixels, thread_count=1)
            times.append(time.process_time() - start)
        best.append(min(times))
    print(json.dumps(best))
