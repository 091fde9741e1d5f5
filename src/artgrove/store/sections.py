"""A model's data as its two sections, which nest alike, and as one tree again."""

from typing import Any

from artgrove.store.parts import PARTS


def split(data: Any) -> tuple[Any, Any]:
    """What answers depend on, and what only `partial_fit` needs: None if there is no such thing."""
    if isinstance(data, list) and data and isinstance(data[0], dict):
        predictors, trainings = zip(*map(split, data), strict=True)
        return list(predictors), list(trainings) if any(trainings) else None
    if not isinstance(data, dict) or "kind" not in data:
        return data, None
    own = PARTS[data["kind"]].training if data["kind"] in PARTS else {}
    pairs = {name: split(value) for name, value in data.items() if name not in own}
    training = {name: data[name] for name in own}
    training |= {name: pair[1] for name, pair in pairs.items() if pair[1]}
    predictor = {name: pair[0] for name, pair in pairs.items()}
    return predictor, {"kind": data["kind"]} | training if training else None


def merge(predictor: Any, training: Any) -> Any:
    if isinstance(predictor, dict) and isinstance(training, dict):
        return training | {name: merge(own, training.get(name)) for name, own in predictor.items()}
    if isinstance(predictor, list) and isinstance(training, list):
        return [merge(*pair) for pair in zip(predictor, training, strict=True)]
    return predictor
