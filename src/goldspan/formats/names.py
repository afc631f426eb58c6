"""What people and tools call each column, in English, French, Spanish and German."""

import re
import unicodedata
from functools import lru_cache

_ASIDE = re.compile(r"(?<=\S)\s*\([^()]*\)\W*$")
_FILLERS = re.compile(r"(?<=[ _])(?:de la|de|du|des|del|der)(?=[ _])")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A name without its case, accents, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def _names(words: str, qualifiers: str = "") -> frozenset[str]:
    """The words and their plurals; with qualifiers, each word with one of them before or after it."""
    forms = [
        word + plural
        for word in words.split()
        for plural in ("", "s", "es", "n", "en", "e")[: 6 if len(word) > 4 else 2]
    ]
    if not qualifiers:
        return frozenset(forms)
    return frozenset(
        name for form in forms for q in qualifiers.split() for name in (q + form, form + q, form + q + "s")
    )


_QUESTION = "question query queries input prompt pregunta consulta requete frage anfrage"
_ANSWER = "answer response output reply completion reponse sortie respuesta salida antwort ausgabe"
_PASSAGE = (
    "context passage chunk quote excerpt snippet evidence contexto pasaje fragmento cita extrait citation kontext zitat"
)
_DOCUMENT = "source doc document file page url article fuente documento archivo fichier quelle dokument datei"
_TRUE = (
    "expected reference ref gold golden groundtruth gt correct ideal true target right desired canonical standard "
    "attendu attendue correcte bonne esperada esperado correcta referencia erwartete erwarteter richtige korrekte "
    "referenz muster soll"
)
_RELEVANT = f"{_TRUE} relevant supporting positive source evidence answer expectedretrieved pertinent relevante"
_MADE = (
    "actual generated predicted pred model llm rag system bot chatbot ai generee obtenue generada obtenida generierte"
)
_FOUND = "retrieved retrieval recupere recuperado abgerufene"
_IDS = "docid documentid contextid chunkid passageid sourceid docname documentname filename filepath docuri"

# The first kind that holds a name is its kind.
_KINDS = {
    "id": _names("id identifier identifiant identificador kennung"),
    "other_id": _names("id", "q question query case test testcase example sample item qa gold request pregunta frage fragen")
    | _names("uid uuid"),
    "question": _names(f"{_QUESTION} userinput entree entrada eingabe")
    | _names(_QUESTION, "user test eval text texte texto customer utilisateur usuario benutzer nutzer"),
    "loose_question": _names("q request instruction message usermessage utterance claim problem"),
    "truth": _names("expected expectation groundtruth gt gold truth ideal veriteterrain attendu esperado musterlosung musterloesung")
    | _names(f"{_ANSWER} result answertext resultat resultado ergebnis", _TRUE),
    "reference": _names("reference referencia referenz"),
    "facts": _names("expectedfact"),
    "answer": _names(f"{_ANSWER} answertext finalanswer"),
    "loose_answer": _names("a target solution solucion losung loesung"),
    "prediction": _names(_ANSWER, _MADE) | _names("prediction prediccion vorhersage generation"),
    "evidence": _names("evidence evidencelist evidencetext evidencia preuve beleg sourcetext referencetext")
    | _names(_PASSAGE, _RELEVANT),
    "context": _names(f"{_PASSAGE} chunktext contexttext textstelle"),
    "documents": _names(f"{_DOCUMENT} {_IDS}", _RELEVANT) - _names("page", _RELEVANT),
    "document": _names(f"doc document file documento archivo fichier dokument datei dateiname quelldokument {_IDS}")
    - _names("chunkid contextid"),
    "source": _names("source fuente quelle url"),
    "retrieved": _names("retrieved") | _names(f"{_PASSAGE} doc document text", _FOUND),
    "retrieved_docs": _names(f"{_IDS} id source file", _FOUND),
    "answerable": _names("answerable isanswerable hasanswer repondable respondible beantwortbar"),
    "unanswerable": _names("unanswerable isunanswerable isimpossible"),
    "tags": _names("tag etiquette etiqueta schlagwort schlagworter"),
    "category": _names("category categories categorie categoria kategorie"),
}  # fmt: skip


@lru_cache(maxsize=4096)
def kind(name: str) -> str | None:
    """What a column of this name may hold. A remark in brackets, as in `Answer (short)`, counts only if it is known."""
    for form in (name, _FILLERS.sub("", _ASIDE.sub("", name).lower())):
        found = next((kind for kind, names in _KINDS.items() if key(form) in names), None)
        if found:
            return found
    return None
