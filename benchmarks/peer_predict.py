"""Times one library's `predict` on a saved case. It runs in that library's own environment."""

import sys
import time

import numpy as np

if __name__ == "__main__":
    library, case = sys.argv[1], np.load(sys.argv[2])
    if library == "intelex":
        from sklearnex.svm import SVC, SVR
    else:
        from sklearn.svm import SVC, SVR
    options = {"C": float(case["c"]), "gamma": float(case["gamma"])}
    regression = case["target"].dtype.kind == "f"
    svm = SVR(epsilon=float(case["epsilon"]), **options) if regression else SVC(**options)
    svm.fit(case["points"], case["target"])
    pixels = case["pixels"][: 100_000 if library == "intelex" else 10_000]
    times = []
    for _ in range(3):
        start = time.perf_counter()
        svm.predict(pixels)
        times.append(time.perf_counter() - start)
    print(sorted(times)[1] / len(pixels))
