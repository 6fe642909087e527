"""Run inside a network namespace, in the folder of a store: prints what the cluster makes of it, as JSON."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import ray
from ray.cluster_utils import Cluster

from toolreel_analysis import Traces, replay_many
from toolreel_analysis.cluster import ray_map


def toolreel(*arguments):
    command = [sys.executable, "-m", "toolreel_analysis.cli", *arguments, "--format", "jsonl", "--ray", cluster.address]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def losing_a_worker_and_a_node(function, items):
    marker = Path("killed").absolute()

    def dying_once(item):
        if not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return function(item)

    for count, result in enumerate(ray_map(cluster.address)(dying_once, items)):
        if count == 0:
            cluster.remove_node(second, allow_graceful=False)
        yield result


def node_of(_):
    time.sleep(0.5)
    return ray.get_runtime_context().get_node_id()


size = {"num_cpus": 1, "object_store_memory": 100 << 20}
cluster = Cluster(initialize_head=True, head_node_args={**size, "include_dashboard": False})
second = cluster.add_node(**size)
report = {
    "detect": toolreel("detect"),
    "replay": toolreel("replay"),
    "nodes": len(set(ray_map(cluster.address)(node_of, range(6)))),
    "survived": {it.run_id: it.verdict for it in replay_many(Traces(), workers=4, spread=losing_a_worker_and_a_node)},
}
Path("report.json").write_text(json.dumps(report))
ray.shutdown()
cluster.shutdown()
