"""qdmr-jax train, and launch/train.py."""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from qdmr_jax.cli.allocator import use_huge_pages
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import refuse_url

if TYPE_CHECKING:
    from ml_collections import ConfigDict


def add_config_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="NAME[:VARIANT+...]",
        help="a built-in name, such as break or tiny, or a Python file that defines get_config",
    )
    parser.epilog = "Change any value of the config with --config.KEY=VALUE."
    parser.set_defaults(unknown_flags=[])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--workdir", type=Path, metavar="DIR", help="default: workdirs/NAME; a run there is resumed"
    )
    several = parser.add_argument_group("several processes", "give all three; srun needs none")
    several.add_argument("--coordinator-address", metavar="HOST:PORT", help="of process 0")
    several.add_argument("--num-processes", type=int, metavar="N")
    several.add_argument("--process-id", type=int, metavar="I", help="from 0")


def config_overrides(flags: list[str]) -> dict[str, str]:
    """Reads `--config.KEY=VALUE` and `--config.KEY VALUE`."""
    overrides, remaining = {}, iter(flags)
    for flag in remaining:
        key, equals, value = flag.removeprefix("--config.").partition("=")
        if not flag.startswith("--config.") or not (equals or (value := next(remaining, ""))):
            raise InputError(f"cannot read {flag}; write --config.KEY=VALUE")
        overrides[key] = value
    return overrides


def default_workdir(config_spec: str) -> Path:
    name, _, variants = config_spec.partition(":")
    return Path("workdirs", "-".join(filter(None, [Path(name).stem, variants])))


def _membership(args: argparse.Namespace) -> tuple[str, int, int] | None:
    address, count, index = flags = args.coordinator_address, args.num_processes, args.process_id
    if flags == (None, None, None):
        return None
    if None in flags:
        raise InputError("give --coordinator-address, --num-processes and --process-id together")
    if not (port := re.fullmatch(r".+:([0-9]+)", address)) or not 0 < int(port[1]) < 2**16:
        raise InputError(f"--coordinator-address is {address}; write HOST:PORT")
    if not 0 <= index < count:
        raise InputError(f"--process-id is {index}; it must be at least 0 and below {count}")
    return flags


def _start(config: "ConfigDict", workdir: Path) -> Path | None:
    """The model that `train.start_from` names. A built-in config is trained first."""
    from qdmr_jax.training.config_loading import first_stage
    from qdmr_jax.training.warm_start import named_model
    from qdmr_jax.training.workdir import FIRST_STAGE

    if not (named := config.train.start_from):
        return None
    if (earlier := first_stage(config)) is None:
        return named_model(named)
    _train(earlier, workdir / FIRST_STAGE, is_first_stage=True)
    return workdir / FIRST_STAGE


def _train(config: "ConfigDict", workdir: Path, is_first_stage: bool = False) -> None:
    from qdmr_jax.training import processes
    from qdmr_jax.training.experiment import Experiment
    from qdmr_jax.training.final_decode import decode_report_split
    from qdmr_jax.training.finetuning import FineTuning, check_finetuning
    from qdmr_jax.training.loop import train
    from qdmr_jax.training.mesh import make_mesh
    from qdmr_jax.training.workdir import check_workdir

    if is_finetuning := config.train.get("finetune"):
        check_finetuning(config)
    processes.on_lead(check_workdir, workdir, config)
    mesh = make_mesh()
    row_multiple = mesh.size * config.train.microbatches
    kind = FineTuning if is_finetuning else Experiment
    experiment = kind(config, row_multiple, _start(config, workdir))
    processes.check_alike("data files", experiment.data_fingerprint)
    progress = train(experiment, config, mesh, workdir)
    if not is_first_stage:
        decode_report_split(experiment, config, workdir, progress)
    if isinstance(experiment, FineTuning) and progress.best_scores:
        outcome = experiment.outcome(progress)
        if processes.is_lead():
            print(outcome)


def run(args: argparse.Namespace) -> int:
    from qdmr_jax.training.config_loading import load_config
    from qdmr_jax.training.workdir import stored_edition

    membership = _membership(args)
    workdir = (args.workdir or default_workdir(args.config)).expanduser()
    refuse_url(workdir)
    config = load_config(args.config, config_overrides(args.unknown_flags), stored_edition(workdir))

    # These take seconds to import, which a mistake in the flags should not cost.
    from qdmr_jax.layers import backend
    from qdmr_jax.layers.compilation import keep_compiled_programs
    from qdmr_jax.training import processes
    from qdmr_jax.training.stop_signals import Stopped

    keep_compiled_programs()
    processes.join(processes.Membership(*membership) if membership else None)
    processes.check_alike("configs", config.to_dict())
    if backend.is_host():
        use_huge_pages()
    try:
        _train(config, workdir)
    except Stopped as stop:
        return stop.exit_status
    if processes.is_lead():
        print(workdir)
    return 0
