"""The runs of a sweep: variants times a grid of values times seeds."""

import dataclasses
import hashlib
import itertools
import math
import urllib.parse
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ml_collections import ConfigDict

from qdmr_jax.errors import InputError
from qdmr_jax.storage.decoded import is_owed
from qdmr_jax.storage.progress import newest_progress
from qdmr_jax.training.config_loading import config_keys, flatten, load_config
from qdmr_jax.training.workdir import check_workdir, stored_edition

NO_VARIANT = "default"
_MAX_RUNS = 1000  # Slurm's default limit on an array
_MAX_NAME = 200  # file systems allow 255 bytes


@dataclasses.dataclass(frozen=True)
class PlannedRun:
    config_spec: str
    overrides: Mapping[str, str]
    config: ConfigDict
    workdir: Path

    def train_flags(self) -> list[str]:
        overrides = (f"--config.{key}={value}" for key, value in self.overrides.items())
        return [f"--config={self.config_spec}", f"--workdir={self.workdir}", *overrides]

    def is_finished(self) -> bool:
        progress, config = newest_progress(self.workdir), flatten(self.config.to_dict())
        if progress is None or not progress.is_over(config):
            return False
        return not is_owed(self.workdir, config, progress)


def plan_sweep(
    config_spec: str,
    variants: Sequence[str],
    grid: Mapping[str, Sequence[str]],
    overrides: Mapping[str, str],
    folder: Path,
    repeated: Collection[str] | None = None,
) -> list[PlannedRun]:
    """Checks every run's config and workdir, so that a mistake is found before any run starts.

    Variants that are not `repeated` get only the first seed.
    """
    if twice := grid.keys() & overrides.keys():
        raise InputError(f"{min(twice)} is both swept and fixed; give it once")
    if (count := len(variants) * math.prod(map(len, grid.values()))) > _MAX_RUNS:
        raise InputError(f"the sweep has {count:,} runs and the limit is {_MAX_RUNS:,}; split it")
    if repeated and "seed" not in grid:
        raise InputError("--repeat has no effect with one seed; add --seeds")
    if strays := set(repeated or ()) - set(variants):
        raise InputError(f"--repeat names {min(strays)}; add it to --variants, or leave it out")
    systems = {variant: _system(config_spec, variant) for variant in variants}
    own_keys = {spec: config_keys(spec) for _, spec in systems.values()}
    keys = sorted(grid, key=lambda key: (key == "seed", key))
    runs: dict[Path, PlannedRun] = {}
    for variant, *values in itertools.product(variants, *(grid[key] for key in keys)):
        if repeated and variant not in repeated and values[-1] != grid["seed"][0]:
            continue
        label, spec = systems[variant]
        # A fixed value goes to the configs that have its key. One that none has is a mistake.
        foreign = set().union(*own_keys.values()) - own_keys[spec]
        settings = {key: value for key, value in overrides.items() if key not in foreign}
        settings |= dict(zip(keys, values, strict=True))
        config = load_config(spec, settings)
        # Named by the values as read, so that 1e-3 and 0.001 are one run.
        flat = flatten(config.to_dict())
        named = {key: flat[key] for key in (*keys, "seed")}
        workdir = folder / _folder_name(label, named)
        if (edition := stored_edition(workdir)) != config.edition:
            config = load_config(spec, settings, edition)
        check_workdir(workdir, config)
        if workdir in runs and runs[workdir].config_spec != spec:
            raise InputError(f"two configs would share {workdir}; rename one of their files")
        runs[workdir] = PlannedRun(spec, settings, config, workdir)
    return list(runs.values())


def _system(config_spec: str, entry: str) -> tuple[str, str]:
    """The name and the config of an entry of --variants. --config's own variants come first."""
    name, _, common = config_spec.partition(":")
    other, _, variant = entry.rpartition(":")
    own = "" if variant == NO_VARIANT else variant
    chosen = "+".join(filter(None, [common, own]))
    label = "-".join(filter(None, [Path(other).stem, own])) or NO_VARIANT
    return label, ":".join(filter(None, [other or name, chosen]))


def _folder_name(variant: str, values: Mapping[str, object]) -> str:
    *parts, seed = [variant, *(f"{key}={value}" for key, value in values.items())]
    name = urllib.parse.quote(",".join(parts), safe="+,=")
    if len(name) > _MAX_NAME:
        name = f"{name[:_MAX_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return f"{name},{seed}"
