"""An FMU for co-simulation, of FMI 2 or 3, through FMPy. Its time moves only when it is told to."""

import math
import tempfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import fmpy
import numpy as np
from fmpy import simulation

from wary.bridge.link import Simulation, describe
from wary.bridge.settings import Fields, Value
from wary.bridge.tags import NumberFormat, PlantError, Tag

Variable = Any  # FMPy has no types.

_FORMATS = {
    "Real": "float64",
    "Integer": "int32",
    "Boolean": "bool",
    **{name: name.lower() for name in ("Float32", "Float64")},
    **{f"{u}Int{bits}": f"{u.lower()}int{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)},
}
_DISCARD = 2  # fmi2Discard
_TERMINATED = 3  # fmi2Terminated


class FmuLink(Simulation[Variable]):
    SOURCE_KEYS = ("stop_seconds", "start_values")

    def __init__(self, source: Fields) -> None:
        super().__init__(source)
        address = source["address"]
        self._path = address.existing_path()
        try:
            self._model = model = fmpy.read_model_description(self._path, validate=False)
        except Exception as error:  # FMPy raises plain ones.
            raise address.error(f"is not an FMU: {describe(error)}") from None
        if model.coSimulation is None or model.fmiVersion[0] not in "23":
            raise address.error("must be exported for co-simulation, with FMI 2 or 3")
        self._variables = {variable.name: variable for variable in model.modelVariables}
        experiment = model.defaultExperiment
        self.start_time = float((experiment and experiment.startTime) or 0)
        self.stop_time = float((experiment and experiment.stopTime) or math.inf)
        if "stop_seconds" in source:
            self.stop_time = self.start_time + source["stop_seconds"].positive(1e15)
        given = source["start_values"].entries() if "start_values" in source else {}
        self._start_values = {name: self._start_value(name, given[name]) for name in given}
        self._folder = tempfile.TemporaryDirectory(prefix="wary-fmu-")
        self._instance: Any = None

    def start(self) -> None:
        """A simulation that has failed is not started again."""
        try:
            self._connect()
            self.down = None
        except Exception as error:
            self.down = PlantError(f"the FMU did not start: {describe(error)}")
        self._tried.set()

    def close(self) -> None:
        self._disconnect()

    def advance(self, now: float, seconds: float) -> bool:
        if self.down:
            raise self.down
        try:
            outcome = self._instance.doStep(now, seconds)
        except Exception as error:
            discarded = self._is_fmi2 and getattr(error, "status", None) == _DISCARD
            if discarded and self._instance.getBooleanStatus(_TERMINATED):
                return False
            raise self._lose(f"the FMU failed at {now:g} s: {describe(error)}") from None
        return self._is_fmi2 or not outcome[1]

    def number_format(self, tag: Tag[Variable]) -> NumberFormat:
        if tag.point.causality != "input" and tag.point.variability != "tunable":
            raise PlantError("cannot be written: it is neither an input nor a tunable parameter")
        return np.dtype(_FORMATS[tag.point.type])

    @property
    def _is_fmi2(self) -> bool:
        return bool(self._model.fmiVersion.startswith("2"))

    def _find(self, name: str, place: Value) -> Variable:
        if (variable := self._variables.get(name)) is None:
            ports = [n for n, v in self._variables.items() if v.causality in ("input", "output")]
            raise place.error(
                f"names {name!r}, which the FMU lacks; its inputs and outputs include "
                + ", ".join(ports[:20])
            )
        return variable

    def _start_value(self, name: str, value: Value) -> object:
        variable = self._find(name, value)
        if not simulation.settable_in_instantiated(variable):
            raise value.error("cannot be set before the FMU starts")
        if variable.type == "String":
            return value.text()
        if variable.type == "Boolean":
            return value.flag()
        is_real = variable.type in ("Real", "Float32", "Float64")
        return value.number() if is_real else value.whole(-(2**53), 2**53)

    def _locate(self, fields: Fields) -> tuple[Variable, Iterable[Hashable]]:
        variable = self._find(fields["address"].text(), fields["address"])
        if variable.type not in _FORMATS or variable.dimensions:
            raise fields["address"].error("must name a single number, not an array or text")
        return variable, [(variable.type, variable.valueReference)]

    def _connect(self) -> None:
        fmpy.extract(self._path, self._folder.name)
        self._instance = fmu = fmpy.instantiate_fmu(self._folder.name, self._model, "CoSimulation")
        simulation.apply_start_values(fmu, self._model, self._start_values)
        if self._is_fmi2:
            fmu.setupExperiment(startTime=self.start_time)
            fmu.enterInitializationMode()
        else:
            fmu.enterInitializationMode(startTime=self.start_time)
        fmu.exitInitializationMode()

    def _disconnect(self) -> None:
        if self._instance and not self.down:
            self._instance.terminate()
            self._instance.freeInstance()
        self._instance = None
        self.down = self.down or PlantError("the FMU has ended")
        self._folder.cleanup()

    def _call(self, verb: str, variable: Variable, *values: Any) -> Any:
        try:
            return getattr(self._instance, verb + variable.type)([variable.valueReference], *values)
        except Exception as error:
            raise self._lose(f"the FMU failed at {variable.name}: {describe(error)}") from None

    def _read(self, wanted: Sequence[Tag[Variable]]) -> Sequence[float | PlantError]:
        return [float(self._call("get", tag.point)[0]) for tag in wanted]

    def _write(
        self, raws: Mapping[Tag[Variable], float], expires: float
    ) -> dict[Tag[Variable], PlantError]:
        for tag, raw in raws.items():
            self._call("set", tag.point, [self.number_format(tag).type(raw).item()])
        return {}
