// The review page. The server renders the form; this reads it back, and never clears it on a failure.
if ($("#ask")) {
  const [ask, outcome] = [$("#ask"), $("#outcome")];
  let edited = false;

  async function submit(form, waiting, send) {
    const [button, status] = [$("button.primary", form), $("[role=status]", form)];
    if (button.ariaBusy) return;
    button.ariaBusy = "true";
    status.replaceChildren(element("span", "soft", waiting));
    try {
      status.replaceChildren(element("span", "good", await send()));
    } catch (error) {
      status.replaceChildren(element("span", "bad", error.message));
    }
    button.ariaBusy = null;
  }

  function showKind() {
    const kind = $("#save").elements.kind.value;
    for (const part of $$("[data-kinds]")) part.hidden = !part.dataset.kinds.split(" ").includes(kind);
  }

  $("#file").onchange = async ({ target }) => {
    if (target.files[0]) $("#input").value = await target.files[0].text();
    target.value = "";
  };

  ask.onsubmit = (event) => {
    event.preventDefault();
    if (edited && !confirm("Drop the correction that you have not saved?")) return;
    submit(ask, "Running…", async () => {
      outcome.innerHTML = await request("/review/ask", Object.fromEntries(new FormData(ask)));
      edited = false;
      showKind();
      return "";
    });
  };

  outcome.onsubmit = (event) => {
    event.preventDefault();
    const form = event.target;
    const correction = {
      ...JSON.parse(form.dataset.asked),
      kind: form.elements.kind.value,
      tags: $$("#tags input").map((box) => box.value),
      answers: $$("#answers textarea").map((box) => box.value),
      fields: $$("#fields .entry").map((entry) => ({
        name: $("input", entry).value,
        value: $("textarea", entry).value,
        typed: "typed" in entry.dataset,
      })),
      picks: $$(".pick:has(input:checked)").map((pick) => ({
        evidence: JSON.parse($("input", pick).value),
        quote: $("textarea", pick)?.value,
      })),
    };
    submit(form, "Saving…", async () => {
      const message = await request("/review/save", correction);
      edited = false;
      return message;
    });
  };

  function touch() {
    edited = true;
    $("#save [role=status]").replaceChildren();
    showKind();
  }

  outcome.oninput = touch;
  outcome.onclick = ({ target }) => {
    const button = target.closest("[data-add], [data-remove]");
    if (!button) return;
    if (button.dataset.add) {
      const list = $(`#${button.dataset.add}`);
      list.append($(`#new-${button.dataset.add}`).content.cloneNode(true));
      Object.assign($("input, textarea", list.lastElementChild), { value: button.value }).focus();
    } else {
      $("[data-add]", button.closest("fieldset")).focus();
      button.closest(".entry").remove();
    }
    touch();
  };
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
  });
  addEventListener("beforeunload", (event) => edited && event.preventDefault());
}
