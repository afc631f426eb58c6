"""goldspan.evaluate with goldspan.observe, storing every span and score.

Variant `builtin` also computes the five built-in headline scores, which is more work than any peer does.
Variant `prefect` runs as a flow run on the Prefect server.
"""

import os

import workload as w

args = w.parse_args(__doc__)
if args.variant == "prefect":
    os.environ["PREFECT_API_URL"] = f"{args.server_url}/api"

import goldspan

llm = goldspan.observe(type="llm")(w.make_async_llm(args))


@goldspan.observe(type="retrieval")
def retrieve(question):
    return [goldspan.Chunk(doc=c["id"], text=c["text"]) for c in w.retrieve(question)]


def plain(chunks):
    return [{"id": c.doc, "text": c.text} for c in chunks]


async def agent(question):
    chunks = retrieve(question)
    return goldspan.Output(answer=await llm(w.prompt(question, plain(chunks))), retrieved=chunks)


golds = {str(i): g for i, g in enumerate(w.golds(args.n, args.seed))}


def adapt(name, fn):
    def scorer(output, gold):
        return fn({"answer": output.answer, "chunks": plain(output.retrieved)}, golds[gold.id])

    scorer.__name__ = f"bench_{name}"
    return scorer


headline = ["f1", "precision", "recall", "top1", "hallucination_rate"] if args.variant == "builtin" else []
goldspan.evaluate(
    golds=[
        {"id": i, "input": g["question"], "expected": g["answer"], "evidence": [{"doc": g["doc_id"]}]}
        for i, g in golds.items()
    ],
    pipeline=agent,
    scorers=[*headline, *(adapt(*s) for s in w.SCORERS.items())],
    store=args.out / "store",
    concurrency=args.concurrency,
    settings={"score.entailment": "off"},
    push=False,
)
db = goldspan.connect(store=args.out / "store")
last = "run_id = (select arg_max(run_id, started_at) from runs)"
if (spans := db.execute(f"select count(*) from spans where {last}").fetchone()[0]) != 3 * args.n:
    raise SystemExit(f"{spans} spans stored, {3 * args.n} made")
w.finish(args, db.sql(f"select name[7:], value from scores where name like 'bench%' and {last}").fetchall())
