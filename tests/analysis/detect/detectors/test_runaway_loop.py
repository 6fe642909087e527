import pytest

from tests.analysis.detect.stories import did, found, judged, story, user

LOOK = did("get_order", "shipped", id=1)
RUNNING = did("get_job", '{"status": "still running"}', id=1)
DONE = did("get_job", '{"status": "done"}', id=1)
FIX = [did("read_file", "x = 1", path="a.py"), did("edit", "No match", "error", path="a.py", old="y")]


def cycle(period, rounds):
    return [did("get_page", f"page {number}", number=number) for number in range(period)] * rounds


LOOPS = {
    "read, failing edit, failing test": ([*FIX, did("run_tests", "1 failed", "error")] * 4, "error_loop", 3),
    "an attempt counter": ([did("sync", f"Refused (attempt {n})", "error", id=1) for n in range(4)], "error_loop", 1),
    "a counter in a success": ([did("sync", f'{{"rows":0,"attempt":{n}}}') for n in range(4)], "repeat", 1),
    "a latency and a query id": (
        [did("search", f'{{"hits":[],"latency_ms":{n},"query_id":"q{n}"}}', q="x") for n in range(4)],
        "repeat",
        1,
    ),
    "one read": ([LOOK] * 4, "repeat", 1),
    **{f"period {period}": (cycle(period, 3), "repeat", period) for period in (2, 3, 4, 5, 9)},
    "not consecutive": ([it for n in range(4) for it in (LOOK, did("get_user", f"user {n}", id=n))], "repeat", 2),
    "edits that change nothing": (
        [it for n in range(4) for it in (did("edit", path="a.py", text=f"x = y + {n}"), did("bash", "42", run="a"))],
        "repeat",
        2,
    ),
    "nearly the same search": (
        [did("search", "[]", q=f"refund policy for damaged items{end}") for end in ("", " please", "?", " today")],
        "near_identical",
        None,
    ),
    "empty pages": (
        [did("list_orders", f'{{"page":{n},"orders":{[n] if n < 3 else []}}}', page=n) for n in range(8)],
        "empty_pages",
        1,
    ),
    "empty pages, in words": ([did("search", "No results.", q="x", cursor=it) for it in "abcde"], "empty_pages", 1),
    "a page number that is ignored": ([did("list_ids", "[1,2]", page=n) for n in range(5)], "near_identical", None),
    "everything fails": ([did("get_user", "Down", "error", id=n) for n in range(6)], "failure_streak", None),
    "a job that never ends": ([RUNNING, did("sleep", seconds=5)] * 60, "endless_polling", 2),
    "polling without a pause, in vain": ([RUNNING] * 7, "endless_polling", 1),
}
INNOCENT = {
    "polling": [*[RUNNING] * 12, DONE],
    "polling in other words": [*[did("get_job", "läuft", id=1)] * 12, DONE],
    "poll and sleep": [*[did("probe", "no", id=1), did("sleep", seconds=5)] * 12, did("probe", "yes", id=1)],
    "polling a tool of unknown class": [*[did("job_state", "202", id=1)] * 7, did("job_state", "200", id=1)],
    "polling a flag": [*[did("export", '{"done": false}')] * 7, did("export", '{"done": true}')],
    "a pause by another name": [*[RUNNING, did("nap", seconds=5)] * 8, DONE],
    "polling that errs until it is ready": [*[did("get_job", "Not ready", "error", id=1)] * 4, DONE],
    "progress": [did("get_job", f"{percent}%", id=1) for percent in range(0, 100, 10)],
    "pages 1 to 40": cycle(40, 1),
    "one empty page at the end": [did("list_orders", str([n] if n < 5 else []), page=n) for n in range(6)],
    "empty pages before the hit": [did("scan", str([] if n < 8 else [n]), offset=n) for n in range(9)],
    "a list beside an empty one": [did("list_orders", f'{{"rows":[{n}],"errors":[]}}', page=n) for n in range(9)],
    "pages of a site": [did("scan_page", "No issues found", page=f"/{name}") for name in "abcde"],
    "a countdown": [did("export", f"ETA {n}s") for n in (50, 40, 30, 20, 10)],
    "a clock": [did("get_time", f"10:0{n}:00") for n in range(5)],
    "next page": [did("next_page", f"rows {n}") for n in range(40)],
    "the same edit in 60 files": [did("edit", path=f"src/{'x' * n}.py", old="a b c", new="d e f") for n in range(60)],
    "tests after each file": [
        it for n in range(60) for it in (did("edit", path=f"{n}.py"), did("run_tests", "passed"))
    ],
    "commands on each file": [
        it for n in range(9) for it in (did("bash", run=f"black src/m{n}.py"), did("bash", "passed", run="make test"))
    ],
    "content not recorded": [did("get_order", None, span={"arguments": None})] * 9,
    "fewer failures each time": [
        it for n in (3, 2, 1) for it in (did("edit", text=f"x = {n} + y"), did("run_tests", f"{n} failed", "error"))
    ],
    "a search of many files": [did("grep", "", path=f"src/{'x' * n}.py", text="old name here") for n in range(1, 9)],
    "looking after each write": [it for n in range(5) for it in (did("set_flag", flag=n), LOOK)],
    "the user asks again": [user("And now?"), LOOK] * 5,
    "two retries": [did("sync", "Busy", "error"), did("sync", "Busy", "error"), did("sync")],
    "one batch that fails": [[did("get_user", "Down", "error", id=n) for n in range(8)]],
}
findings_in = judged("runaway_loop", {name: case[0] for name, case in LOOPS.items()} | INNOCENT)


@pytest.mark.parametrize("name", LOOPS)
def test_flags(name):
    [finding] = findings_in(name)
    assert (finding["details"]["kind"], finding["details"]["period"]) == LOOPS[name][1:]


@pytest.mark.parametrize("name", INNOCENT)
def test_leaves_alone(name):
    assert findings_in(name) == []


def test_counts_what_was_wasted():
    [finding] = findings_in("period 3")
    assert finding["summary"].endswith("Wasted: 6 calls, 660 tokens, $0.0600.")
    assert len(finding["related"]) == 9


def test_a_run_that_hit_a_budget():
    findings = found(
        "runaway_loop", story("busy", *cycle(5, 1), status="max_steps"), story("stuck", *[LOOK] * 3, status="max_cost")
    )
    assert [(it["run_id"], it["severity"], it["details"]["budget"]) for it in findings] == [
        ("stuck", "high", "max_cost"),
        ("busy", "low", "max_steps"),
    ]
