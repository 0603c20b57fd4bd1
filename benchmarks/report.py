"""The time and memory that `report` takes on a large event.

python benchmarks/report.py [POSTS]   (the event of export.py, in which every story is a plea)
"""

import typer
from export import fill, measure
from rig import EVENT, Rig, kafka


def main(posts: int = typer.Argument(100_000)) -> None:
    with kafka() as folder, Rig() as rig:
        fill(rig.settings, posts, "SearchAndRescue")
        for out in (folder / "report.html", folder / "report.txt"):
            measure(["report", EVENT, "--since", "6h"], out)


if __name__ == "__main__":
    typer.run(main)
