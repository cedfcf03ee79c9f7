import os
import subprocess
import sys

import pytest
import yaml

from mlrl.cli.main import command_names, main
from mlrl.runs.lookup import find_run
from mlrl.training.checkpoints.saved_run import SavedRun
from mlrl.training.reporter import Reporter
from tests.support.runs import SMALL


def test_help_lists_groups_and_commands_without_importing_a_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "mlrl", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "3dball" in done.stdout and "export" in done.stdout
    assert all(f"  {name}  " in done.stdout for name in command_names() if name != "train")
    assert not {"torch", "mlflow", "onnx", "hydra"} & {line.split()[-1] for line in done.stderr.splitlines()}


def test_cfg_job_prints_every_setting_and_trains_nothing(capsys, tmp_path):
    assert main(["--cfg", "job", "env=basic", "trainer.beta=0.5"]) == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["env"]["name"], config["trainer"]["beta"], config["trainer"]["lambd"]) == (
        "basic",
        0.5,
        0.95,
    )
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments",
    [["trainer.bet=1"], ["env=gym", "env.id=CartPol-v1"], ["run.resume=true"], ["device=cuda:99"], ["trian"]],
)
def test_bad_input_exits_2_with_one_message_and_no_folder(arguments, capsys, tmp_path):
    assert main(["tuned=none", *arguments] if "=" in arguments[0] else arguments) == 2
    output = capsys.readouterr()
    assert output.err.startswith("error: ") and output.err.count("\n") == 1 and not output.out
    assert not list(tmp_path.glob("outputs/*"))


def test_plain_output_has_progress_and_ends_with_the_score_and_the_model(capsys):
    assert main([*SMALL, "run.id=[red]run"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any("steps/s" in line and "reward" in line and "left" in line for line in lines)
    closing = dict(line.split(":", 1) for line in lines[-4:])
    assert closing["Score"].startswith("  3DBall ") and "3DBall.onnx" in closing["Model"]
    assert "[red]run" in closing["Model"] and closing["Report"].endswith("report.html")


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert main(SMALL) == 0
    assert "━" in capsys.readouterr().out


def test_a_sweep_key_points_to_the_sweep_command(capsys):
    assert main(["sweep.trials=3"]) == 2
    assert "`mlrl sweep`" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="Windows reports a closed pipe as another error")
def test_a_run_whose_reader_leaves_saves_and_exports(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        summarize = Reporter.report_summary

        def leave_first(*arguments):
            patch.setattr(Reporter, "report_summary", summarize)
            os.close(reading)
            summarize(*arguments)

        patch.setattr(Reporter, "report_summary", leave_first)
        assert main([*SMALL, "run.id=run"]) == 130
    run = find_run("run")
    assert run.summary().status == "interrupted" and run.model("3DBall").exists()
    assert SavedRun.open("run").state["trainees"]["3DBall"]["step"] >= 400


def test_package_prints_one_section(capsys):
    assert main(["--cfg", "job", "--package", "reward_signal.extrinsic", "tuned=none"]) == 0
    assert capsys.readouterr().out.startswith("# @package reward_signal.extrinsic\ngamma: 0.99\n")
    assert main(["-c", "job", "-p", "trainr"]) == 2
    assert "Did you mean 'trainer'?" in capsys.readouterr().err


def test_cfg_job_prints_each_run_of_a_multirun(capsys, tmp_path):
    assert main(["-m", "seed=1,2", "trainer=ppo,sac", "--cfg", "job"]) == 0
    runs = [(run["seed"], run["trainer"]["name"]) for run in yaml.safe_load_all(capsys.readouterr().out)]
    assert runs == [(1, "ppo"), (1, "sac"), (2, "ppo"), (2, "sac")] and not list(tmp_path.iterdir())


def test_info_says_where_the_settings_come_from(capsys, tmp_path):
    (tmp_path / "mine.yaml").write_text("seed: 7")
    assert main(["-cd", ".", "-cn", "mine", "--info", "env=basic"]) == 0
    printed = capsys.readouterr().out
    assert all(part in printed for part in ("mine.yaml", "tuned/ppo/basic.yaml", "env=basic", "seed: 7"))
    assert main(["--info", "searchpath", "-m", "seed=1,2"]) == 0
    assert "seed" not in capsys.readouterr().out
