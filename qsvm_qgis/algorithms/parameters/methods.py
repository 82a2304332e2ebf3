"""The parameters that say how a model is trained, and the outputs of training."""

from qsvm_qgis.algorithms.parameters import data, declare, maps
from qsvm_qgis.core import defaults

METHOD = declare.choice("METHOD", "Method", defaults.METHODS).help(
    "Keep joint unless you are studying the methods. It solves many small QUBOs, and ends close "
    "to a classical SVM. With few bands, it takes its kernel from a classical pilot SVM, which "
    "alone gives nearly the same map. ensemble is the published method, which averages models of "
    "subsets. classical is scikit-learn's SVM, with no QUBO. multiclass solves one large QUBO for "
    "up to 24 classes: it is for testing solvers, and maps less well."
)
SOLVER = declare.choice("SOLVER", "Solver", defaults.SOLVERS).help(
    "What solves the QUBOs. dwave is a D-Wave quantum annealer (QPU), and needs an account. The "
    "others are classical: local and neal are simulated annealing, dwave-emulated anneals on a "
    "QPU's graph, sqa simulates quantum annealing, tabu is tabu search, and random returns random "
    "bits, as a control. dwave and dwave-emulated report that control beside their own result. "
    "All except local also solve the validation folds."
)
HYPERPARAMETERS = (
    declare.choice("KERNEL", "Kernel", defaults.KERNELS).help("rbf suits nearly all spectra."),
    declare.number("C", "Cost (C)").help(
        "A higher cost fits the samples more closely. If empty, it is tuned; multiclass uses 1."
    ),
    declare.number("GAMMA", "Gamma (γ)").help(
        "A higher gamma narrows the rbf kernel, which works on standardised bands. If empty, it "
        "is tuned."
    ),
    data.SEED,
)
BALANCE = declare.flag("BALANCE", "Balance the classes").help(
    "Gives each class the same total weight. More of a rare class is found, with more false "
    "positives."
)
START_FROM = declare.choice("START_FROM", "Built-in model to start from", defaults.STARTS).help(
    "Corrects a built-in chlorophyll model for your water, which takes as few as three stations. "
    "auto does this if there are under 50 stations and the bands allow it."
)
REGRESSION = (
    declare.choice("OCX", "Build on NASA's OCx", defaults.OCX_USES).help(
        "Learns chlorophyll as a correction to the OCx band ratio. auto does this if the bands "
        "allow it, unless validation is clearly better without it."
    ),
    declare.number("EPSILON", "Epsilon (ε)").help(
        "Smaller errors are ignored in training. It is in standard deviations of the variable, "
        "and 0.05 if empty."
    ),
    declare.number("BETA", "Penalty β").help(
        "For ensemble: the penalty that keeps one of a sample's two coefficients at 0. If empty, "
        "it is 20."
    ),
    declare.choice("COMBINATION", "Combination of solutions", defaults.COMBINATIONS).help(
        "For ensemble: take the solution with the lowest training error, average them all, or "
        "weight them by their loss."
    ),
)
ANNEALING = (
    declare.number("BASE", "Encoding base B").help(
        "For ensemble. If empty, a classifier tunes it and a regressor uses 2.5."
    ),
    declare.integer("BITS", "Bits per coefficient K").help(
        "From 1 to 6. If empty, it is 3, but multiclass uses 2 and an ensemble classifier tunes it."
    ),
    declare.integer("EXPONENT", "Encoding exponent P").help(
        "For ensemble: bit k is worth B^(k−P). If empty, it is 0, or 2 for a regressor."
    ),
    declare.number("XI", "Penalty ξ").help(
        "The weight of the SVM's equality constraint. If empty, joint uses 0.1, an ensemble "
        "classifier tunes it, and the others use 1."
    ),
    declare.integer("SUBSET_SIZE", "Samples per QUBO").help(
        "If empty, it is 40, or as many as the QPU holds. joint uses 24 with over 30 classes, an "
        "ensemble regressor 25, and multiclass 24 or more. If BITS is empty too, joint gives "
        "dwave, dwave-emulated, sqa and random QUBOs of only 8 variables."
    ),
    declare.integer("SOLUTIONS", "Solutions kept").help(
        "How many of a QUBO's best solutions are used. If empty, an ensemble classifier uses 20, "
        "an ensemble regressor 40, and multiclass 100."
    ),
    declare.integer("READS", "Reads per QUBO").help(
        "More reads find better solutions, and take longer. If empty, the solver chooses."
    ),
    declare.number("CHAIN_STRENGTH", "Chain strength").help(
        "For dwave and dwave-emulated, as a multiple of the QUBO's strongest coupling. If empty, "
        "it is set for each chain."
    ),
    declare.number("ANNEALING_TIME", "Annealing time (µs)").help(
        "For dwave and dwave-emulated. If empty, the QPU's default is used."
    ),
    declare.number("QPU_BUDGET", "QPU budget (s)", defaults.QPU_BUDGET_SECONDS).help(
        "The most QPU time that dwave may spend, validation included. Answers are saved, so a run "
        "that reaches it can be started again to continue."
    ),
    declare.choice("TOPOLOGY", "Emulated QPU", defaults.TOPOLOGIES).help(
        "The graph that dwave-emulated uses."
    ),
)

MODEL_OUTPUT = declare.file_output(
    "OUTPUT_MODEL", "Model", fileFilter=maps.MODEL_FILES, optional=True
).help("Save it to map other scenes later.")
REPORT = data.REPORT.help("How well the model does, and how it was trained.")
QUBOS_OUTPUT = declare.file_output(
    "OUTPUT_QUBOS", "QUBOs", fileFilter="Zip files (*.zip)", **declare.ON_REQUEST
).help(
    "For research: each of the model's QUBOs in dimod's format, with its answer, its energy and "
    "the meaning of its variables. It needs D-Wave's Ocean."
)
MODEL_SIZE = (
    declare.figure("SUPPORT_VECTORS", "Support vectors"),
    declare.figure("QUBOS", "QUBOs solved for the model"),
)
