"""A small RAG agent's two steps, with no tracing."""

import os
import re
from functools import cache

MODEL = os.environ.get("EXAMPLE_MODEL")
PAGES = {
    "refunds.md": "Refunds take five working days, and go back to the card that paid.",
    "shipping.md": "Shipping is free for orders over 50 euros.",
    "warranty.md": "The warranty lasts two years from the day of delivery.",
    "contact.md": "Support answers by email on working days.",
}


def search(question):
    """The two pages that share the most words with the question."""
    asked = _words(question)
    ranked = sorted(PAGES, key=lambda name: -len(asked & _words(PAGES[name])))
    return [{"doc": name, "text": PAGES[name]} for name in ranked[:2]]


def generate(question, pages):
    if not MODEL:
        return pages[0]["text"]
    reply = _client().chat.completions.create(model=MODEL, messages=prompt(question, pages))
    return reply.choices[0].message.content


def prompt(question, pages):
    context = "\n".join(page["text"] for page in pages)
    return [
        {"role": "system", "content": f"Answer from these pages:\n{context}"},
        {"role": "user", "content": question},
    ]


@cache
def _client():
    from openai import OpenAI

    return OpenAI()


def _words(text):
    return set(re.findall(r"\w+", text.lower()))
