"""The compiled module, with advice when it is missing."""

from pathlib import Path

try:
    import gatlab._C as _C
except ModuleNotFoundError as error:
    raise ImportError(
        f"gatlab was imported from {Path(__file__).parent}, which has no compiled module. This "
        "happens in a source checkout after a plain `pip install .`, because the checkout hides "
        "the installed package. Run `pip install -e .` there, or start Python in another folder."
    ) from error

__all__ = ["_C"]
