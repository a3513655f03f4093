"""A/B tests for video models on ComfyUI. The names in `__all__` are public, and no module is."""

__version__ = "0.1.0"
__all__ = [
    "BadInput",
    "ClipComparison",
    "ClipMeasurement",
    "Results",
    "ScreentestError",
    "ServiceFailed",
    "analyze",
    "compare",
    "compare_folders",
    "load",
    "run",
]

TYPE_CHECKING = False  # importing it from typing would take longer than all the rest
if TYPE_CHECKING:
    from screentest.api import analyze, compare, compare_folders, load, run
    from screentest.errors import BadInput, ScreentestError, ServiceFailed
    from screentest.measure.measurement import ClipMeasurement
    from screentest.report.documents import ClipComparison, Results
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from screentest import api, errors

        return getattr(errors, name, None) or getattr(api, name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
