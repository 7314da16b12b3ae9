"""qdmr-jax train, and launch/train.py."""

import argparse
from pathlib import Path

from qdmr_jax.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="NAME[:VARIANT+...]",
        help="break, tiny, or a Python file that defines get_config",
    )
    parser.add_argument(
        "--workdir", type=Path, metavar="DIR", help="default: workdirs/NAME; a run there is resumed"
    )
    parser.epilog = "Change any value of the config with --config.KEY=VALUE."
    parser.set_defaults(unknown_flags=[])


def config_overrides(flags: list[str]) -> dict[str, str]:
    """Reads `--config.KEY=VALUE` and `--config.KEY VALUE`."""
    overrides, remaining = {}, iter(flags)
    for flag in remaining:
        key, equals, value = flag.removeprefix("--config.").partition("=")
        if not flag.startswith("--config.") or not (equals or (value := next(remaining, ""))):
            raise InputError(f"cannot read {flag}; write --config.KEY=VALUE")
        overrides[key] = value
    return overrides


def run(args: argparse.Namespace) -> int:
    from qdmr_jax.training.config_loading import load_config

    config = load_config(args.config, config_overrides(args.unknown_flags))
    name, _, variants = args.config.partition(":")
    workdir = args.workdir or Path("workdirs", "-".join(filter(None, [Path(name).stem, variants])))

    # These take seconds to import, which a mistake in the flags should not cost.
    from qdmr_jax.models.compilation import keep_compiled_programs
    from qdmr_jax.training.loop import train
    from qdmr_jax.training.mesh import make_mesh
    from qdmr_jax.training.transition_task import TransitionTask

    keep_compiled_programs()
    mesh = make_mesh()
    train(TransitionTask(config, row_multiple=mesh.size), config, mesh, workdir)
    print(workdir)
    return 0
