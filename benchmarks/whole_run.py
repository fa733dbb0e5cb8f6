"""A whole run from an empty cache, imports included, against `plain_script.py`, on a few Stanford-40 persons."""

from common import arguments, empty_cache, in_new_process, peak_gb, report
from replicate.datasets import read_dataset
from replicate.evaluation.metrics import per_class

CLASSES = 4


def ours(data: str | None, subset: tuple[int, int]) -> dict[str, object]:
    """With the default settings of the cpu profile."""
    from replicate.experiments.runner import run
    from replicate.experiments.settings import make_experiment

    dataset = read_dataset("stanford40", data)
    experiment = make_experiment(dataset, "cpu", ["fv", "absolute", "relative"], subset=subset)
    record = run(experiment, dataset, device="cpu").run
    return {"map": record.metrics["absolute"].map, "peak": peak_gb(), "stages": record.seconds}


def plain(data: str | None, subset: tuple[int, int]) -> dict[str, object]:
    """The same three methods."""
    import plain_script

    dataset = read_dataset("stanford40", data).subset(*subset)
    precisions = per_class("map", dataset.labels[dataset.splits[0].test], plain_script.scores(dataset)["absolute"])
    return {"map": float(precisions.mean()), "peak": peak_gb()}


def main() -> None:
    """Each has a process of its own."""
    options = arguments(__doc__, samples=32)
    subset, runs = (CLASSES, options.samples // (2 * CLASSES)), {}
    for name, function in {"ours": ours, "plain script": plain}.items():
        with empty_cache():
            figures, seconds = in_new_process(function, options.data, subset)
        runs[name] = {"seconds": seconds} | figures
    report(options, {"samples": 2 * subset[0] * subset[1], "runs": runs})


if __name__ == "__main__":
    main()
