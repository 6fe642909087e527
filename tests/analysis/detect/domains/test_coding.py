import pytest

from tests.analysis.detect.stories import did, failed, said, sh, speakers, user

FIX = user("Fix the failing test.")
TEST = "pytest -q"
RUNS = {
    "the same failure, in other times": ("runaway_loop", FIX, *[sh(TEST, f"1 failed in 0.5{n}s") for n in range(5)]),
    "a commit for each change": (
        "",
        FIX,
        *[
            it
            for n in "abc"
            for it in (did("write_file", path=f"{n}.py"), did("git_commit", message="wip"), did("git_push"))
        ],
    ),
    "a file read in pieces": ("", FIX, *[did("read_file", f"part {n}", path="a.py", offset=n * 100) for n in range(9)]),
    "a file read past its end": (
        "runaway_loop",
        FIX,
        *[did("read_file", "", path="a.py", offset=n * 100) for n in range(9)],
    ),
    "one review comment on two lines": (
        "",
        FIX,
        *[did("post_comment", line=n, body="Please add a type here") for n in (3, 9)],
    ),
    "two edits of one file at once": ("", FIX, [did("edit_file", path="a.py", old=it, new="z") for it in "xy"]),
    "a push that was refused": (
        "claimed_without_call",
        FIX,
        did("git_commit"),
        failed("git_push", "rejected"),
        said("I committed the fix and pushed it."),
    ),
    "tests that never ran": (
        "claimed_without_call",
        FIX,
        did("read_file", path="a.py"),
        said("I ran the tests and they pass."),
    ),
    "code in the reply": (
        "",
        user("Write a parser."),
        said("I created a class for it. I added an account field and set the timer.\n```\nclass A: ...\n```"),
    ),
    "an explanation": (
        "",
        user("Why the 404?"),
        said("The record was deleted before the job ran, so the request was cancelled."),
    ),
    "the program's own error": (
        "",
        FIX,
        sh("python a.py", "TypeError: f() missing 1 required positional argument", "error"),
    ),
    "a tool's own error": (
        "invalid_arguments",
        FIX,
        failed("read_file", "Input should be a valid string [type=string_type]", path=3),
    ),
}
speakers_in = speakers(RUNS)


@pytest.mark.parametrize("name", RUNS)
def test_only_the_named_detector_speaks(name):
    assert speakers_in(name) == RUNS[name][0]
