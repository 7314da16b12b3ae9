import dataclasses
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

from qdmr_jax import InputError, Parser
from qdmr_jax.cli.main import main
from qdmr_jax.models.loading import load_model
from qdmr_jax.storage import checkpoint_writer
from qdmr_jax.storage.checkpoints import TrainState, read_best
from qdmr_jax.storage.progress import newest_progress, saved_steps

STORED = Path(__file__).parents[1] / "fixtures" / "format_1"


@pytest.fixture(scope="module")
def workdir(tmp_path_factory):
    """Its best step is 400. Step 401 has those weights, halved."""
    workdir = shutil.copytree(STORED / "workdir", tmp_path_factory.mktemp("two") / "run")
    halved = {path: value / 2 for path, value in read_best(workdir)[0].items()}
    progress = dataclasses.replace(newest_progress(workdir), step=401, best_step=400)
    checkpoint_writer.save(workdir, TrainState(halved, {"count": np.zeros(1)}), progress)
    assert saved_steps(workdir) == [400, 401]
    return workdir


def test_export_takes_the_chosen_step(workdir, tmp_path):
    assert main(["export", str(workdir), "--checkpoint=401", f"--output={tmp_path}/model"]) == 0
    exported, best = load_model(tmp_path / "model"), load_model(workdir)
    assert (exported.provenance["step"], best.provenance["step"]) == (401, 400)
    np.testing.assert_equal(exported.params, {key: one / 2 for key, one in best.params.items()})


def test_a_parser_keeps_its_step_through_a_pickle(workdir):
    parser = Parser.load(workdir, checkpoint=401)
    assert parser.fingerprint != load_model(workdir).fingerprint()
    assert pickle.loads(pickle.dumps(parser)).batch_size  # which refuses any other weights


@pytest.mark.parametrize("command", ["parse", "explain"])
def test_a_step_that_is_gone_is_refused_with_those_that_are_kept(
    workdir, command, tmp_path, capsys
):
    output = tmp_path / ("out.csv" if command == "parse" else "out.html")
    flags = [f"--model={workdir}", "--checkpoint=7", f"--output={output}"]
    assert main([command, "Why?", *flags]) == 2
    assert "no checkpoint of step 7; choose from 400, 401" in capsys.readouterr().err


def test_a_model_folder_has_no_step_to_choose():
    with pytest.raises(InputError, match="no checkpoints; name a workdir"):
        Parser.load(STORED / "model", checkpoint=400)
