"""What each failure of D-Wave's service means: whether to try again, and what to tell the user."""

import requests
from dwave.cloud import exceptions as ocean

from qsvm_qgis.core.errors import SolverError

_HOW_TO_SIGN_IN = (
    "Put your Leap account's token in dwave.conf with 'dwave config create', or set "
    "DWAVE_API_TOKEN. Check setup shows where dwave.conf goes."
)
_RESUME = "Finished answers are kept, so the next run continues from here."


def _status(error: Exception) -> int:
    return getattr(error, "error_code", None) or 0


def _is_connection_fault(error: Exception) -> bool:
    """Leaves out Ocean's errors and a malformed token or address, which are RequestExceptions."""
    return isinstance(error, ocean.RequestTimeout) or (
        isinstance(error, requests.RequestException)
        and not isinstance(error, ocean.SAPIError | ValueError)
    )


def is_transient(error: Exception) -> bool:
    return _is_connection_fault(error) or _status(error) == 429 or _status(error) >= 500


def is_refusal(error: Exception) -> bool:
    """Whether a submission that failed with this error is certainly not in the service's queue."""
    return 400 <= _status(error) < 500 or _status(error) == 503


def has_no_answer(error: Exception) -> bool:
    """Whether the service says that this problem has no answer and will get none.

    Leap forgets all but an account's last 1,000 problems, and answers 410 for the others.
    """
    ended = ocean.CanceledFutureError | ocean.SolverFailureError | ocean.SolverOfflineError
    return isinstance(error, ended) or _status(error) in (404, 410)


def bad_configuration(error: Exception) -> SolverError:
    """Never quotes the error, which may quote the line that holds the token."""
    if "token not defined" in str(error):
        return SolverError(
            f"SOLVER=dwave needs a D-Wave API token, and there is none. {_HOW_TO_SIGN_IN} "
            "SOLVER=dwave-emulated needs no account."
        )
    return SolverError(
        f"Ocean's configuration cannot be used ({type(error).__name__}). "
        "Check dwave.conf and the DWAVE_ environment variables with 'dwave config inspect'."
    )


def explained(error: Exception, token: str) -> SolverError:
    malformed = isinstance(error, requests.exceptions.InvalidHeader | UnicodeEncodeError)
    if malformed or isinstance(error, ocean.SolverAuthenticationError) or _status(error) == 401:
        return SolverError(f"The D-Wave API token was not accepted. {_HOW_TO_SIGN_IN}")
    if isinstance(error, ocean.SolverNotFoundError):
        return SolverError(
            "No D-Wave QPU is available: those of this account, or the one that DWAVE_API_SOLVER "
            "or dwave.conf names, are offline or unknown. 'dwave solvers --list' shows them."
        )
    if isinstance(error, ocean.SolverOfflineError):
        cause = "The D-Wave QPU is offline."
    elif isinstance(error, ocean.PollingTimeout):
        cause = "Waiting for the D-Wave QPU timed out, with the problem still in its queue."
    elif isinstance(error, ocean.CanceledFutureError):
        cause = "The problem was cancelled at D-Wave."
    elif _is_connection_fault(error):
        cause = "D-Wave's service could not be reached, or timed out, on every try."
    elif is_transient(error):
        cause = f"D-Wave's service was unavailable (HTTP {_status(error)}) on every try."
    else:
        said = str(error).replace(token, "<token>")[:300].rstrip(".")
        cause = f"D-Wave's service did not solve the problem: {said}."
    return SolverError(f"{cause} {_RESUME}")
