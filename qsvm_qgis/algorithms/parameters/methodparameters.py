"""The parameters that say how a model is fitted: the method, its settings and the solver."""

from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core import defaults


def method() -> list[declare.Parameter]:
    return [
        declare.choice(
            "METHOD",
            "Method",
            "joint takes many small steps, each a QUBO, and ends close to a classical SVM. For "
            "few bands a classical pilot SVM places its kernel, and alone gives nearly the same "
            "map. ensemble is the published method: independent subsets, averaged. classical is "
            "scikit-learn's SVM, with no QUBO. multiclass is one large QUBO on a few samples, for "
            "classifiers of up to 24 classes: it tests a solver, and maps less well.",
            defaults.METHODS,
        ),
        declare.choice(
            "SOLVER",
            "Solver",
            "What solves the model's QUBOs and, but for local, those of the validation folds. "
            "dwave is a D-Wave QPU, and needs an account. The rest are classical, on this "
            "computer: local and neal anneal, dwave-emulated anneals on a QPU's graph, sqa "
            "simulates quantum annealing, tabu is a tabu search, and random gives random bits, as "
            "a control. dwave and dwave-emulated report such a control beside their own result.",
            defaults.SOLVERS,
        ),
    ]


def hyperparameters() -> list[declare.Parameter]:
    return [
        declare.choice("KERNEL", "Kernel", "rbf suits nearly all spectra.", defaults.KERNELS),
        declare.number(
            "C",
            "Cost (C)",
            "How closely the model follows its samples. Empty means tuned, or 1 for multiclass.",
        ),
        declare.number(
            "GAMMA",
            "Gamma (γ)",
            "The rbf kernel's narrowness on standardised bands. Empty means tuned.",
        ),
        declare.seed("model and map"),
    ]


def balance() -> declare.Parameter:
    return declare.flag(
        "BALANCE",
        "Balance the classes",
        "Gives each class the same total weight. Rare classes are found more often, and falsely "
        "more often too.",
    )


def regression() -> list[declare.Parameter]:
    return [
        declare.choice(
            "OCX",
            "Build on NASA's OCx",
            "For chlorophyll. auto learns the residual from the OCx band ratio where the "
            "wavelengths allow, unless validation is clearly better without it.",
            defaults.OCX_USES,
        ),
        declare.number(
            "EPSILON",
            "Epsilon (ε)",
            "Errors below this cost nothing, in standard deviations of the target. "
            "Empty means 0.05.",
        ),
        declare.number(
            "BETA",
            "Penalty β",
            "ensemble: keeps one of a sample's two coefficients at 0. Empty means 20.",
        ),
        declare.choice(
            "COMBINATION",
            "Combination of solutions",
            "ensemble: the best solution by training error, their mean, or weights from the "
            "inverse of a loss, plain or through a softmax.",
            defaults.COMBINATIONS,
        ),
    ]


def annealing() -> list[declare.Parameter]:
    return [
        declare.number(
            "BASE",
            "Encoding base B",
            "ensemble only. Empty means calibrated, or 2.5 for a regressor.",
        ),
        declare.integer(
            "BITS",
            "Bits per coefficient K",
            "From 1 to 6. Empty means 3; 2 for multiclass; calibrated for an ensemble classifier.",
        ),
        declare.integer(
            "EXPONENT",
            "Encoding exponent P",
            "ensemble only: bit k is worth B^(k−P). Empty means 0, or 2 for a regressor.",
        ),
        declare.number(
            "XI",
            "Penalty ξ",
            "The weight of the dual's equality constraint. Empty means 0.1 for joint; for ensemble "
            "calibrated, or 1 for a regressor; 1 for multiclass.",
        ),
        declare.integer(
            "SUBSET_SIZE",
            "Samples per QUBO",
            "Empty means 40; 24 for joint with over 30 classes; 25 for an ensemble regressor; 24 "
            "or more for multiclass; or fewer if the QPU holds fewer. With this and BITS empty, "
            "joint gives dwave, dwave-emulated, sqa and random smaller QUBOs, of 8 variables.",
        ),
        declare.integer(
            "SOLUTIONS",
            "Solutions kept",
            "Empty means 20 for ensemble, or 40 for a regressor; 100 for multiclass.",
        ),
        declare.integer(
            "READS",
            "Reads per QUBO",
            "Tries at each QUBO, of which the best are kept. Empty means the solver's default.",
        ),
        declare.number(
            "CHAIN_STRENGTH",
            "Chain strength",
            "dwave and dwave-emulated: a multiple of the QUBO's strongest coupling. Empty means "
            "set for each chain.",
        ),
        declare.number(
            "ANNEALING_TIME",
            "Annealing time (µs)",
            "dwave and dwave-emulated. Empty means the QPU's default.",
        ),
        declare.number(
            "QPU_BUDGET",
            "QPU budget (s)",
            "dwave. A run stops before it spends more. Its answers are kept, so running it again "
            "goes on from there. It covers the validation folds too.",
            defaults.QPU_BUDGET_SECONDS,
        ),
        declare.choice(
            "TOPOLOGY", "Emulated QPU", "The graph of dwave-emulated.", defaults.TOPOLOGIES
        ),
    ]
