import threading

from qdmr_jax.batching.pool import DevicePool


def test_a_device_works_on_several_batches_at_once_and_results_keep_their_places():
    pool = DevicePool(lambda device: device, at_once=2)
    together = threading.Barrier(pool.workers, timeout=30)

    def work(device, rows):
        together.wait()
        return [request.upper() for row in rows for request in row]

    requests = [f"q{at}" for at in range(pool.workers)]
    groups = [[[at]] for at in reversed(range(pool.workers))]
    assert dict(pool.map(work, requests, groups)) == dict(enumerate(map(str.upper, requests)))
