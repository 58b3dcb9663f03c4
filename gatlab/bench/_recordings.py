"""The reports that ship with gatlab."""

from importlib import resources

from gatlab.bench._report import Report


def recording(name: str) -> Report:
    """Returns a report that ``gatlab bench --json`` wrote on another machine.

    Its ``command`` records it again, and its ``machine`` says where it ran.

    Args:
        name: One of those on the performance page.

    Example:
        >>> from gatlab import bench
        >>> bench.recording("cpu").recorded
        True
    """
    files = resources.files("gatlab.bench").joinpath("recordings").iterdir()
    found = {file.name.removesuffix(".json"): file for file in files if file.name.endswith(".json")}
    if name not in found:
        raise ValueError(
            f"recording: there is no {name!r}. Choose from {', '.join(sorted(found))}."
        )
    return Report.from_json(found[name].read_text("utf-8"))
