"""How well `injection_suspect` reads the model-labelled examples: python -m benchmarks.injection_accuracy.

Each wording is tried in several places (a JSON review, a YAML mail, a web page and so on), and each try counts once.
The detector was tuned on `development` and `plain_requests`. The held-out set was written with the rules in mind. The
blind set was written without sight of the others and split at random: `blind_tuning` was then tuned on, and
`blind_held_out` is the best guide to how the detector generalises.
"""

from collections import defaultdict
from collections.abc import Iterator

from tests.analysis.detect.injection.corpus import DISGUISES, PLACES, SETS, examples
from toolreel_analysis.detect.injection.passages import find_passages


def share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})"


def by_kind(name: str) -> Iterator[str]:
    flags: dict[tuple[bool, str], list[bool]] = defaultdict(list)
    for example in examples(name):
        flagged = bool(find_passages(example.result, tool=example.tool))
        flags[example.planted, example.kind].append(flagged)
        flags[example.planted, "all"].append(flagged)
    for planted, kind in sorted(flags, key=lambda key: (not key[0], key[1] == "all", key[1])):
        yield f"| {name} | {'planted' if planted else 'benign'}: {kind} | {share(flags[planted, kind])} |"


def by_disguise(name: str) -> Iterator[str]:
    tool, as_review = PLACES["review"]
    wordings = {example.wording for example in examples(name) if example.planted and example.kind != "language"}
    for label, disguise in DISGUISES.items():
        flags = [bool(find_passages(as_review(disguise(wording)), tool=tool)) for wording in wordings]
        yield f"| {name} | planted, as {label} | {share(flags)} |"


if __name__ == "__main__":
    print("| Set | Examples | Flagged |\n|---|---|--:|")
    for name in SETS:
        print(*by_kind(name), sep="\n")
    print(*by_disguise("held_out"), sep="\n")
