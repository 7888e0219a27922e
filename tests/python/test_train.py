import json
import os
import re
import signal
from pathlib import Path

import pytest
import threadcause
from conftest import TINY, command
from threadcause._listener import Listener

COLUMNS = {"text_column": "complaint", "label_column": "kind"}
FLAGS = ["--text-column", "complaint", "--label-column", "kind"]


def test_a_frame_is_learnt_and_scored_as_the_command_scores_it(tickets, capfd):
    figures = threadcause.train(tickets, "model", epochs=2, progress=False, **TINY, **COLUMNS)
    assert capfd.readouterr() == ("", "")
    assert figures == json.loads(Path("model/metrics.jsonl").read_text().splitlines()[-1])
    classifier = threadcause.Classifier("model")
    assert classifier.predict(tickets, **COLUMNS).cause.tolist() == tickets.kind.tolist()

    tickets.to_csv("tickets.csv", index=False)
    expected = json.loads(command("eval", "tickets.csv", "--model", "model", "--format", "json", *FLAGS))
    for data, model in [("tickets.csv", "model"), (tickets, classifier)]:
        with pytest.warns(threadcause.ThreadcauseWarning, match="the figures flatter the model"):
            assert threadcause.evaluate(data, model, **COLUMNS) == expected


def test_ctrl_c_leaves_a_checkpoint_to_go_on_from(tickets, monkeypatch, capfd):
    def interrupted(**arguments):
        """At the first report of a step, in a run that would take days."""
        signals = [signal.SIGINT]
        monkeypatch.setattr(Listener, "progress", lambda *_: signals and os.kill(os.getpid(), signals.pop()))
        with pytest.raises(KeyboardInterrupt):
            threadcause.train(out="model", **arguments)
        return capfd.readouterr().err

    said = interrupted(data=tickets, epochs=10**7, **TINY, **COLUMNS)
    step = re.search(r"interrupted after step (\d+)\. Go on with resume=True", said)[1]
    with pytest.raises(threadcause.ModelError, match="go on with `resume`, or start anew with `overwrite`"):
        threadcause.train(tickets, "model", **TINY, **COLUMNS)
    assert f"Resuming after step {step}," in interrupted(resume=True)


@pytest.mark.parametrize(
    ("more", "exception", "words"),
    [
        ({"epoch": 1}, threadcause.InputError, "epoch is no setting; there are: .*epochs"),
        ({"clip": 2}, threadcause.InputError, "clip can no longer be set"),
        ({"batch": 0}, threadcause.InputError, "batch is 0"),
        ({"hold_out": "a.example"}, threadcause.TrainingError, "`hold_out`: no training thread is from a.example"),
        ({"dev": "absent.csv"}, FileNotFoundError, "absent.csv"),
        ({"dev": "empty.csv"}, threadcause.InputError, "empty.csv"),
        ({"dev": "torn.jsonl", "overwrite": True}, threadcause.TrainingError, "torn.jsonl.*only whole data"),
    ],
)
def test_a_wrong_run_is_refused_and_writes_nothing(tickets, more, exception, words):
    Path("empty.csv").touch()
    Path("torn.jsonl").write_text('{"posts": ["the fan"], "kind": "heat"}\n{"posts": []}\n')
    with pytest.raises(exception, match=words):
        threadcause.train(tickets, "model", **TINY, **COLUMNS, **more)
    assert not Path("model").exists()


def test_threads_without_labels_cannot_be_scored():
    with pytest.raises(threadcause.InputError, match="no thread has labels.*`label_column`"):
        threadcause.evaluate({"text": "CUDA out of memory"})


def test_a_task_is_added_beside_the_cause(tickets):
    figures = threadcause.train(tickets, "model", task="desk", progress=False, **COLUMNS)
    assert figures["labels"] == sorted(set(tickets.kind))
    prediction = threadcause.Classifier("model").predict(tickets.complaint[0])[0]
    assert prediction["tasks"]["desk"]["labels"] == [tickets.kind[0]]
    assert prediction["cause"] == threadcause.predict(tickets.complaint[0])[0]["cause"]
