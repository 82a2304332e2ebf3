from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_info

from qsvm_qgis.core.threads import single_threaded_blas


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_the_last_job_lifts_the_limit_that_the_first_one_set():
    before, first, last = blas_threads(), single_threaded_blas(), single_threaded_blas()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        one.submit(first.__enter__).result()
        other.submit(last.__enter__).result()
        one.submit(first.__exit__, None, None, None).result()
        assert set(blas_threads()) == {1}
        other.submit(last.__exit__, None, None, None).result()
    assert blas_threads() == before
