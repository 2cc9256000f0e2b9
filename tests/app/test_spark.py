"""Real PySpark, with executors in processes of their own. The session is shared, as it is dear."""

import os
import shutil
import signal
import sys
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import SparkSession

import utterly
import utterly.spark
from tests.bundles import random_call_bundle, random_calls
from tests.servers import export_repository, running_server
from tests.tables import assert_labelled_as, assert_routed_as, flat_table, nested_table
from tests.ticket_bundles import random_ticket_bundle, random_tickets
from utterly import InputError

CALLS = random_calls([3, 1, 20, 2] * 10)
BATCH_ROWS = 7  # so that batches end inside calls


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="module")
def model(folder):
    """Its bundle is gone from this path, and reaches the executors as an archive."""
    random_call_bundle(folder / "my-calls")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        loaded = utterly.load("my-calls", "onnx")
    shutil.make_archive(folder / "my-calls", "gztar", folder / "my-calls")
    (folder / "my-calls").rename(folder / "moved")
    return loaded


@pytest.fixture(scope="module")
def spark(folder, model):
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.archives": f"{folder}/my-calls.tar.gz#my-calls",
        "spark.driver.host": "127.0.0.1",
        "spark.executor.memory": "600m",
        "spark.sql.execution.arrow.maxRecordsPerBatch": BATCH_ROWS,
        "spark.sql.files.openCostInBytes": "128m",  # a task for each file
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.ui.enabled": "false",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_DIRS", str(folder))
        patch.setenv("JAVA_TOOL_OPTIONS", quick)
        builder = SparkSession.builder.master("local-cluster[2,1,600]")
        with builder.config(map={k: str(v) for k, v in settings.items()}).getOrCreate() as session:
            yield session


def read(spark, table, path, files=2):
    step = -(-len(table) // files)
    path.mkdir()
    for start in range(0, len(table), step):
        pq.write_table(table[start : start + step], path / f"{start}.parquet")
    return spark.read.parquet(str(path))


def by_call(rows):
    return sorted(rows, key=lambda row: int(row["call_id"].removeprefix("call-")))


def test_a_row_for_each_utterance_is_shuffled_into_whole_calls(spark, model, tmp_path):
    own = {"day": date(2024, 3, 4), "at": datetime(2024, 3, 4, 9, 15), "queue.name": "sales"}
    rows = [row | own for row in flat_table(CALLS).to_pylist()[::-1]]
    bad = [rows[0] | {"text": None}, rows[0] | {"call_id": None}]
    frame = read(spark, pa.Table.from_pylist(rows + bad), tmp_path / "in")
    with pytest.raises(InputError, match="give order="):
        utterly.spark.analyze(model, frame)

    labelled = utterly.spark.analyze(model, frame, order="turn")
    assert [labelled.schema[name] for name in own] == [frame.schema[name] for name in own]
    results = labelled.toArrow().to_pylist()
    assert [row["error"] for row in results if not row["call_id"]] == ["the row has no call id"]
    results = by_call(row for row in results if row["call_id"])
    assert_labelled_as(results, model.analyze(CALLS))
    assert all(row.items() >= own.items() for row in results)
    assert [row["call_id"] for row in results if row["skipped_utterances"]] == [rows[0]["call_id"]]


def test_a_worker_loads_the_model_once_with_its_tasks_cores(spark, model, tmp_path):
    def loads(batches):
        from utterly_runtime import reopening

        list(batches)
        hits, misses, *_ = reopening._load.cache_info()
        threads = [own._source.threads for own in reopening._models.values()]
        yield pa.record_batch({"hits": [hits], "misses": [misses], "threads": [threads]})

    frame = read(spark, nested_table(CALLS), tmp_path / "in", files=5)
    assert len(utterly.spark.analyze(model, frame).collect()) == len(CALLS)
    workers = frame.mapInArrow(loads, "hits long, misses long, threads array<long>").collect()
    hits, misses, threads = max(workers)
    assert (hits > 0, misses, set(threads)) == (True, 1, {1})


def test_tickets_through_a_server(spark, tmp_path):
    bundle, tickets = random_ticket_bundle(tmp_path / "tickets"), random_tickets([4, 9, 0, 2])
    table = pa.Table.from_pylist([{"id": t.id, "text": t.text, **t.features} for t in tickets])
    repository = export_repository(tmp_path / "repository", [bundle], engine="onnx", threads=1)
    with running_server(repository) as server, utterly.Client(server.grpc) as client:
        routed = utterly.spark.route(client, read(spark, table, tmp_path / "in")).toArrow()
    rows = routed.sort_by("id").to_pylist()
    assert rows.pop(2)["error"] == "the ticket has no words"
    assert_routed_as(rows, utterly.load(bundle.path, "onnx").route([*tickets[:2], tickets[3]]))


def test_a_killed_executor_loses_no_call_and_writes_none_twice(spark, model, tmp_path):
    killed, seen = tmp_path / "killed", tmp_path / "seen"

    def watch(batches):
        """Stands after the labelling in each task, and kills one executor that has written rows."""
        from pyspark import TaskContext

        task = TaskContext.get()
        for number, batch in enumerate(batches):
            yield batch
            if number == 1 and (task.partitionId(), task.attemptNumber()) == (0, 0):
                daemon = Path(f"/proc/{os.getppid()}/stat").read_text()
                executor = int(daemon.rpartition(")")[2].split()[1])
                assert "CoarseGrainedExecutor" in Path(f"/proc/{executor}/cmdline").read_text()
                killed.touch()
                os.kill(executor, signal.SIGKILL)
        with seen.open("a") as file:
            print(task.partitionId(), task.attemptNumber(), file=file)

    labelled = utterly.spark.analyze(model, read(spark, nested_table(CALLS), tmp_path / "in"))
    labelled.mapInArrow(watch, labelled.schema).write.parquet(str(tmp_path / "out"))
    assert killed.exists()
    assert "0 1" in seen.read_text().splitlines()
    assert_labelled_as(by_call(pq.read_table(tmp_path / "out").to_pylist()), model.analyze(CALLS))


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_no_call_is_cut_and_no_more_than_one_waits(size):
    ids = [None, None, None, 1, 2, 2, 2, 2, 2, 3, 4, 4, 5]
    batches = pa.table({"id": ids}).to_batches(size)
    tables = [
        own["id"].to_pylist() for own in utterly.spark.whole_calls(map(pa.table, batches), "id")
    ]
    assert [own for table in tables for own in table] == ids
    assert [sum(call in table for table in tables) for call in range(1, 6)] == [1] * 5
    assert all(len(set(table)) <= size for table in tables)
