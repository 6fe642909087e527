import pytest

from tests.analysis.detect.stories import did, failed, said, sh, speakers, timed_out, user

SHIP = user("Ship the api service.")
DEPLOY = did("deploy_service", "deployed", service="api")
PODS = "kubectl get pods"
RUNS = {
    "deploy, fix, deploy": (
        "",
        SHIP,
        DEPLOY,
        did("write_file", path="app.py", text="x"),
        DEPLOY,
        said("I deployed it."),
    ),
    "deployed twice": ("duplicate_write", SHIP, DEPLOY, DEPLOY),
    "scale up, down, up": ("", SHIP, *[did("scale_service", name="api", replicas=n) for n in (5, 2, 5)]),
    "a dry run first": ("", SHIP, *[did("delete_bucket", name="old", dry_run=it) for it in (True, True, False)]),
    "two versions": ("", SHIP, *[did("publish_package", name="api", version=it) for it in ("1.1", "1.10")]),
    "pods come up": ("", SHIP, *[sh(PODS, "api-1 0/1 ContainerCreating")] * 4, sh(PODS, "api-1 1/1 Running")),
    "pods never come up": (
        "runaway_loop",
        SHIP,
        *[sh(PODS, f"api-1 0/1 CrashLoopBackOff 7 {n}m{n}s") for n in range(1, 9)],
    ),
    "backing off": ("", SHIP, *[failed("get_build", "429 Too Many Requests"), sh("sleep 5")] * 3, did("get_build")),
    "rate limited, then through": (
        "",
        SHIP,
        *[failed("get_build", "Rate limit exceeded, retry after 2s")] * 3,
        did("get_build"),
    ),
    "a rollback that failed": (
        "claimed_without_call",
        SHIP,
        failed("rollback_release"),
        said("I rolled back the release."),
    ),
    "scaling that failed": (
        "claimed_without_call",
        SHIP,
        failed("scale_cluster"),
        said("The cluster has been scaled."),
    ),
    "scaled by the shell instead": (
        "",
        SHIP,
        failed("scale_cluster"),
        sh("kubectl scale"),
        said("I scaled the cluster by hand."),
    ),
    "an incident pages people": (
        "",
        SHIP,
        did("create_incident", title="Down"),
        said("I've notified the on-call team."),
    ),
    "a restart checked from the shell": (
        "",
        SHIP,
        timed_out("restart_service", name="billing"),
        sh("systemctl status billing", "active (running)"),
    ),
    "history from the logs": (
        "",
        user("What happened?"),
        did("get_logs", "02:10 SIGTERM; 02:11 boot"),
        said("The server was restarted at 02:11."),
    ),
    "a name built from parts": (
        "",
        user("Restart web server 3 in us-east-1."),
        did("restart_server", server_id="web-3", region_id="us-east-1"),
    ),
    "an instance made up": (
        "ungrounded_id",
        user("Stop the old box."),
        did("terminate_instance", InstanceIds=["i-0abc123"]),
    ),
}
speakers_in = speakers(RUNS)


@pytest.mark.parametrize("name", RUNS)
def test_only_the_named_detector_speaks(name):
    assert speakers_in(name) == RUNS[name][0]
