"""The JSON that any version of the original tool wrote, checked."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, WrapValidator

from botwell.datasets.text import MEGABYTE, parse_json, read_text
from botwell.errors import InputError
from botwell.grading import letters

MAX_BYTES = 100 * MEGABYTE


def _or_none(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValidationError:
        return None


# What we work out again from the grades is only a hint at the scale, and forks write it in their own ways.
_DERIVED = WrapValidator(_or_none)
_Amount = Annotated[float, Field(ge=0)]
_Count = Annotated[int, Field(ge=0)]


class _Part(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())


class Usage(_Part):
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    total_cost: _Amount | None = None
    duration: _Amount | None = None


class _Cell(_Part):
    grade: str | None
    numeric_grade: Annotated[float, Field(ge=0, le=letters.TOP)] | None = None
    feedback: str | None = None
    cost_info: Usage | None = None


class _Costs(_Part):
    essay_costs: dict[str, Usage] = {}
    grading_costs: dict[str, dict[str, Usage]] = {}


class _ModelTiming(_Part):
    essay: dict[str, _Amount] = {}
    grading: dict[str, dict[str, _Amount]] = {}


class _Timing(_Part):
    step_durations: dict[str, float] = {}
    model_timing: _ModelTiming = _ModelTiming()


class _Score(_Part):
    components: dict[str, Annotated[float | None, _DERIVED]] = {}


class _Quotient(_Part):
    component_weights: dict[str, _Amount] = {}
    model_scores: Annotated[dict[str, _Score] | None, _DERIVED] = None


class _Summary(_Part):
    median_numeric: float | None = None


class _Empathy(_Part):
    scores: dict[str, float] = {}


class _About(_Part):
    name: str = ""
    description: str = ""


class OriginalResults(_Part):
    domain: _About = _About()
    run_timestamp: datetime | None = None
    essays: dict[str, str | None] = {}
    essay_files: dict[str, str] = {}
    results_dir: str | None = None
    selected_models: list[str] = []
    grades: dict[str, dict[str, _Cell]] = {}  # grader, then author
    summary: Annotated[dict[str, Annotated[_Summary | None, _DERIVED]] | None, _DERIVED] = None
    cost: _Costs = _Costs()
    timing: _Timing = _Timing()
    boswell_quotient: _Quotient = _Quotient()
    empathy: _Empathy = _Empathy()


def load_results(path: Path) -> OriginalResults:
    data = parse_json(read_text(path, MAX_BYTES), path)
    if not isinstance(data, dict):
        raise InputError(f"{path} is not the results of a run. Name a run's full_results.json.")
    if "aggregated_data" in data:
        raise InputError(f"{path} is an aggregate, which holds no grades. Import the runs that it sums up.")
    try:
        return OriginalResults.model_validate(
            {key: value for key, value in data.items() if value is not None}
        )
    except ValidationError as error:
        first = error.errors()[0]
        place = " > ".join(map(str, first["loc"]))
        problem = "Input should be an object" if first["type"] == "model_type" else first["msg"]
        raise InputError(f"{path}, at {place}: {problem}. Correct it there.") from None
