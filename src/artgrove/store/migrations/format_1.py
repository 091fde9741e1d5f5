"""Format 1 to format 2.

Format 1 named no kinds, referred to arrays by bare numbers, and left out the constants and the
stacking weights that answers depend on. They are written here as that release had them.
"""

from math import isnan
from typing import Any

import numpy as np
import scipy

Data = dict[str, Any]

_NOVELTY = {"next_class": 0.45, "centre": 0.15, "slack": 0.03, "least_spread": 0.5}
_POWERS = np.array([0.7, 1.0, 1.25, 1.5, 1.9, 2.4, 3.0], np.float32)
_NODE_COLUMNS = ("node_kind", "node_test", "node_level", "first_child", "first_box", "node_rows")
_BOX_COLUMNS = ("box_label", "next_box", "box_size")


def migrate(content: Data, arrays: dict[str, np.ndarray]) -> Data:
    """The sections are merged before they are read, so the first can hold both."""
    return {
        "format": 2,
        "predictor": _Migration(arrays).estimator(content["model"]),
        "training": {},
    }


class _Migration:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.arrays = arrays

    def part(self, kind: str, old: Data, arrays: str = "", **changed: Any) -> Data:
        """The old fields with the named arrays filled in. A field that is left over is ignored."""
        found = {name: self.arrays.pop(f"array_{old[name]}") for name in arrays.split()}
        return old | found | changed | {"kind": kind}

    def estimator(self, old: Data) -> Data:
        parameters = {name: self.parameter(value) for name, value in old["parameters"].items()}
        state = old["state"] and self.state(old["kind"], old["state"], parameters)
        return {"kind": old["kind"], "parameters": parameters, "state": state}

    def parameter(self, old: Any) -> Any:
        if not isinstance(old, dict):
            return old
        ((tag, content),) = old.items()
        if tag == "estimator":
            return self.estimator(content)
        if tag in ("generator", "array"):
            return self.parameter(content) | {"kind": "values" if tag == "array" else tag}
        items = [{"tuple": pair} for pair in content] if tag == "dict" else content
        return {"kind": tag, "items": list(map(self.parameter, items))}

    def state(self, estimator: str, old: Any, parameters: Data) -> Data:
        is_estimator_tree = False
        if estimator == "HierarchyClassifier":
            is_estimator_tree, old = old
        columns = [self.part("column", one, type=one["kind"]) for one in old["schema"]["columns"]]
        old = old | {
            "schema": self.part(
                "schema", old["schema"], columns=columns, derivations=None, numbered=False
            )
        }
        old |= {"profile": None, "history": None, "level_counts": None}
        if origin := old["origin"]:
            units = [self.part("unit", unit) for unit in origin["units"]]
            old["origin"] = self.part("origin", origin, units=units, last_year=None)
        if "classes" in old:
            old["classes"] = self.part("labels", old["classes"])
        if is_estimator_tree:
            return self.estimator_hierarchy(old, weighs_rows=parameters["class_weight"] is not None)
        match estimator:
            case "FuzzyART":
                return self.part("art", old, "assigned", network=self.network(old["network"]))
            case "FuzzyARTMAPClassifier":
                return self.artmap(old, parameters["n_winners"])
            case "FuzzyARTMAPRegressor":
                return self.regressor("artmap_regressor", old, self.voter_ensemble(old["model"]))
            case "PASSRegressor":
                return self.regressor("pass_regressor", old, self.pass_model(old["model"]))
            case "StepwiseSelector":
                return self.part("selector", old, "subsets scores noise")
            case "HierarchyClusterer":
                forest = self.forest(old, old["weber"])
                features = -(-len(forest["quantizer"]["coding"]["column"]) // 16) * 16
                forest |= {"importance": np.zeros(features), "random": np.zeros(1, np.int64)}
                return self.part("clusters", old, "assigned", forest=forest)
        challenger = old["watch"]["challenger"] and self.learner(old["watch"]["challenger"])
        detector = self.part("drift_detector", old["watch"], challenger=challenger)
        new = self.part("grove", old, learner=self.learner(old["learner"]), detector=detector)
        pending: Data = {"table": np.zeros((0, 0)), "errors": np.zeros((0, 0), np.int64)}
        pending |= {"votes": [], "count": 0, "observed": 0}
        return (
            new
            | {"class_weights": 1.0 * new["learner"]["class_rows"]}
            | {"pending": {"kind": "pending_rows"} | pending}
            | dict.fromkeys(["slow", "background", "kept", "known", "marginals", "memory"])
        )

    def coding(self, old: Data) -> Data:
        return self.part("coding", old, "column role argument knots heights weight")

    def reference_rows(self, old: Data) -> Data:
        arrays, shape = (
            "ends relevance points labels class_rows rates",
            self.part("novelty_shape", _NOVELTY),
        )
        grid = self.coding(old["grid"])
        return self.part("reference_rows", old, arrays, grid=grid, shape=shape, checkpoint=None)

    def network(self, old: Data) -> Data:
        coding, rule = self.coding(old["coding"]), self.part("learning_rule", old["rule"])
        return self.part("network", old, "corners label counts", coding=coding, rule=rule)

    def artmap(self, old: Data, winners: int) -> Data:
        new = self.part("artmap", old, "losses", network=self.network(old["network"]), doubt=0.004)
        new["reference_rows"] = old["landmarks"] and self.reference_rows(old["landmarks"])
        return new | {"winners": int(winners), "vote": int(new["losses"].argmin())}

    def learner(self, old: Data) -> Data:
        early, score = old["early"], old["held_out_score"]
        return self.part(
            "learner",
            old,
            "class_rows recent_rows",
            ensemble=self.ensemble(old["ensemble"]),
            reference_rows=self.reference_rows(old["landmarks"]),
            held_out_score=None if isnan(score) else score,
            first_rows=early
            and self.part(
                "first_rows", early, "matrix labels weights", fitted_on=early["planted_on"]
            ),
        )

    def ensemble(self, old: Data) -> Data:
        groups, classic = [], old["kinds"][0]["plan"]["classic"]
        for kind in old["kinds"]:
            settings = self.part(
                "tree_settings", kind["plan"], n_candidates=kind["plan"]["candidates"]
            )
            groups.append(self.part("voters", kind, "roots", settings=settings))
        new = self.part("ensemble", old, "importance chance", groups=groups)
        forest = self.forest(old, classic) | {
            "importance": new["importance"],
            "random": new["chance"],
        }
        stacking = self.part("stacking", old["blend"], "errors losses")
        if classic:
            stacking |= {"weights": np.eye(4)[:1], "power": 1.0, "floor": 0.0, "doubt": 0.0}
        else:
            stacking |= {"weights": _stacking_weights(stacking["errors"]), "floor": 0.01}
            stacking |= {"power": float(_POWERS[stacking["losses"].argmin()]), "doubt": 0.001}
        return new | {"forest": forest, "stacking": stacking}

    def forest(self, owner: Data, classic: bool) -> Data:
        arrays = "nodes tally_labels tallies corners boxes mass metrics terms"
        new = self.part("forest", owner["forest"], arrays, classic=classic, near=0.003)
        new |= {"alpha": 1e-4 if classic else 0.3, "narrow_rows": 6, "broad_rows": 32}
        new |= zip(_NODE_COLUMNS, new["nodes"].T, strict=True)
        new |= zip(_BOX_COLUMNS, new["boxes"].T, strict=True)
        new |= {"box_row": np.full(len(new["mass"]), -1, np.int32), "rows": new["corners"][:0, 0]}
        coding = self.coding(owner["space"]["coding"])
        return new | {"quantizer": self.part("quantizer", owner["space"], coding=coding)}

    def estimator_hierarchy(self, old: Data, weighs_rows: bool) -> Data:
        committee, reference = old["committee"], self.reference_rows(old["landmarks"])
        members = [
            self.part("member", one, "columns", estimator=self.parameter(one["estimator"]))
            for one in committee["members"]
        ]
        coding = self.coding(committee["inputs"]["coding"])
        tree = self.part("estimator_tree", committee, "parents", members=members, coding=coding)
        return self.part(
            "estimator_hierarchy", old, tree=tree, reference_rows=reference, weighs_rows=weighs_rows
        ) | {"class_weights": 1.0 * reference["class_rows"], "marginals": None}

    def regressor(self, kind: str, old: Data, model: Data) -> Data:
        sample = self.part("rows", old["sample"], "matrix y")
        return self.part(kind, old, "misses", sample=sample, model=model, background=1e-4)

    def grid(self, owner: Data) -> Data:
        return self.part("grid", owner["grid"], "edges scores")

    def voter_ensemble(self, old: Data) -> Data:
        voters = [
            {"kind": "voter"} | {module: self.network(one[module]) for module in one}
            for one in old["voters"]
        ]
        return self.part(
            "voter_ensemble",
            old,
            "beliefs weights",
            grid=self.grid(old),
            voters=voters,
            sharpness=3,
            columns=None,
            condensed=False,
        )

    def pass_model(self, old: Data) -> Data:
        system, arrays = old["system"], "masks strength shifts outcomes knots"
        rules = self.part("rule_set", old["rules"], arrays, grid=self.grid(old["rules"]))
        system = self.part(
            "system",
            system,
            "curve",
            binning=self.part("binning", system["binning"], "ordered marks"),
            population=self.part(
                "population", system["population"], " ".join(system["population"])
            ),
            constants=self.part("constants", system["economy"]),
        )
        return self.part("pass", old, system=system, rules=rules)


def _stacking_weights(errors: np.ndarray) -> np.ndarray:
    """What format 1 solved for each time that a file was loaded."""
    size = len(errors)
    away = np.eye(size) - np.tile([0.5, 0.25, 0.2, 0.05], size // 4)[:, None] / (size // 4)
    root = np.linalg.cholesky(errors + 8 * away.T @ away + 1e-3 * np.eye(size)).T
    weights = scipy.optimize.nnls(
        np.vstack([root / root.max(), np.ones(size)]), np.eye(size + 1)[-1]
    )[0]
    weights[weights < 0.02 * weights.sum()] = 0
    return (weights / weights.sum()).reshape(-1, 4)
