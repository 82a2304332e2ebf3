"""The parameters that say how a model is fitted: the method, its settings and the solver."""

from qsvm_qgis.algorithms.parameters import declare
from qsvm_qgis.core import defaults


def method() -> list[declare.Parameter]:
    return [
        declare.choice(
            "METHOD",
            "Method",
            "joint solves small QUBOs that each know the rest of the model, and is as accurate as "
            "a classical SVM. ensemble is the published method: independent subsets, averaged. "
            "classical is scikit-learn's SVM.",
            defaults.METHODS,
        ),
        declare.choice(
            "SOLVER",
            "Solver",
            "What solves the model's QUBOs. dwave is a D-Wave QPU, and needs an account. The rest "
            "are classical, on this computer: local and neal anneal, dwave-emulated anneals on a "
            "QPU's graph, sqa simulates quantum annealing, and tabu is a tabu search.",
            defaults.SOLVERS,
        ),
    ]


def hyperparameters() -> list[declare.Parameter]:
    return [
        declare.choice("KERNEL", "Kernel", "rbf suits nearly all spectra.", defaults.KERNELS),
        declare.number(
            "C", "Cost (C)", "How closely the model follows its samples. Empty means tuned."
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
            "From 1 to 6. Empty means 3, or calibrated for an ensemble classifier.",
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
            "calibrated, or 1 for a regressor.",
        ),
        declare.integer(
            "SUBSET_SIZE",
            "Samples per QUBO",
            "Empty means 40; 24 for joint with over 30 classes; 25 for an ensemble regressor; or "
            "fewer if the QPU holds fewer. "
            "With this and BITS empty, joint gives dwave, dwave-emulated and sqa smaller QUBOs, of "
            "8 variables.",
        ),
        declare.integer(
            "SOLUTIONS", "Solutions kept", "ensemble only. Empty means 20, or 40 for a regressor."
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
