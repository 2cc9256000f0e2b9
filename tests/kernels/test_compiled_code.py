"""What the compiler makes of the kernels for three chips. UTTERLY_COMPILE_ALL=1 tries all."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import pytest
import torch

from tests.kernels.compiling import Job, compile_job
from utterly_kernels.conv.tiles import conv_tiles, stream_tiles
from utterly_runtime.calls.architecture import PRESETS

SHARED_LIMITS = {80: 163 * 1024, 89: 99 * 1024, 90: 227 * 1024}
PRODUCTS = ("conv_kernel", "stream_kernel", "_weight_kernel")
LOADS_AHEAD = {"ttg.async_copy_global_to_local", "ttng.async_tma_copy_global_to_local"}
LOADS_THAT_WAIT = {"tt.load", "ttg.local_alloc"}
CANDIDATES = {"conv": conv_tiles, "stream": stream_tiles}
TOKENS = (340, 2048, 8900, 32768)
WIDTHS = sorted({width for preset in PRESETS.values() for width in preset.filters})

COVERING = [
    Job(90, "conv", "float16", 32768, 1024),
    Job(90, "conv_training", "bfloat16", 8900, 384),
    Job(90, "conv", "float16", 32768, 96),
    Job(90, "conv", "float16", 340, 192),
    Job(90, "conv", "float16", 340, 384, fused="pool+skip"),
    Job(90, "stream", "float16", 32768, 384),
    Job(90, "stream", "float16", 32768, 384, fused="pool"),
    Job(90, "stream", "bfloat16", 32768, 96),
    Job(90, "stream", "float16", 340, 48, fused="skip"),
    Job(89, "conv", "float16", 8900, 384, fused="pool"),
    Job(90, "span_pool", "float16", 8900, 768),
    Job(89, "conv_training", "float16", 8900, 192),
    Job(89, "conv", "float32", 8900, 48),
    Job(89, "attention", "float32", 8900, 256),
    Job(80, "conv", "bfloat16", 32768, 384),
    Job(80, "lookup", "float16", 8900, 48),
    Job(80, "weight_norm", "bfloat16", 0, 384),
]


def every_job():
    for capability, dtype in product(SHARED_LIMITS, ("float16", "bfloat16", "float32")):
        for tokens, width in product(TOKENS, WIDTHS):
            yield Job(capability, "conv", dtype, tokens, width)
            yield Job(capability, "conv_training", dtype, tokens, width)
        for preset in PRESETS.values():
            first = Job(capability, "lookup", dtype, 8900, preset.filters[0], preset.embedding)
            yield from (first, replace(first, op="conv_training"))
            yield Job(capability, "span_pool", dtype, 8900, preset.features)
            yield Job(capability, "weight_norm", dtype, 0, preset.filters[-1])
        yield from (Job(capability, "attention", dtype, 8900, w) for w in (64, 256, 1024, 8192))
    for capability, op in ((90, "stream"), *product(SHARED_LIMITS, ["conv"])):
        yield from every_candidate(Job(capability, op, "float16", 0, 0))


def every_candidate(kind):
    """Each tile once, at the widest layer that may get it."""
    jobs = (replace(kind, tokens=t, width=w) for w, t in product(WIDTHS, TOKENS))
    by_tile = {tile: job for job in jobs for tile in candidates(job)}
    for (tile, job), fused in product(by_tile.items(), ("", "pool", "skip", "pool+skip")):
        yield replace(job, fused=fused, tile=tile)


def candidates(job):
    return CANDIDATES[job.op](job.shape, job.tokens, getattr(torch, job.dtype), job.chip)


@pytest.fixture(scope="module")
def compiled():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as compiler:
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("TRITON_INTERPRET", raising=False)
            compiler.submit(int).result()  # starts the process
        yield lambda job: compiler.submit(compile_job, job).result()


@pytest.mark.parametrize(
    "job", list(every_job()) if os.environ.get("UTTERLY_COMPILE_ALL") else COVERING, ids=str
)
def test_kernels_fit_the_chip_and_use_it(compiled, job):
    reports = compiled(job)
    assert reports
    for report in reports:
        assert report.spilled_bytes == 0, report.name
        assert report.shared_bytes <= SHARED_LIMITS[job.capability], report.name
        if report.name in PRODUCTS:
            tensor_cores = has(report, "wgmma.mma_async" if job.capability == 90 else "mma.sync")
            assert tensor_cores == (job.dtype != "float32"), report.name
            assert not report.serialised, report.name
            assert report.product_loops, report.name
            for operations in report.product_loops:
                assert operations & LOADS_AHEAD, report.name
            if report.name == "stream_kernel":
                assert_streams(report, job)
            else:
                assert has(report, "cp.async.cg"), report.name
                assert not LOADS_THAT_WAIT & set().union(*report.product_loops), report.name
    if job.op in CANDIDATES:
        tile, dtype = job.tile or candidates(job)[0], getattr(torch, job.dtype)
        assert reports[-1].shared_bytes <= tile.shared_bytes(dtype, persistent=job.op == "stream")
        assert has(reports[-1], ("atom.global", "red.global")) == ("pool" in job.fused)


def assert_streams(report, job):
    """TMA brings every operand of a product, and takes every row away unless it is pooled."""
    for operations in report.product_loops:
        assert operations & LOADS_AHEAD == {"ttng.async_tma_copy_global_to_local"}
    assert ("cp.async.bulk.commit_group" in report.ptx) == ("pool" not in job.fused)


def has(report, prefix):
    return any(instruction.startswith(prefix) for instruction in report.instructions)


@pytest.mark.parametrize("job", [COVERING[1], COVERING[6]], ids=str)
def test_a_new_token_count_needs_no_new_binary(compiled, job):
    usual, odd = compiled(job), compiled(replace(job, tokens=job.tokens + 12))
    assert [report.ptx for report in usual] == [report.ptx for report in odd]
