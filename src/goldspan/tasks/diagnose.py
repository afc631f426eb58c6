"""Confirming retrieval as the cause of a miss, by generating again from the gold evidence."""

from goldspan.runner.call import Origin, Request
from goldspan.runner.pipelines import Pipeline
from goldspan.runner.pool import Pool
from goldspan.schemas.records import Chunk, Document, Gold, Output, Result
from goldspan.store import reading
from goldspan.tasks.job import Job
from goldspan.text import sentence_spans

_RETRIEVAL_CAUSES = ("not_retrieved", "below_cut")


def diagnose(job: Job) -> dict[str, int]:
    """How many golds missed, how many of those were blamed on retrieval, and how many perfect retrieval fixes."""
    assert job.pipeline and job.pipeline.generate
    generate = job.pipeline.generate
    causes = {r.gold_id: r.cause for r in reading.results(job.store, job.run.run_id) if r.cause}
    golds = {gold.id: gold for gold in job.selected if causes.get(gold.id) in _RETRIEVAL_CAUSES}
    documents = {document.name: document for document in job.goldset.documents}

    async def answer(gold_id: str) -> Output:
        chunks = _evidence(golds[gold_id], documents, job.spec.retrieval.chunk_chars)
        return Output(answer=await generate(golds[gold_id].input, chunks), retrieved=chunks)

    # These calls are no part of the run, so their spans are let go.
    results: list[Result] = []
    pool = Pool(Pipeline("diagnose", answer), job.spec.run, Origin(lambda _: None), lambda r, _: results.append(r))
    pool.run(Request(Gold(id=gold_id, input=gold_id)) for gold_id in golds)
    scored = job.scoring.score([(golds[result.gold_id], result) for result in results])
    return {"misses": len(causes), "retrieval": len(golds), "fixed": sum(item.cause is None for item in scored)}


def _evidence(gold: Gold, documents: dict[str, Document], chunk_chars: int) -> list[Chunk]:
    """Each piece of evidence as a retriever would bring it: a quote within its sentences, or a document's start."""
    chunks = []
    for piece in gold.evidence:
        name = next((n for n in documents if piece.doc and f"/{n}".endswith(f"/{piece.doc}")), None)
        text = documents[name].text if name else ""
        start = piece.start if piece.start is not None else text.find(piece.quote or "")
        if not piece.quote:
            text = text[:chunk_chars]
        elif text and start >= 0:
            around = [(a, b) for a, b in sentence_spans(text) if a < start + len(piece.quote) and b > start]
            text = text[around[0][0] : around[-1][1]] if around else piece.quote
        else:
            text = piece.quote
        chunks.append(Chunk(doc=name or piece.doc or "", text=text))
    return chunks
