"""A small project for the pages to show: its golds, and pipelines that get some of them wrong."""

import goldspan

SCRIPT = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"
RETURNS = "Refunds are paid by card. Goods may be returned within thirty days. Sale goods are final."
DELIVERY = "Parcels leave the depot on Tuesday."
GOLDS = [
    {
        "id": "returns",
        "input": "How long may goods be returned?",
        "expected": ["thirty days"],
        "evidence": [{"doc": "returns.md", "quote": "returned within thirty days"}],
        "tags": ["policy"],
        "notes": "checked",
    },
    {
        "id": "delivery",
        "input": "When do parcels leave?",
        "expected": "Tuesday",
        "evidence": [{"doc": "delivery.md", "quote": "leave the depot on Tuesday"}],
    },
    {"id": f"a/b &{SCRIPT}", "input": f"Who said {SCRIPT}?", "expected": "nobody", "tags": [SCRIPT]},
    {"id": "owner", "input": "Who owns the shop?", "answerable": False},
]
RECEIPT = "ACME LTD\n3 March 2024\nTotal 9.50\nCash 20.00"
RECEIPTS = [
    {
        "id": "r1",
        "input": RECEIPT,
        "expected": {"shop": "ACME LTD", "date": "3 March 2024", "total": 9.5, "lines": [{"n": 1}], "_page": 2},
    }
]


@goldspan.observe(type="retrieval")
def search(question):
    return [goldspan.Chunk(doc="returns.md", text=RETURNS), goldspan.Chunk(doc="delivery.md", text=DELIVERY)]


def good(question):
    chunks = search(question)
    answers = {"How": "Within thirty days.", "When": "On Tuesday."}
    with goldspan.span(SCRIPT, type="llm"):
        answer = SCRIPT if "said" in question else answers.get(question.split()[0], "")
    return goldspan.Output(answer=answer, retrieved=chunks)


def worse(question):
    if "owns" in question:
        raise ValueError(f"no owner {SCRIPT}")
    if "returned" in question:
        return goldspan.Output(answer="Refunds are paid by card. Napoleon allows 90 weeks.", retrieved=search(question))
    return good(question)


def extract(text):
    return {"shop": "ACME LTD", "total": 20, "currency": "EUR"}


def run(store, pipeline=good, golds=GOLDS, settings=None, **options):
    settings = {"run.max_failed": 1} | (settings or {})
    return goldspan.evaluate(golds=golds, pipeline=pipeline, store=store, push=False, settings=settings, **options)
