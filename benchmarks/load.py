"""Many visitors at once on a public server on loopback: ``python -m benchmarks.load``."""

import io
import json
import random
import re
import statistics
import tempfile
import time
import zipfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import click

from benchmarks.client import Visitor
from benchmarks.serving import PUBLIC, serving
from fscil_demo.paths import EXAMPLES

_ACTIONS = {"predict": 6, "enroll": 2, "map": 3, "export": 1}
_CLASSES, _THINKING_SECONDS = 4, 2.0
_ANYONE_S = re.compile(r"visitor \d+ class \d+")


class Actor:
    """A visitor whose classes carry its number, so that anyone else's in a reply stand out."""

    def __init__(self, visitor: Visitor, number: int) -> None:
        self._visitor, self._number, self.random = visitor, number, random.Random(number)
        self._photos, self._taught, self._made = sorted(EXAMPLES.glob("*/*.jpg")), list[str](), 0

    def act(self, action: str) -> None:
        """Do one thing, and check that the reply has just this visitor's classes."""
        visitor = self._visitor
        if action == "enroll":
            if len(self._taught) == _CLASSES:
                visitor.api("remove", self._taught.pop(0))
            self._made += 1
            self._taught.append(f"visitor {self._number} class {self._made}")
            visitor.api("enroll", self._taught[-1], visitor.upload(*self.random.sample(self._photos, 3)), "")
            reply = json.dumps(visitor.api("classes"))
        elif action == "predict":
            reply = json.dumps(visitor.api("predict", visitor.upload(self.random.choice(self._photos))))
        elif action == "map":
            reply = visitor.page("home", "select", False)
        else:
            link = re.findall(r"download/\w+", visitor.page("export", "click"))[0]
            reply = zipfile.ZipFile(io.BytesIO(visitor.http.get(link).content)).read("workspace.json").decode()
        if {*_ANYONE_S.findall(reply)} != {*self._taught} or "problem" in reply:
            raise RuntimeError(f"Visitor {self._number} got a wrong reply to {action}: {reply[:300]}")


@click.command()
@click.option("--visitors", default=30, show_default=True)
@click.option("--minutes", default=10.0, show_default=True)
def main(visitors: int, minutes: float) -> None:
    """Mix enrolling, predicting, drawing the map and exporting. Any error or crossed answer fails the run."""
    waits, errors, memory = defaultdict(list), [], []
    with tempfile.TemporaryDirectory() as home, serving(environment=PUBLIC | {"FSCIL_HOME": home}) as server:
        config, end = Visitor(server.url).config, time.monotonic() + 60 * minutes

        def visit(number: int) -> None:
            actor = Actor(Visitor(server.url, config), number)
            while (start := time.monotonic()) < end:
                (action,) = actor.random.choices(list(_ACTIONS), list(_ACTIONS.values()))
                try:
                    actor.act(action)
                except Exception as error:
                    errors.append(f"{action}: {error!r}")
                waits[action].append(time.monotonic() - start)
                time.sleep(actor.random.uniform(0, 2 * _THINKING_SECONDS))

        with ThreadPoolExecutor(visitors) as pool:
            pool.map(visit, range(visitors))
            for _ in range(10):
                time.sleep(6 * minutes)
                memory.append(server.process.memory_info().rss / 1e9)
    for action, each in waits.items():
        median, slow = statistics.median(each), statistics.quantiles(each, n=20)[-1]
        print(f"{action:8}{len(each):6} times, median {median:.2f} s, 95% within {slow:.2f} s")
    print("Resident GB after each tenth:", *(f"{each:.2f}" for each in memory))
    print(f"{len(errors)} errors", *errors[:10], sep="\n")
    raise SystemExit(bool(errors))


if __name__ == "__main__":
    main()
