"""What an evaluation reads and writes, checked before any of it is done."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from utterly.evaluation.baseline import BaselineData
from utterly.loading import AnyPath
from utterly.output import bundle_files, check_output, is_a_report
from utterly.reading import Data, ReadOptions, Split, checked
from utterly_runtime.bundle import Bundle, Kind
from utterly_runtime.errors import InputError


@dataclass(frozen=True)
class Inputs:
    data: Split
    baseline: BaselineData
    reading: ReadOptions
    report: Path | None

    @classmethod
    def of(
        cls,
        kind: Kind,
        bundles: Iterable[Bundle],
        data: Data,
        baseline: Data | None,
        valid: Data | None,
        reading: ReadOptions | None,
        report: AnyPath | None,
    ) -> Self:
        splits = Split.of(data), Split.if_given(baseline), Split.if_given(valid)
        reading = checked(reading, kind, *splits)
        inputs = cls(
            splits[0], BaselineData(*splits[1:]), reading, Path(report) if report else None
        )
        if inputs.report:
            if not is_a_report(inputs.report):
                raise InputError("the report is a web page: end its name in .html, or use --json")
            bundled = (file for bundle in bundles for file in bundle_files(bundle))
            check_output(inputs.report, [*inputs.paths, *reading.tables, *bundled])
        return inputs

    @property
    def paths(self) -> list[Path]:
        return [*self.data.paths, *self.baseline.train.paths, *self.baseline.valid.paths]
