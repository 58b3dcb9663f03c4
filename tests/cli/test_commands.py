import json
import os
import re
import subprocess
import sys

import pytest
import torch

import gatlab
from gatlab.cli import main


def test_doctor_lists_every_backend(capsys):
    assert main(["doctor"]) == 0
    text = " ".join(capsys.readouterr().out.split())
    for status in gatlab.backend_status().values():
        assert (
            f"{status.name} {'usable' if status.usable else 'not usable'} {status.detail}" in text
        )
    assert re.search(r"mha_simple runs on [\w, ]*cpu, reference, emulated", text)


def test_lab_starts_jupyterlab_in_the_folder(tmp_path):
    (tmp_path / "jupyterlab.py").write_text(
        "import json, os, sys; print(json.dumps([os.getcwd(), sys.argv]))"
    )
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    command = [sys.executable, "-m", "gatlab", "lab", "--", "--port=1"]
    printed = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, text=True
    )
    folder, argv = json.loads(printed.splitlines()[-1])
    assert folder == str(tmp_path / "gatlab-lessons")
    assert (tmp_path / "gatlab-lessons" / argv[1].split("/")[-1]).exists()
    assert argv[-1] == "--port=1"


def test_lab_refuses_a_file(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["lab", str(tmp_path / "notes"), "--copy-only"]) == 1
    assert "is a file" in capsys.readouterr().err
    assert (tmp_path / "notes").read_text() == "mine"


def test_warmup_without_a_gpu(capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert main(["cudnn", "warmup"]) == 1
    assert "needs an NVIDIA GPU" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", [[], ["cudnn"], ["cudnn", "warmup", "--jobs", "0"], ["doctor", "--", "x"]]
)
def test_usage_errors(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(words)
    assert "usage: gatlab" in capsys.readouterr().err


def test_a_reader_that_leaves_early_causes_no_message():
    command = [sys.executable, "-u", "-m", "gatlab", "doctor"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.slow
def test_a_first_command_shows_no_warning_of_another_package(tmp_path):
    command = [sys.executable, "-m", "gatlab", "explore", "karate"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stderr == ""
