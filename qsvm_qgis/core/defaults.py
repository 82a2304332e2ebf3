"""The values that settings may take, the default first. Light enough to load as QGIS starts."""

TASKS = ("classification", "regression")
METHODS = ("joint", "ensemble", "classical", "multiclass")  # modules of `training.methods`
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

QPU_BUDGET_SECONDS = 10.0  # enough for a scene's model, and a small share of any paid plan
# With more samples than these, training takes longer but accuracy hardly rises.
SAMPLES_PER_CLASS = 1000
REGRESSION_SAMPLES = 5000
EXTRACTED_PER_CLASS = 10_000  # a table of this size still opens quickly in QGIS
CHANGE_ODDS = 5.0  # the odds that another class needs before Update map changes a patch
SUGGESTED_SITES = 10  # a few minutes' labelling
SUGGESTED_FIELD = "suggested"  # it marks the samples that were drawn where a map was in doubt
WAVELENGTH_TOLERANCE_NM = 10.0  # matching bands of ocean-colour sensors lie within this
