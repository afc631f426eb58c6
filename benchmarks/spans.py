"""What a span costs, how fast `serve` stores them, and what the gateway adds.

python benchmarks/spans.py [span] [receiver] [gateway]
"""

import http.client
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from peers import workload
from rig import GOLDSPAN, free_port, serving

import goldspan

PEERS = Path(__file__).with_name("peers").resolve()
ROUNDS = 3
QUIET = {
    "DO_NOT_TRACK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    # Langfuse's queue would otherwise drop spans, and so look cheap.
    "OTEL_BSP_MAX_QUEUE_SIZE": "1000000",
}


def environment(home: str) -> dict[str, str]:
    return QUIET | {"PATH": f"{GOLDSPAN.parent}{os.pathsep}{os.environ['PATH']}", "HOME": home, "LANG": "C.UTF-8"}


def stored(store: Path) -> int:
    return goldspan.connect(store).execute("select count(*) from spans").fetchone()[0]


def trace_cost(tracer: str, sink: str, traces: str) -> None:
    """Print the CPU microseconds that a span adds, on all threads, until it is on disk or exported."""
    if tracer == "goldspan":
        goldspan.register(store="store")
        kinds, flush = [goldspan.observe(type=kind) for kind in ("agent", "retrieval", "llm")], goldspan.flush
    else:
        from langfuse import Langfuse, observe

        flush = Langfuse(public_key="pk-unused", secret_key="sk-unused", base_url=sink).flush
        kinds = [observe(as_type=kind) for kind in ("agent", "retriever", "generation")]

    def seconds(as_agent, as_retrieval, as_llm, n: int) -> float:
        retrieve, reply = as_retrieval(workload.retrieve), as_llm(workload.reply)

        @as_agent
        def agent(question: str) -> dict:
            chunks = retrieve(question)
            return {"answer": reply(workload.prompt(question, chunks)), "chunks": chunks}

        golds, start = workload.golds(n, seed=7), time.process_time()
        for gold in golds:
            agent(gold["question"])
        flush()
        return time.process_time() - start

    n = int(traces)
    seconds(*kinds, 20)
    print((seconds(*kinds, n) - seconds(*[lambda function: function] * 3, n)) / (3 * n) * 1e6)


def span(traces: int = 3000) -> None:
    port, costs = free_port(), {"goldspan": [], "langfuse": []}
    sink = f"http://127.0.0.1:{port}"
    with serving([sys.executable, PEERS / "stub_sink.py"], port):
        for tracer in [*costs] * ROUNDS:
            with TemporaryDirectory() as home:
                command = [sys.executable, Path(__file__).resolve(), "--trace-cost", tracer, sink, str(traces)]
                costs[tracer].append(float(subprocess.check_output(command, cwd=home, env=environment(home))))
                exported = json.load(urllib.request.urlopen(f"{sink}/stats"))
                kept = stored(Path(home, "store")) if tracer == "goldspan" else exported["spans"]
                if kept != 3 * (traces + 20):
                    sys.exit(f"{tracer} kept {kept} spans")
    ours, theirs = map(statistics.median, costs.values())
    print(f"CPU a span: goldspan {ours:.0f} µs stored, Langfuse @observe {theirs:.0f} µs exported")
    print(f"  1/{theirs / ours:.1f} (goal 1/4)")


def exports(requests: int, traces: int) -> list[bytes]:
    """OTLP requests, each with this many whole traces of the workload."""
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    provider, memory = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(memory))

    def step(name: str, kind: str, given: str, output: str, more: dict):
        attributes = {"openinference.span.kind": kind, "input.value": given, "output.value": output} | more
        return provider.get_tracer("bench").start_as_current_span(name, attributes=attributes)

    usage = {"llm.model_name": "gpt-4o-mini", "llm.token_count.completion": 12}
    for gold in workload.golds(requests * traces, seed=7):
        chunks = workload.retrieve(question := gold["question"])
        answer = workload.reply(prompt := workload.prompt(question, chunks))
        with step("agent", "AGENT", question, answer, {}):
            with step("search", "RETRIEVER", question, json.dumps(chunks), {}):
                pass
            with step(
                "chat", "LLM", str(prompt), answer, usage | {"llm.token_count.prompt": random.randint(700, 1300)}
            ):
                pass
    made, size = memory.get_finished_spans(), 3 * traces
    return [encode_spans(made[at : at + size]).SerializeToString() for at in range(0, len(made), size)]


def send(port: int, bodies: list[bytes], senders: int = 4) -> float:
    """The seconds until all are acknowledged, the first aside, which warms the server up."""

    def post(body: bytes) -> None:
        headers = {"content-type": "application/x-protobuf", "x-mlflow-experiment-id": "0"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/traces", body, headers)
        for attempts_left in reversed(range(10)):
            try:
                return urllib.request.urlopen(request).close()
            except urllib.error.HTTPError as error:
                # An exporter sends a batch again after a 503, which a busy MLflow gives.
                if error.code != 503 or not attempts_left:
                    raise
        return None

    post(bodies[0])
    start = time.perf_counter()
    with ThreadPoolExecutor(senders) as pool:
        list(pool.map(post, bodies[1:]))
    return time.perf_counter() - start


def receiver() -> None:
    """Under large batches, as a busy exporter sends them, and under one trace a request."""
    for requests, traces in ((20, 100), (300, 1)):
        receive(requests, traces)


def receive(requests: int, traces: int) -> None:
    bodies, port = exports(requests + 1, traces), free_port()
    with TemporaryDirectory() as home:
        quiet = {"cwd": home, "env": environment(home), "stderr": subprocess.DEVNULL}
        with serving([GOLDSPAN, "serve", "--store=store"], port, **quiet):
            ours = send(port, bodies)
        command = [GOLDSPAN.with_name("mlflow"), "server", "--host=127.0.0.1", "--workers=1"]
        with serving([*command, "--backend-store-uri=sqlite:///mlflow.db"], port := free_port(), **quiet):
            theirs = send(port, bodies)
        kept = (
            stored(Path(home, "store")),
            *sqlite3.connect(Path(home, "mlflow.db")).execute("select count(*) from spans").fetchone(),
        )
    if set(kept) != {3 * traces * len(bodies)}:
        sys.exit(f"goldspan and MLflow kept {kept} spans")
    spans = 3 * traces * requests
    print(f"OTLP spans stored a second, {3 * traces} a request: {spans / ours:,.0f}, MLflow {spans / theirs:,.0f}")
    print(f"  {theirs / ours:.0f}x (goal 10x)")


def gateway(calls: int = 1000) -> None:
    model, port = free_port(), free_port()
    question = workload.golds(1, seed=7)[0]["question"]
    content = str(workload.prompt(question, workload.retrieve(question)))
    body = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": content}]}).encode()

    def milliseconds(connection: http.client.HTTPConnection) -> float:
        start = time.perf_counter()
        connection.request("POST", "/v1/chat/completions", body, {"content-type": "application/json"})
        reply = connection.getresponse()
        if not reply.read() or reply.status != 200:
            sys.exit(f"a call was answered {reply.status}")
        return (time.perf_counter() - start) * 1000

    with TemporaryDirectory() as home:
        command = [GOLDSPAN, "serve", "--store=store", f"--upstream=http://127.0.0.1:{model}/v1"]
        with (
            serving([sys.executable, PEERS / "stub_openai.py", "--latency-ms=0"], model),
            serving(command, port, cwd=home, env=environment(home), stderr=subprocess.DEVNULL),
        ):
            routes = [http.client.HTTPConnection("127.0.0.1", each) for each in (model, port)]
            direct, through = zip(*([milliseconds(route) for route in routes] for _ in range(calls)), strict=True)
        if (kept := stored(Path(home, "store"))) != calls:
            sys.exit(f"the gateway kept {kept} spans of {calls} calls")
    added, tail = (statistics.quantiles(through, n=20)[i] - statistics.quantiles(direct, n=20)[i] for i in (9, 18))
    print(f"The gateway adds {added:.2f} ms at the median (goal 3), and {tail:.2f} ms at the 95th percentile")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--trace-cost"]:
        trace_cost(*sys.argv[2:])
    else:
        parts = {part.__name__: part for part in (span, receiver, gateway)}
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
