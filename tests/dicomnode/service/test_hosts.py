"""A node and a worker in processes of their own, on PostgreSQL."""

import json
import re
import signal
from http.client import HTTPConnection

import psutil

from tests.support.peers import send, store
from tests.support.postgresql import cluster
from tests.support.serving import WORKER_WITH_STAND_IN, write_config
from tests.support.stand_in import Script
from tests.support.studies import PATIENT, STUDY_UID, series


def get(process, path):
    connection = HTTPConnection("127.0.0.1", int(re.search(r"monitoring at http://127.0.0.1:(\d+)", process.log)[1]))
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_workers_share_the_queue_outlast_the_database_and_take_over_from_one_that_froze(
    tmp_path, serve, pacs, analyzer, postgresql
):
    values = {"database_url": postgresql, "heartbeat_seconds": 0.5, "log_format": "json", "monitoring.port": 0}
    config = write_config(tmp_path, [pacs.destination()], **values)
    node, worker = serve(config), serve(config, WORKER_WITH_STAND_IN, "worker")
    name = worker.wait_for(lambda: worker.worker_name)
    for number in range(2):
        store(node.port, series(Script.GATED, slices=31, StudyInstanceUID=f"{STUDY_UID}.{number}"))
    node.wait_for(lambda: len(set(analyzer.calls)) == 2)
    assert {case["runs"][0]["worker"] for case in node.cases()} == {"node", name}
    assert get(worker, "/health") == (200, '{"healthy": true, "problems": {}}')
    assert 'ccta_cases{state="analysing"} 2.0' in get(node, "/metrics")[1]
    listening = [each for each in psutil.Process(node.process.pid).net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in listening] == ["127.0.0.1"] * 2

    cluster().crash()
    try:
        assert send(node.port, series(slices=2)[:1])[0].Status == 0xA700
        assert get(node, "/health")[0] == 503 and "ccta_healthy 0.0" in get(node, "/metrics")[1]
    finally:
        cluster().start()

    with node.database.write():  # so that it does not freeze while it holds the writers' lock
        worker.process.send_signal(signal.SIGSTOP)
    analyzer.open_gate()
    node.wait_for(lambda: [case["state"] for case in node.cases()] == ["done"] * 2)
    worker.process.send_signal(signal.SIGCONT)
    assert worker.terminate() == 0
    runs = [run for case in node.cases() for run in case["runs"]]
    assert [run["worker"] for run in runs] == ["node"] * 2
    assert sorted(pacs.uids) == sorted(each["sop_instance_uid"] for run in runs for each in run["objects"])

    metrics = get(node, "/metrics")[1]
    assert 'ccta_runs_total{ending="reported"} 2.0' in metrics and 'objects_total{status="A700"} 1.0' in metrics
    entries = [json.loads(line) for line in (node.log + worker.log).splitlines()]
    assert {entry["case"] for entry in entries if entry["message"] == "run 1 stored by pacs"} == {1, 2}
    secrets = (*PATIENT.values(), STUDY_UID, postgresql.split(":")[2].split("@")[0])
    assert [value for value in secrets if value in node.log + worker.log + metrics] == []
