"""The values that settings may take, the default first. Light enough to load as QGIS starts."""

# Modules of `training.tasks`, and of `training.methods`.
TASKS = ("classification", "regression")
METHODS = ("joint", "ensemble", "classical", "multiclass")
SOLVERS = ("local", "neal", "dwave", "dwave-emulated", "tabu", "sqa", "random")
TOPOLOGIES = ("pegasus", "zephyr", "chimera")
SMOOTHINGS = ("normal", "off", "strong")
TEXTURES = ("auto", "on", "off")
MAP_KINDS = ("auto", "classes", "continuous")
KERNELS = ("rbf", "linear")
VARIABLES = ("chlorophyll", "generic", "suspended", "secchi")
BUILT_IN = ("ocean", "lakes")
STARTS = ("auto", "none", *BUILT_IN)
WATER_MASKS = ("auto", "off", "on")
OCX_USES = ("auto", "on", "off")
# The QSVR paper's methods 1 to 6 are, in order: inverse-mse, softmax-mse, inverse-log-cosh,
# softmax-log-cosh, best and mean.
COMBINATIONS = (
    "best",
    "mean",
    "inverse-mse",
    "softmax-mse",
    "inverse-log-cosh",
    "softmax-log-cosh",
)

# Enough for a scene's model, and a small share of any paid plan.
QPU_BUDGET_SECONDS = 10.0
# Accuracy hardly rises past these, while training time does.
SAMPLES_PER_CLASS = 1000
REGRESSION_SAMPLES = 5000
# A table of this size still opens quickly in QGIS.
EXTRACTED_PER_CLASS = 10_000
CHANGE_ODDS = 5.0  # for another class, before Update map changes a patch
SUGGESTED_SITES = 10  # a few minutes' labelling
SUGGESTED_FIELD = "suggested"  # it marks the samples that were drawn where a map was in doubt
# Ocean-colour sensors' namesake bands lie within this of each other.
WAVELENGTH_TOLERANCE_NM = 10.0
