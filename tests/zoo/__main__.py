"""Check the zoo: all of it, or the models that match globs such as `timm:*vit*`."""

import fnmatch
import multiprocessing
import os
import sys
import textwrap
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from zoo import catalogue
from zoo.checks import timed_problems_of

# Two workers on the largest models take about 20 GiB.
MAX_DEFAULT_JOBS = 2


@click.command(help=__doc__)
@click.argument("globs", nargs=-1)
@click.option("--jobs", "-j", default=min(os.cpu_count() or 1, MAX_DEFAULT_JOBS))
def main(globs, jobs):
    os.environ["HF_HUB_OFFLINE"] = "1"
    globs = globs or ["*:*"]
    families = [f for f in catalogue.FAMILIES if any(matches(f, g.split(":")[0]) for g in globs)]
    names = [name for name in catalogue.names(families) if any(matches(name, g) for g in globs)]
    if not names:
        raise click.UsageError(
            f"No model matches. Names start with one of {[*catalogue.FAMILIES]}."
        )
    console = Console(markup=False, highlight=False, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    checked, passed = Counter(), Counter()
    with (
        ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool,
        Progress(*columns, console=console) as progress,
    ):
        results = zip(names, pool.map(timed_problems_of, names), strict=True)
        for name, (problems, seconds) in progress.track(results, len(names), description="Zoo"):
            checked[name.partition(":")[0]] += 1
            passed[name.partition(":")[0]] += not problems
            console.print(f"{'FAIL' if problems else 'ok':<5}{name} ({seconds:.0f} s)")
            for problem in problems:
                console.print(textwrap.indent(problem.rstrip(), " " * 7))
    for family, count in checked.items():
        console.print(f"{family}: {passed[family]} of {count} pass")
    sys.exit(passed != checked)


def matches(name, glob):
    return fnmatch.fnmatchcase(name, glob)


if __name__ == "__main__":
    main()
