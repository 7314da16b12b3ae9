"""qdmr-jax sweep, and launch/sweep.py."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from qdmr_jax.cli.main import main
from qdmr_jax.cli.train import add_config_arguments, config_overrides, default_workdir
from qdmr_jax.errors import InputError
from qdmr_jax.io.output import refuse_url

if TYPE_CHECKING:
    from qdmr_jax.training.sweep import PlannedRun

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument(
        "--variants",
        default="default",
        metavar="A,B+C",
        help="`default` is the config as it is; OTHER:A is a variant of another config",
    )
    parser.add_argument("--seeds", metavar="0,1,2", help="default: the config's seed")
    parser.add_argument(
        "--repeat", metavar="A,B", help="the variants that get every seed; the rest get the first"
    )
    parser.add_argument(
        "--grid", action="append", default=[], metavar="KEY=V1,V2", help="repeat for more keys"
    )
    parser.add_argument(
        "--workdir", type=Path, metavar="DIR", help="holds the runs; default: workdirs/NAME-sweep"
    )
    parser.add_argument("--cluster", choices=("local", "slurm"), default="local")
    parser.add_argument(
        "--slurm",
        action="append",
        default=[],
        metavar="OPTION[=VALUE]",
        help="an sbatch option for each run, such as gpus-per-node=1; repeat for more",
    )


def _listed(text: str, flag: str) -> list[str]:
    values = [value.strip() for value in text.split(",") if value.strip()]
    if not values:
        raise InputError(f"{flag} has no values; separate them with commas")
    return values


def _grid(args: argparse.Namespace) -> dict[str, list[str]]:
    grid = {} if args.seeds is None else {"seed": _listed(args.seeds, "--seeds")}
    for entry in args.grid:
        key, equals, values = entry.removeprefix("config.").partition("=")
        if not equals:
            raise InputError(f"cannot read --grid={entry}; write --grid=KEY=V1,V2")
        if key.strip() in grid:
            raise InputError(f"{key} is swept twice; give all its values in one flag")
        grid[key.strip()] = _listed(values, f"--grid={key}")
    return grid


def _run_here(runs: Sequence["PlannedRun"]) -> int:
    """One after another, each on all the devices. A failure does not hold up the rest."""
    import jax

    failed = []
    for number, planned in enumerate(runs, 1):
        logger.info("Run %d of %d: %s", number, len(runs), planned.workdir)
        try:
            status = main(["train", *planned.train_flags()])
        except jax.errors.JaxRuntimeError as error:  # such as running out of memory
            logger.error("%s", error)
            status = 1
        if status > 128:  # stopped by a signal
            return status
        if status:
            failed.append(planned.workdir.name)
        jax.clear_caches()
    if failed:
        logger.error("%d of %d runs failed: %s", len(failed), len(runs), "; ".join(failed))
    return 1 if failed else 0


def run(args: argparse.Namespace) -> int:
    if args.slurm and args.cluster != "slurm":
        raise InputError("--slurm has no effect on a local sweep; add --cluster=slurm")
    variants, grid = _listed(args.variants, "--variants"), _grid(args)
    repeated = None if args.repeat is None else _listed(args.repeat, "--repeat")
    overrides = config_overrides(args.unknown_flags)
    folder = (args.workdir or Path(f"{default_workdir(args.config)}-sweep")).expanduser()
    refuse_url(folder)

    from qdmr_jax.training.sweep import plan_sweep  # loads JAX, which --help should not
    from qdmr_jax.training.workdir import is_in_use

    runs = plan_sweep(args.config, variants, grid, overrides, folder, repeated)
    unfinished = [planned for planned in runs if not planned.is_finished()]
    idle = [planned for planned in unfinished if not is_in_use(planned.workdir)]
    finished, running = len(runs) - len(unfinished), len(unfinished) - len(idle)
    logger.info("Of %d runs, %d are finished and %d are running", len(runs), finished, running)
    if args.cluster == "local":
        return _run_here(idle)

    from qdmr_jax.cli.slurm import submit

    submit(idle, folder, args.slurm)
    return 0
