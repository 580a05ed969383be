"""Calls a running job through `flink-rest-client`, and stops it. The arguments are its port and a folder."""

import sys
import time

from flink_rest_client import FlinkRestClient

port, folder = sys.argv[1:]
client = FlinkRestClient.get(host="127.0.0.1", port=int(port))
jobs, managers = client.jobs, client.taskmanagers


def location(trigger):
    while (outcome := trigger.status)["status"]["id"] != "COMPLETED":
        time.sleep(0.02)
    return outcome["operation"]["location"]


assert client.overview()["jobs-running"] == 1 and client.config()["flink-version"]
assert client.jobmanager.config()["parallelism.default"] == "2"
assert client.jobmanager.metrics()["taskSlotsTotal"] == "2"
[manager] = managers.taskmanager_ids()
assert managers.get(manager)["slotsNumber"] == 2
assert int(managers.get_metrics(manager)["Status.Memory.Resident"]) > 0
assert managers.metrics()["Status.JVM.CPU.Time"]["sum"] > 0

[job] = jobs.job_ids()
assert jobs.overview()[0]["state"] == jobs.get(job)["state"] == "RUNNING"
assert jobs.get_config(job)["execution-config"]["job-parallelism"] == 2
assert jobs.get_exceptions(job)["exceptionHistory"]["entries"] == []
assert jobs.get_execution_result(job)["status"]["id"] == "IN_PROGRESS"
assert jobs.get_metrics(job)["numRestarts"] == "0" and jobs.metrics()["numRestarts"]["max"] == 0
assert jobs.get_accumulators(job)["job-accumulators"] == []
assert jobs.get_checkpointing_configuration(job)["mode"] == "exactly_once"
assert sorted(jobs.get_vertex_ids(job)) == sorted(node["id"] for node in jobs.get_plan(job)["nodes"])

for vertex in (jobs.get_vertex(job, vertex) for vertex in jobs.get_vertex_ids(job)):
    assert vertex.details()["parallelism"] == len(vertex.backpressure()["subtasks"]) == 2
    assert "1.numRecordsIn" in vertex.metrics() and len(vertex.watermarks()) in (0, 2)
    assert len(vertex.subtasktimes()["subtasks"]) == 2 and len(vertex.taskmanagers()["taskmanagers"]) == 1
    assert vertex.subtasks.subtask_ids() == [0, 1] and vertex.subtasks.get(1)["status"] == "RUNNING"
    assert vertex.subtasks.metrics()["busyTimeMsPerSecond"]["max"] <= 1000

savepoint = location(jobs.create_savepoint(job, folder))
while not (latest := jobs.get_checkpoints(job)["latest"]["savepoint"]):
    time.sleep(0.02)
details = jobs.get_checkpoint_details(job, latest["id"], show_subtasks=True)
assert details["external_path"] == savepoint and len(details["subtasks"]) == len(jobs.get_vertex_ids(job))
print(location(jobs.stop(job, folder)))
