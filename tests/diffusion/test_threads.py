"""Threads, progress, interruption, forking and tight memory."""

import multiprocessing
import subprocess
import sys
import threading
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import heatwire as hw
from heatwire.synthetic import connectome
from ill_conditioned_graphs import make_log_uniform, make_lognormal


def test_thread_count_does_not_change_results():
    large = connectome(530, density=0.2)
    cohort = [connectome(50, seed=index) for index in range(40)]
    ill_conditioned = make_log_uniform(np.random.default_rng(2), 70)
    calls = [
        lambda threads: hw.edp(large, threads=threads),
        lambda threads: hw.edp(ill_conditioned, threads=threads),
        lambda threads: hw.gdd(*cohort[:2], threads=threads),
        lambda threads: hw.pairwise_gdd(cohort, threads=threads),
        lambda threads: hw.node_lesions(cohort[0], threads=threads),
    ]
    for call in calls:
        expected = call(1)
        actual = call(2)
        assert_array_equal([actual.distance, actual.time], [expected.distance, expected.time])


def make_repeated_cohort(graph_count, node_count):
    return [connectome(node_count, seed=seed).weights for seed in range(4)] * (graph_count // 4)


def make_random_cohort(graph_count, node_count):
    rng = np.random.default_rng(0)
    return [make_lognormal(rng, node_count) for _ in range(graph_count)]


# Each takes about 0.2 s at a size of 1. Progress is reported every 40 ms.
LONG_CALLS = {
    "edp": lambda size: partial(hw.edp, connectome(1000 * size)),
    "one eigensolve": lambda size: partial(hw.edp, connectome(1400 * size), edges=[(0, 1)]),
    "cohort_edp": lambda size: partial(hw.cohort_edp, make_repeated_cohort(20 * size, 300)),
    "pairwise_gdd": lambda size: partial(hw.pairwise_gdd, make_random_cohort(400 * size, 50)),
    "pairwise_edd": lambda size: partial(hw.pairwise_edd, make_random_cohort(3100 * size, 12)),
    "node_lesions": lambda size: partial(hw.node_lesions, connectome(180 * size)),
    "tract_lesions": lambda size: partial(
        hw.tract_lesions, connectome(150), {"": [(0, 1)]}, n_null=300 * size
    ),
}


def record_progress(call):
    fractions = []
    call(threads=1, progress=lambda done, total: fractions.append(done / total))
    return fractions


@pytest.mark.parametrize("make_call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_progress_increases_to_total(make_call):
    for size in (1, 2):  # the second is for a machine that is too fast for the first
        fractions = record_progress(make_call(size))
        if len(fractions) > 3:
            break
    assert fractions == sorted(fractions)
    assert any(0.2 < fraction < 0.95 for fraction in fractions)
    assert fractions[-1] == 1


def test_edp_releases_gil_and_propagates_callback_error():
    callback_started = threading.Event()
    thread_responded = threading.Event()

    def respond_to_callback():
        callback_started.wait()
        thread_responded.set()

    threading.Thread(target=respond_to_callback, daemon=True).start()

    def report_progress(done, total):
        callback_started.set()
        if thread_responded.is_set() and done < total:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        hw.edp(connectome(1500), threads=1, progress=report_progress)
    assert hw.edp(connectome(60)).edp.min() > 0


@pytest.mark.requires_posix("SIGINT from os.kill")
@pytest.mark.parametrize(
    ("function", "arguments"), [("edp", "graph"), ("node_lesions", "graph, {'': [0, 1]}")]
)
def test_sigint_interrupts_computation(function, arguments):
    """The callback is not Python code, which would itself notice the signal."""
    script = f"""
import os, signal, threading, time, heatwire
graph = heatwire.synthetic.connectome(2000)
reports = {{}}
def send_interrupt():
    while not reports:
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=send_interrupt, daemon=True).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    heatwire.{function}({arguments}, threads=1, progress=reports.__setitem__)
except KeyboardInterrupt:
    print(max(done / total for done, total in reports.items()))
"""
    assert float(subprocess.check_output([sys.executable, "-c", script], timeout=120)) < 0.9


@pytest.mark.requires_linux("a limit on the address space")
def test_pairwise_gdd_does_not_abort_under_address_space_limit():
    script = """
import os, resource, numpy, psutil, heatwire
graphs = heatwire.as_graphs(heatwire.synthetic.connectome(100, seed=seed) for seed in range(150))
call = heatwire.pairwise_gdd
for free_megabytes in range(30, 260, 20):
    if not os.fork():
        limit = psutil.Process().memory_info().vms + free_megabytes * 10**6
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        try:
            call(graphs)
        except heatwire.InputError:
            os._exit(3)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
    exit_codes = subprocess.check_output([sys.executable, "-c", script], timeout=120).split()
    assert set(exit_codes) == {b"0", b"3"}


def compute_edp():
    return hw.edp(connectome(220)).edp


@pytest.mark.requires_posix("fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_edp_runs_in_forked_child():
    expected = compute_edp()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(compute_edp).get(timeout=120), expected)
