"""The last step of training a call model: its ONNX graphs, and their validation scores."""

import random
from collections.abc import Sequence
from dataclasses import replace

import safetensors.numpy

from utterly.batch.chunks import results_of
from utterly.loading import load
from utterly.monitoring.profiling import profile_of
from utterly.training.card import Trained, markdown_table
from utterly_export.calls.graph import call_graph
from utterly_export.calls.int8 import int8_call_graph
from utterly_models.calls.evaluation import LevelScore, evaluate
from utterly_models.calls.labels import Level
from utterly_models.calls.training import TrainedCallModel
from utterly_models.training.validation import Splits
from utterly_runtime.bundle import (
    BAG_OF_WORDS,
    ONNX_FP32,
    ONNX_INT8,
    PROBE,
    PROTOTYPES,
    WEIGHTS,
    write_bundle,
)
from utterly_runtime.calls.records import Call
from utterly_runtime.calls.tokenizer import TOKENIZER
from utterly_runtime.probe import make_probe
from utterly_runtime.profile import PROFILE
from utterly_runtime.stopping import nothing_to_unwind, scratch_folder

_CALIBRATION_CALLS = 128

Scores = dict[Level, LevelScore]


def export_call_model(
    model: TrainedCallModel, splits: Splits[Call], summary: str, worth: str
) -> tuple[Trained, Scores]:
    """What to write, and the fp32 graph's scores. `worth` introduces them on the card."""
    with nothing_to_unwind():
        files = _files(model, splits.train)
    # Scored as a bundle, so that the figures are those that `utterly eval` gives.
    with scratch_folder() as scratch:
        bundle = write_bundle(scratch / "bundle", "calls", model.settings, files)
        valid, loaded = splits.valid, [load(bundle.path, name) for name in ("onnx", "onnx-int8")]
        fp32, int8 = (evaluate(valid, results_of(own.analyze, valid)) for own in loaded)
        files[PROFILE] = profile_of(loaded[0], valid, held_out=splits.is_held_out).to_bytes()
        files[PROBE] = make_probe(bundle)
    loss = max((fp32[level].macro_f1 - int8[level].macro_f1 for level in fp32), default=0)
    settings = replace(model.settings, int8_f1_loss=round(loss, 3))
    return Trained(settings, files, summary, f"{worth}\n\n{_scores_table(fp32, int8)}"), fp32


def _files(model: TrainedCallModel, train: Sequence[Call]) -> dict[str, bytes]:
    architecture = model.settings.architecture
    sample = random.Random(0).sample(train, min(len(train), _CALIBRATION_CALLS))
    calibration = list(model.vocabulary.tokenizer().encode(call.utterances for call in sample))
    return {
        WEIGHTS: safetensors.numpy.save(model.weights),
        TOKENIZER: model.vocabulary.tokenizer_json.encode(),
        PROTOTYPES: model.prototypes.to_bytes(),
        ONNX_FP32: call_graph(architecture, model.weights, "fp32"),
        ONNX_INT8: int8_call_graph(architecture, model.weights, calibration),
        **({BAG_OF_WORDS: model.bag_of_words.to_bytes()} if model.bag_of_words else {}),
    }


def _scores_table(fp32: Scores, int8: Scores) -> str:
    header = ("Level", "Labelled", "Macro-F1", "Micro-F1", "Macro-F1 in int8")
    rows = [
        (
            level,
            f"{s.count:,}",
            *(f"{f1:.1f}" for f1 in (s.macro_f1, s.micro_f1, int8[level].macro_f1)),
        )
        for level, s in fp32.items()
    ]
    return markdown_table(header, rows)
