"""The models that `--model` names, and model files as the commands use them."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import artgrove
from artgrove.cli import console
from artgrove.io.locks import lock_file
from artgrove.io.signatures import holds_model

if TYPE_CHECKING:
    from artgrove.io.options import Origin

# For each name, the estimator that serves each task. A task's default is the first that serves it.
MODELS = {
    "grove": {"classification": "GroveClassifier", "regression": "GroveRegressor"},
    "hierarchy": {"classification": "HierarchyClassifier"},
    "pass": {"regression": "PASSRegressor"},
    "artmap": {"classification": "FuzzyARTMAPClassifier", "regression": "FuzzyARTMAPRegressor"},
}


def choose_model(name: str | None, task: str) -> str:
    serving = [candidate for candidate, estimators in MODELS.items() if task in estimators]
    if name is not None and name not in serving:
        raise ValueError(f"For {task}, --model is one of {', '.join(serving)}; not {name!r}.")
    return name or serving[0]


def name_of(model: Any) -> str:
    """As `--model` has it, or else the name of its class."""
    kind = type(model).__name__
    return next((name for name, kinds in MODELS.items() if kind in kinds.values()), kind)


def new_model(name: str, task: str, seed: int) -> Any:
    return _on_all_cores(getattr(artgrove, MODELS[name][task])(random_state=seed))


def with_options(model: Any, **options: Any) -> Any:
    """Set the parameters whose flags, of the same names, were given."""
    given = {name: value for name, value in options.items() if value}
    if given.pop("no_boosting", False):
        given["boosting"] = False
    if unknown := given.keys() - model.get_params(deep=False).keys():
        flag = unknown.pop().replace("_", "-").replace("boosting", "no-boosting")
        raise ValueError(f"--{flag} does not apply to a {type(model).__name__}.")
    return model.set_params(**given)


def check_model_input(path: Path) -> None:
    path.stat()  # an absent file gets the system's own words
    if path.is_dir() or (path.is_file() and not holds_model(path)):
        raise ValueError(f"{path} is not an artgrove model file. Give MODEL first, and then DATA.")


def load_model(path: Path) -> Any:
    check_model_input(path)
    return _on_all_cores(artgrove.load(path))


def need_classifier(model: Any, path: Path, purpose: str) -> None:
    if not hasattr(model, "classes_"):
        raise ValueError(
            f"{purpose} needs a classifier, but {path} holds a {type(model).__name__}."
        )


def need_reasons(model: Any, path: Path, purpose: str) -> None:
    if not hasattr(model, "explain"):
        raise ValueError(
            f"{purpose} needs a classifier or a grove, but {path} holds a {type(model).__name__}."
        )


def save_model(model: Any, origin: "Origin", path: Path) -> None:
    model.state_.origin = origin
    old = path.stat() if path.exists() else None
    artgrove.save(model, path)
    new = path.stat()
    if old and old.st_mode != new.st_mode:
        console.note(
            f"{path} now has mode {new.st_mode & 0o777:o}, not {old.st_mode & 0o777:o}. A model "
            "holds rows, so it is closed to people who could not read them before."
        )
    if old and old.st_uid != new.st_uid:
        console.note(f"{path} was another user's, and is now yours.")


def _on_all_cores(model: Any) -> Any:
    if getattr(model, "n_jobs", 1) is None:
        model.n_jobs = -1
    return model


def sole_writer(path: Path) -> AbstractContextManager[None]:
    """Wait until no other command is writing this model file, and keep the others waiting."""
    model = path.resolve()
    waiting = partial(console.note, f"Waiting for another command to finish with {path}.")
    return lock_file(model.with_name(f".{model.name}.lock"), waiting)
