import io
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import threadcause
from conftest import MEMORY, ROOT, SHAPES, command, records

EXAMPLE = ROOT / "examples" / "thread.json"
pytestmark = pytest.mark.filterwarnings("error")


def causes(predictions):
    return [prediction["cause"]["label"] for prediction in predictions]


def test_the_wheel_is_whole_and_of_one_version():
    package = Path(threadcause.__file__).parent
    assert ROOT not in package.parents
    assert {"py.typed", "_native.pyi", "_native.abi3.so"} <= set(os.listdir(package))
    assert command("--version") == f"threadcause {threadcause.__version__}\n"


def test_each_kind_of_source_gives_the_commands_prediction():
    from_file = records(command("predict", EXAMPLE, "--format", "jsonl"))
    typed = records(command("predict", "--text", SHAPES, "--format", "jsonl"))
    assert threadcause.predict(EXAMPLE) == from_file
    assert threadcause.predict(SHAPES) == typed
    thread = records(command("convert", EXAMPLE))[0]
    assert threadcause.predict(item for item in [thread, SHAPES, EXAMPLE]) == from_file + typed + from_file
    assert threadcause.predict([]) == []
    assert typed[0]["error"]["message"] == SHAPES and "256" in typed[0]["known"]["summary"]
    assert threadcause.Prediction.__required_keys__ <= set(typed[0]) <= set(threadcause.Prediction.__annotations__)


def test_an_explanation_is_the_commands():
    expected = records(command("predict", "--text", MEMORY, "--explain", "--format", "jsonl"))
    assert threadcause.Classifier(device="cpu").predict(MEMORY, explain=True) == expected
    assert expected[0]["evidence"]["cause"]


def test_a_frame_keeps_its_columns_index_and_order():
    frame = pd.DataFrame(
        {
            "message": [MEMORY + " \udcff", None, SHAPES],
            "cause": pd.Categorical(["mine", "too", None]),
            "created_at": pd.to_datetime(["2024-01-31", None, "2024-02-01"]),
            "vector": [np.array([1.0, np.nan]), None, np.ones(2)],
            "picture": [b"\xff\xd8", b"", None],
            7: pd.array([1, None, 3], dtype="Int64"),
        },
        index=[5, 5, 2],
        dtype=object,
    ).astype({"cause": "category", 7: "Int64"})
    before = frame.copy()
    with pytest.warns(threadcause.ThreadcauseWarning, match="rows without text were left out, the first at row 1"):
        result = threadcause.predict(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(result[list(frame.columns)], before)
    assert result.predicted_cause.fillna("").tolist() == ["memory_capacity", "", "shape_mismatch"]
    assert result[result.cause_confidence > 0].posts.tolist() == [1, 1]


def test_a_frames_columns_are_those_of_the_commands_csv():
    path = ROOT / "eval" / "starter" / "numerics.jsonl"
    result = threadcause.predict(pd.read_json(path, lines=True)).drop(columns="posts")
    expected = pd.read_csv(io.StringIO(command("predict", path, "--format", "csv")), dtype_backend="numpy_nullable")
    result = result.rename(columns={"predicted_posts": "posts"})
    assert set(expected) - set(result) <= {"url", "accepted_post"}
    for column in set(expected) & set(result) - {"id", "site", "title", "fix_excerpt"}:
        if expected[column].notna().any():
            pd.testing.assert_series_equal(result[column], expected[column])
        else:
            assert result[column].isna().all()


def test_a_row_that_is_a_post_gets_its_threads_prediction():
    posts = [(7, MEMORY), (8, SHAPES), (7, "Use a smaller batch."), (7, "Thanks, that fixed it!")]
    frame = pd.DataFrame(posts, columns=["case", "words"]).set_index("case")
    result = threadcause.predict(frame, text_column="words", thread_column="case")
    assert result.posts.tolist() == [3, 1, 3, 3]
    assert result.cause.tolist() == ["memory_capacity", "shape_mismatch", "memory_capacity", "memory_capacity"]
    assert "cause" in threadcause.predict(frame[:0]).columns


@pytest.mark.parametrize(
    ("call", "exception", "words"),
    [
        (lambda: threadcause.predict(Path("absent.csv")), FileNotFoundError, "absent.csv"),
        (lambda: threadcause.predict([SHAPES, " "]), threadcause.InputError, "item 1: holds no text"),
        (lambda: threadcause.predict([SHAPES, {"posts": []}]), ValueError, "item 1.*`posts` is empty"),
        (lambda: threadcause.predict([SHAPES, float("nan")]), TypeError, "item 1 is of type float"),
        (lambda: threadcause.predict(pd.DataFrame({"a": ["x"]})), threadcause.InputError, "`text_column`: a$"),
        (lambda: threadcause.predict(SHAPES, text_colum="a"), TypeError, "text_colum"),
        (lambda: threadcause.Classifier("absent"), threadcause.ModelError, "no such folder"),
        (lambda: threadcause.Classifier(device="gpu"), threadcause.DeviceError, "cuda:N"),
    ],
)
def test_a_wrong_call_raises_its_own_exception(call, exception, words):
    with pytest.raises(exception, match=words):
        call()


def test_one_bad_file_is_a_warning_at_the_callers_line():
    with pytest.warns(threadcause.ThreadcauseWarning, match="absent.json") as caught:
        assert causes(threadcause.predict([Path("absent.json"), EXAMPLE])) == ["memory_retention"]
    assert caught[0].filename == __file__
    with pytest.warns(threadcause.ThreadcauseWarning, match="give a pathlib.Path"):
        threadcause.predict(str(EXAMPLE))


def test_other_threads_run_meanwhile():
    """The pipe gets its text only if Python goes on while the call waits for it."""
    os.mkfifo("log")
    program = """
import pathlib, threading, threadcause
threading.Timer(0.5, pathlib.Path("log").write_text, ["CUDA out of memory"]).start()
print(len(threadcause.predict(pathlib.Path("log"))))
"""
    assert (
        subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120, check=True).stdout == b"1\n"
    )


def test_ctrl_c_ends_a_call_that_would_never_end():
    os.mkfifo("log")
    writers = []

    def interrupt_once_it_reads():
        writers.append(os.open("log", os.O_WRONLY))
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_it_reads).start()
    with pytest.raises(KeyboardInterrupt):
        threadcause.predict(Path("log"))
    os.close(writers[0])
    assert causes(threadcause.predict(SHAPES)) == ["shape_mismatch"]


def test_a_long_call_shows_a_bar_unless_told_not_to(monkeypatch, capfd):
    monkeypatch.setattr("threadcause._listener.SECONDS_WITHOUT_BAR", 0)
    threadcause.predict([SHAPES] * 3, progress=False)
    assert capfd.readouterr() == ("", "")
    threadcause.predict([SHAPES] * 3)
    assert "/3 [" in capfd.readouterr().err


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_predicts_too():
    classifier = pickle.loads(pickle.dumps(threadcause.Classifier()))
    expected = classifier.predict([SHAPES, MEMORY])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(classifier.predict, [[SHAPES, MEMORY]]).get(120) == expected
        with pytest.raises(threadcause.TrainingError, match="spawn"):
            pool.apply_async(threadcause.train).get(120)


def test_duplicates_come_from_files_records_or_a_frame(tmp_path, monkeypatch):
    monkeypatch.setenv("THREADCAUSE_CACHE", str(tmp_path / "cache"))
    tickets = pd.DataFrame({"id": ["a", "b", "c"], "text": [SHAPES, "How do I prune a rose bush?", SHAPES]})
    path = tmp_path / "tickets.csv"
    tickets.to_csv(path, index=False)
    expected = records(command("predict", "--text", SHAPES, "--format", "jsonl", "--duplicates-in", path))
    assert [other["id"] for other in expected[0]["duplicates"]] == ["a", "c"]
    for archive in (path, str(path), tickets, tickets.to_dict("records")):
        assert threadcause.predict(SHAPES, duplicates_in=archive, rows="threads") == expected
    within = threadcause.predict(tickets, duplicates_in=tickets, rows="threads")
    assert list(within.duplicates.fillna("")) == ["c", "", "a"]
    with pytest.raises(threadcause.InputError, match="gone.csv"):
        threadcause.predict(SHAPES, duplicates_in=tmp_path / "gone.csv")
