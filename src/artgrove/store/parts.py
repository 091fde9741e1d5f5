"""Format 2, written down: every kind of part that a model file holds, and its fields.

A class may have fields that are not listed here. They are not saved, and load with their defaults.
Once the format is released, a change to this table needs a new number and a migration.
"""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from numpy import bool_, float32, float64, int16, int32, int64, uint8

FORMAT = 2
LABELS, ESTIMATOR = "labels", "estimator"


class Part(NamedTuple):
    """Each field's type is one of these.

    - a NumPy type, for an array of it; or bool, int, float or str
    - a set of the texts that are allowed
    - `[type]` for a list, and `(type,)` for a tuple
    - the kind of another part, LABELS or ESTIMATOR
    - `Maybe(type)`, which may also be null
    """

    owner: str  # a class with the fields as attributes, or else with `to_named` and `from_named`
    predictor: dict[str, Any]
    training: dict[str, Any] = {}  # noqa: RUF012

    def owner_class(self) -> Any:
        """Imported only now, so that a file costs no more imports than its own parts."""
        return resolve_name(f"artgrove.{self.owner}")


class Maybe(NamedTuple):
    type: Any


def _all(kind: Any, names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), kind)


_STATE = {"schema": "schema", "origin": Maybe("origin")}
_STATE |= {"profile": Maybe("profile"), "history": Maybe("history")}
_STATE |= {"level_counts": Maybe("level_counts")}
_CLASSIFIER = _STATE | {"classes": LABELS}
_REGRESSOR = _STATE | _all(Maybe(float), "width coverage")
_REGRESSOR |= {"misses": float64, "background": float}
_REGRESSOR_TRAINING = {"sample": "rows"} | _all(int, "seen unreviewed seed")
_GROVE = _CLASSIFIER | {"learner": "learner", "class_weights": float64}
_GROVE |= {"slow": Maybe("slow_stage"), "background": Maybe("background")}
_GROVE |= {"known": Maybe("known_rows"), "marginals": Maybe("marginals")}
_GROVE |= {"memory": Maybe("short_term_memory")}
_GROVE_TRAINING = {"detector": "drift_detector", "seed": int, "kept": Maybe("kept_rows")}
_GROVE_TRAINING |= {"pending": "pending_rows"}

# The kinds of state that each estimator may have.
STATES = {
    "FuzzyART": ["art"],
    "FuzzyARTMAPClassifier": ["artmap"],
    "FuzzyARTMAPRegressor": ["artmap_regressor"],
    "GroveClassifier": ["grove"],
    "GroveRegressor": ["grove_regressor"],
    "HierarchyClassifier": ["grove", "estimator_hierarchy"],
    "HierarchyClusterer": ["clusters"],
    "PASSRegressor": ["pass_regressor"],
    "StepwiseSelector": ["selector"],
}

PARTS = {
    # Columns and features
    "schema": Part(
        "encoding.schema:Schema",
        {
            "columns": ("column",),
            "named": bool,
            "numbered": bool,
            "derivations": Maybe(("derivation",)),
        },
    ),
    "column": Part(
        "encoding.column:Column",
        {"name": str, "levels": (str,)}
        | {"type": {"number", "boolean", "date", "category", "text", "vector", "empty"}},
    ),
    "derivation": Part(
        "encoding.derivation:Derivation",
        {"source": int, "type": {"date", "categorical", "vector", "words"}, "size": int}
        | {"order": (str,), "zone": str, "offset": float, "since": (int,)}
        | _all((float,), "least greatest"),
    ),
    "origin": Part(
        "io.options:Origin",
        {"target": Maybe(str), "missing": (str,), "units": ("unit",), "separator": str}
        | {"decimal": Maybe({"point", "comma"}), "dates": Maybe({"day-first", "month-first"})}
        | {"lookalikes": Maybe({"merge", "keep"}), "last_year": Maybe(int)},
    ),
    "unit": Part("io.options:Unit", _all(str, "column symbol")),
    "profile": Part("core.profile:Profile", {"values": float64, "advancing": bool_, "rows": int}),
    "level_counts": Part("core.level_counts:LevelCounts", _all(int64, "sizes rows")),
    "history": Part(
        "core.history:History", {"held_out": str, "updates": (str,), "positive": Maybe(str)}
    ),
    "coding": Part(
        "encoding.features:Coding",
        _all(int64, "column role") | _all(float64, "argument knots heights weight"),
    ),
    "reference_rows": Part(
        "novelty.reference_rows:ReferenceRows",
        {"grid": "coding", "points": int16, "budget": int, "shape": "novelty_shape"}
        | {"checkpoint": Maybe("novelty_checkpoint")}
        | _all(float64, "ends relevance rates")
        | _all(int64, "labels class_rows"),
    ),
    "novelty_checkpoint": Part(
        "novelty.reference_rows:Checkpoint", {"size": int, "class_rows": int64, "ends": float64}
    ),
    "novelty_shape": Part(
        "novelty.scorer:Shape", _all(float, "next_class centre slack least_spread")
    ),
    # Networks
    "art": Part(
        "art.clusterer:ClustererState",
        _STATE | {"network": "network", "epochs": int, "assigned": int64},
    ),
    "artmap": Part(
        "art.classifier:ArtmapState",
        _CLASSIFIER
        | {"network": "network", "reference_rows": Maybe("reference_rows"), "doubt": float}
        | _all(int, "winners vote epochs"),
        {"losses": float64, "seen": int, "next_review": int},
    ),
    "network": Part(
        "art.network:Network",
        {"coding": "coding", "weber": bool, "alpha": float, "rule": "learning_rule", "label": int64}
        | _all(float64, "corners counts"),
    ),
    "learning_rule": Part(
        "kernels.learning:Rule",
        _all(float, "vigilance beta")
        | _all(bool, "match_minus natural count_labels")
        | {"budget": int},
    ),
    # Trees
    "grove": Part("grove.state:GroveState", _GROVE, _GROVE_TRAINING),
    "grove_regressor": Part(
        "grove.regressor_state:GroveRegressorState",
        _GROVE | {"bins": "target_bins", "calibration": "calibration"},
        _GROVE_TRAINING,
    ),
    "target_bins": Part(
        "grove.regressor_state:TargetBins",
        _all(float, "origin spread least") | _all(float64, "edges means"),
    ),
    "calibration": Part(
        "grove.calibration:Calibration",
        {"trees": Maybe("boosted_trees"), "scale": float}
        | _all(float64, "predictions errors")
        | _all(Maybe(float), "width coverage"),
    ),
    "background": Part(
        "grove.background:Background",
        _all(float64, "values weights") | {"missing": int64, "closed": bool_},
    ),
    "kept_rows": Part(
        "grove.kept_rows:KeptRows",
        {"table": float64, "streaming": bool, "hashes": int32, "class_rows": int64}
        | _all(int, "fitted_on sampled"),
    ),
    "short_term_memory": Part(
        "grove.short_term:ShortTermMemory",
        {"numeric": bool}
        | _all(int16, "rows metric")
        | _all(float64, "targets weights coefficients centre running stacking"),
        _all(float64, "covariance matrix"),
    ),
    "pending_rows": Part(
        "grove.pending_rows:PendingRows",
        {"table": float64, "errors": int64, "votes": [float32]} | _all(int, "count observed"),
    ),
    "learner": Part(
        "grove.learner:Learner",
        {"ensemble": "ensemble", "reference_rows": "reference_rows"}
        | {"class_rows": int64, "held_out_score": Maybe(float)},
        {"unit": float, "recent_rows": float64, "first_rows": Maybe("first_rows")}
        | {"reweigh_at": int},
    ),
    "first_rows": Part(
        "grove.learner:FirstRows",
        _all(float64, "matrix weights") | {"labels": int64, "fitted_on": int},
    ),
    "drift_detector": Part(
        "grove.drift:DriftDetector",
        {"rows": int, "alarmed": bool, "challenger": Maybe("learner")}
        | _all(float, "recent settled lowest lead"),
    ),
    "ensemble": Part(
        "grove.ensemble:Ensemble",
        {"forest": "forest", "groups": ["voters"], "stacking": "stacking", "classes": int},
        {"budget": int},
    ),
    "voters": Part("grove.ensemble:Voters", {"settings": "tree_settings", "roots": int64}),
    "tree_settings": Part(
        "trees.settings:TreeSettings",
        _all(int, "splitter n_candidates leaf_rows max_depth pure_rows")
        | {"homogeneity": float, "cap": float, "classic": bool},
    ),
    "stacking": Part(
        "grove.stacking:Stacking",
        {"weights": float64} | _all(float, "power floor doubt"),
        _all(float64, "errors losses"),
    ),
    "forest": Part(
        "trees.forest:Forest",
        {"quantizer": "quantizer", "importance": float64, "classic": bool}
        | _all(float, "alpha near")
        | _all(int, "narrow_rows broad_rows")
        | _all(int32, "node_kind node_test node_level first_child first_box node_rows terms")
        | _all(int32, "box_label next_box box_size box_row")
        | _all(int16, "tally_labels rows corners metrics")
        | _all(float32, "tallies mass"),
        {"random": int64},
    ),
    "quantizer": Part("trees.quantizer:Quantizer", {"coding": "coding", "widest": int}),
    "clusters": Part(
        "hierarchy.clusterer:ClustersState", _STATE | {"forest": "forest", "assigned": int64}
    ),
    "estimator_hierarchy": Part(
        "hierarchy.estimator_state:EstimatorTreeState",
        _CLASSIFIER
        | {"tree": "estimator_tree", "reference_rows": "reference_rows", "weighs_rows": bool}
        | {"class_weights": float64, "marginals": Maybe("marginals")},
        {"seed": int},
    ),
    "estimator_tree": Part(
        "hierarchy.estimator_tree:EstimatorTree",
        {"names": [str], "parents": int64, "members": ["member"]}
        | {"coding": "coding", "is_taxonomy": bool},
    ),
    "member": Part(
        "hierarchy.estimator_tree:Member",
        {"node": int, "columns": bool_, "estimator": Maybe(ESTIMATOR), "only": int},
    ),
    # The slow stage
    "slow_stage": Part(
        "boosting.stage:SlowStage",
        {
            "loss": int,
            "classes": int64,
            "weights": "stage_weights",
            "start": float64,
            "floor": float,
        }
        | {"importance": float64}
        | {"trees": ["boosted_trees"], "statistics": "level_statistics", "linear": Maybe("linear")},
    ),
    "stage_weights": Part(
        "boosting.stage_weights:StageWeights",
        _all(float64, "weights centre bias"),
        {"curvature": float64, "precision": float, "lead": float},
    ),
    "boosted_trees": Part(
        "trees.boosted:BoostedTrees",
        {"importance": float64, "values": float32}
        | _all(int64, "features starts")
        | _all(int32, "node_kind node_test node_level first_child terms"),
    ),
    "marginals": Part("explain.marginals:Marginals", {"values": float64, "rows": int}),
    "known_rows": Part(
        "grove.known_rows:KnownRows", {"keys": int64, "sums": float64, "prior_rows": float}
    ),
    "level_statistics": Part(
        "boosting.levels:LevelStatistics", _all(int64, "terms keys") | {"values": int16}
    ),
    "linear": Part(
        "boosting.linear:LinearModel",
        _all(int64, "features terms texts keys")
        | _all(float32, "scaling scales coefficients")
        | {"offset": float64, "straight": int},
    ),
    # Regressors
    "artmap_regressor": Part(
        "intervals.regressor:RegressorState",
        _REGRESSOR | {"model": "voter_ensemble"},
        _REGRESSOR_TRAINING,
    ),
    "pass_regressor": Part(
        "intervals.regressor:RegressorState", _REGRESSOR | {"model": "pass"}, _REGRESSOR_TRAINING
    ),
    "rows": Part("intervals.regressor:Rows", _all(float64, "matrix y")),
    "grid": Part("intervals.grid:Grid", _all(float64, "edges scores")),
    "voter_ensemble": Part(
        "art.regressor_voters:VoterEnsemble",
        {"grid": "grid", "voters": ["voter"], "vigilant": bool, "bandwidth": float}
        | {"columns": Maybe(int64), "condensed": bool}
        | _all(int, "winners sharpness")
        | _all(float64, "beliefs weights"),
    ),
    "voter": Part("art.regressor_voters:Voter", _all("network", "inputs outputs")),
    "pass": Part(
        "classifier_system.regressor:PassModel",
        {"system": "system", "rules": "rule_set", "condensed": bool},
    ),
    "system": Part(
        "classifier_system.system:System",
        {"binning": "binning", "population": "population", "constants": "constants"}
        | {"curve": float64, "trials": int}
        | _all(float, "width least greatest right"),
    ),
    "binning": Part("encoding.binning:Binning", {"ordered": bool_, "marks": float64}),
    "population": Part(
        "classifier_system.kernels.population:Population",
        {"alive": bool_, "exception_bins": uint8}
        | _all(int64, "masks n_exceptions")
        | _all(float64, "centre strength exception_targets"),
    ),
    "constants": Part(
        "classifier_system.kernels.population:Constants",
        _all(float, "bid_rate bid_specificity bid_power auction_specificity")
        | _all(float, "tax reward penalty initial_strength"),
    ),
    "rule_set": Part(
        "classifier_system.rule_set:RuleSet",
        {"grid": "grid", "masks": int64, "winners": int}
        | _all(float64, "strength shifts outcomes knots"),
    ),
    "selector": Part(
        "selection.selector:SelectorState",
        _STATE | {"subsets": bool_, "chosen": int} | _all(float64, "scores noise"),
    ),
}
# Fields whose attribute has another name. An entry here lets a rename leave the files alone.
ATTRIBUTES = {
    ("column", "type"): "kind",
    ("derivation", "type"): "kind",
    ("schema", "columns"): "inputs",
}
