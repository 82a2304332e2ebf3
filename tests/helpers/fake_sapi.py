"""A stand-in for D-Wave's Solver API on loopback, for Ocean's real client to talk to.

It refuses what the documented service refuses, anneals classically, and can be told to fail.
"""

import base64
import json
import threading
import uuid
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import dimod
import neal
import networkx as nx
import numpy as np
from dwave.cloud.solver import StructuredSolver
from dwave.cloud.testing import mocks
from dwave.samplers import RandomSampler
from dwave.system.samplers.dwave_sampler import qpu_graph

TOKEN = "loopback-" + "0123456789abcdef" * 2
NAME = "Fake_system1"
_PARAMETERS = ("num_reads", "annealing_time", "auto_scale", "answer_mode", "label")
_ANNEALED_QUBIT_READS = 30_000


def solver_data(topology="pegasus", shape=(6,), dead_qubits=4, dead_couplers=2):
    """A QPU with an Advantage's limits and timing, and some dead qubits and couplers."""
    graph, rng = qpu_graph(topology, list(shape), None, None), np.random.default_rng(0)
    count = max(graph) + 1
    graph.remove_nodes_from(rng.choice(sorted(graph), dead_qubits, replace=False).tolist())
    couplers = rng.permutation(sorted(map(sorted, graph.edges)))[dead_couplers:].tolist()
    return mocks.structured_solver_data(
        name=NAME,
        graph_id="01abcdef23",
        qubits=sorted(graph),
        couplers=sorted(couplers),
        num_qubits=count,
        topology={"type": topology, "shape": list(shape)},
        parameters=dict.fromkeys(_PARAMETERS, ""),
        problem_run_duration_range=[0, 1_000_000],
        problem_timing_data=mocks.qpu_problem_timing_data("advantage"),
    )


class FakeSapi:
    """A context manager. Its faults are attributes, which a test may change at any time.

    unavailable: by HTTP method, how many of the next requests get a 503
    lost_replies: how many of the next submissions are taken, and then the connection is cut
    offline_after: the problems that it solves before the QPU goes offline
    forgotten: the ids of problems too old to be kept, for which it answers 410
    others: more QPUs, which it only lists
    held: problems stay in the queue
    silent: requests get no reply until the service stops
    answers: `annealed` a qubit at a time, which is poor; `noise`; or the `optima`
    """

    def __init__(self, **graph):
        self.solver = solver_data(**graph)
        self.unavailable, self.lost_replies, self.offline_after = {}, 0, None
        self.held = self.silent = False
        self.answers = "annealed"
        self.forgotten, self.others = set(), []
        self.problems, self.refused, self.requests = {}, [], 0
        self.stopping, self.lock = threading.Event(), threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.service, self._server.daemon_threads = self, False
        self._thread = threading.Thread(target=self._server.serve_forever, args=(0.01,))

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def environment(self, folder, token=TOKEN, **options):
        """Variables that keep Ocean on this service, and away from the user's own dwave.conf."""
        address = f"http://127.0.0.1:{self._server.server_port}"
        lines = [f"{name} = {value}" for name, value in options.items()]
        (folder / "dwave.conf").write_text("\n".join(["[defaults]", *lines]))
        return {
            "DWAVE_API_ENDPOINT": f"{address}/sapi/",
            "DWAVE_METADATA_API_ENDPOINT": f"{address}/metadata/",
            "DWAVE_LEAP_API_ENDPOINT": f"{address}/leap/",
            "DWAVE_CONFIG_FILE": str(folder / "dwave.conf"),
            "DWAVE_API_TOKEN": token,
            **dict.fromkeys(("DWAVE_PROFILE", "DWAVE_API_SOLVER", "DWAVE_API_PROXY"), ""),
            "no_proxy": "127.0.0.1",
        }

    def with_status(self, status):
        return [problem for problem in self.problems.values() if problem["status"] == status]

    @property
    def seconds_charged(self):
        return sum(problem["microseconds"] for problem in self.with_status("COMPLETED")) / 1e6

    def reply(self, method, path, query, body):
        """(HTTP status, content); no status cuts the connection."""
        if self.unavailable.get(method, 0) > 0:
            self.unavailable[method] -= 1
            return 503, "Service Unavailable"
        if self.forgotten.intersection([*path, *query.get("id", [""])[0].split(",")]):
            return 410, {"error_code": 410, "error_msg": "Problem data has expired"}
        match method, path:
            case "GET", ["solvers", "remote"]:
                return 200, [*self.others, self.solver]
            case "GET", ["solvers", "remote", name] if name == NAME:
                return 200, self.solver
            case "POST", ["problems"]:
                statuses = [self._submit(job) for job in body]
                self.lost_replies -= 1
                return (None if self.lost_replies >= 0 else 200), statuses
            case "GET", ["problems"] if "id" in query:
                return 200, [self._advance(id_) for id_ in query["id"][0].split(",")]
            case "GET", ["problems"]:
                found = [p for p in self.problems.values() if p["label"] in query["label"]]
                return 200, [_status(p) for p in found if p["id"] not in self.forgotten]
            case "GET", ["problems", id_] if id_ in self.problems:
                status = self._advance(id_)
                answer = self.problems[id_].get("answer")
                return 200, {**status, "answer": answer} if answer else status
            case "DELETE", ["problems"]:
                return 200, [self._cancel(self.problems[id_]) for id_ in body]
        return 404, {"error_code": 404, "error_msg": "Not found"}

    def _submit(self, job):
        properties = self.solver["properties"]
        fields = np.frombuffer(base64.b64decode(job["data"]["lin"]), "<f8")
        couplings = np.frombuffer(base64.b64decode(job["data"]["quad"]), "<f8")
        linear = {q: h for q, h in zip(properties["qubits"], fields, strict=True) if h == h}
        couplers = [(p, q) for p, q in properties["couplers"] if p in linear and q in linear]
        timing = StructuredSolver(None, self.solver).estimate_qpu_access_time
        microseconds = float(timing(len(linear), **job["params"]))
        if reason := self._refusal(job, list(linear.values()), couplings, microseconds):
            self.refused.append(reason)
            return {"error_code": 400, "error_msg": reason}
        problem = {
            **job,
            "id": str(uuid.uuid4()),
            "status": "PENDING",
            "submitted_on": "2025-01-01T00:00:00Z",
            "model": dimod.BQM(linear, dict(zip(couplers, couplings, strict=True)), 0, "SPIN"),
            "microseconds": microseconds,
        }
        self.problems[problem["id"]] = problem
        return _status(problem)

    def _refusal(self, job, fields, couplings, microseconds):
        limits, parameters = self.solver["properties"], job["params"]
        if job["solver"] != self.solver["identity"] or job["type"] != "ising":
            return "Unknown solver or problem type"
        if unknown := set(parameters) - set(_PARAMETERS):
            return f"Unknown parameters {unknown}"
        if not np.isfinite([*fields, *couplings]).all():
            return "Biases must be finite"
        checks = {
            "num_reads_range": [parameters.get("num_reads", 1)],
            "annealing_time_range": [parameters.get("annealing_time", 20)],
            "problem_run_duration_range": [microseconds],
        }
        if not parameters.get("auto_scale", True):
            checks.update(h_range=fields, extended_j_range=couplings)
        for name, values in checks.items():
            if not all(limits[name][0] <= value <= limits[name][1] for value in values):
                return f"Outside {name}"
        return None

    def _advance(self, id_):
        problem = self.problems[id_]
        if problem["status"] == "PENDING" and not self.held:
            solved = len(self.with_status("COMPLETED"))
            if self.offline_after is not None and solved >= self.offline_after:
                problem.update(status="FAILED", error_message="Solver is offline")
            else:
                qubit_count = self.solver["properties"]["num_qubits"]
                answer = _answer(problem, _SAMPLERS[self.answers], qubit_count)
                problem.update(status="COMPLETED", answer=answer)
        return _status(problem)

    def _cancel(self, problem):
        if problem["status"] != "PENDING":
            return {"error_code": 409, "error_msg": "Problem has been finished"}
        problem["status"] = "CANCELLED"
        return _status(problem)


def _status(problem):
    shown = ("id", "type", "solver", "label", "status", "submitted_on", "error_message")
    return {name: problem[name] for name in shown if name in problem}


def _annealed(model, reads, seed):
    """To be quick it gives only the first few reads, and the rest are repeats."""
    scale = max(map(abs, model.quadratic.values()), default=0) or 1
    return neal.SimulatedAnnealingSampler().sample(
        model,
        num_reads=min(reads, _ANNEALED_QUBIT_READS // len(model)),
        num_sweeps=100,
        beta_range=(0.2 / scale, 20 / scale),
        seed=seed,
    )


def _noise(model, reads, seed):
    return RandomSampler().sample(model, num_reads=reads, seed=seed)


def _optima(model, reads, seed):
    """The lowest states that neal finds with every chain whole.

    The service is not told the chains. Their couplers are the strongest at both their qubits.
    """
    strongest = {qubit: min(model.adj[qubit].values(), default=0) for qubit in model.variables}
    chains = nx.empty_graph(model.variables)
    chains.add_edges_from(
        (p, q)
        for (p, q), bias in model.quadratic.items()
        if 0 > bias == strongest[p] == strongest[q]
    )
    owner = {qubit: min(chain) for chain in nx.connected_components(chains) for qubit in chain}
    whole = dimod.BQM("SPIN")
    whole.add_linear_from((owner[qubit], bias) for qubit, bias in model.linear.items())
    whole.add_quadratic_from(
        (owner[p], owner[q], bias)
        for (p, q), bias in model.quadratic.items()
        if owner[p] != owner[q]
    )
    found = neal.SimulatedAnnealingSampler().sample(whole, num_reads=min(reads, 10), seed=seed)
    spins = found.record.sample[:, [found.variables.index(own) for own in owner.values()]]
    return dimod.SampleSet.from_samples_bqm((spins, list(owner)), model)


_SAMPLERS = {"annealed": _annealed, "noise": _noise, "optima": _optima}


def _answer(problem, sampler, qubit_count):
    """In the `qp` encoding."""
    model, reads = problem["model"], problem["params"].get("num_reads", 1)
    samples = sampler(model, reads, zlib.crc32(str(problem["label"]).encode()) // 2)
    qubits = sorted(model.variables)
    bits = samples.record.sample[:, [samples.variables.index(qubit) for qubit in qubits]] > 0
    arrays = {
        "active_variables": np.array(qubits, "<i4"),
        "energies": samples.record.energy.astype("<f8"),
        "num_occurrences": np.bincount(np.arange(reads) % len(samples)).astype("<i4"),
        "solutions": np.packbits(bits, axis=1),
    }
    return {
        **{name: base64.b64encode(array.tobytes()).decode() for name, array in arrays.items()},
        "format": "qp",
        "num_variables": qubit_count,
        "timing": {"qpu_access_time": problem["microseconds"]},
    }


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        service, address = self.server.service, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "deflate":
            body = zlib.decompress(body)
        service.requests += 1
        if service.silent:
            service.stopping.wait()
            return
        token = self.headers.get("X-Auth-Token")
        if token == TOKEN:
            path, query = address.path.strip("/").split("/")[1:], parse_qs(address.query)
            with service.lock:
                status, content = service.reply(self.command, path, query, json.loads(body or "0"))
        else:
            # Quoted, so that a test notices a client that passes the text on.
            status, content = 401, f"Invalid token {token}"
        if status is not None:
            with suppress(ConnectionError):
                self._send(status, json.dumps(content).encode())

    def _send(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", self.headers["Accept"])
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *_):
        pass
