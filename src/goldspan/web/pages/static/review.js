// The review page. The server renders the form; this reads it back, and never clears it on a failure.
if ($("#ask")) {
  const [ask, outcome] = [$("#ask"), $("#outcome")];
  // Whether the form holds a correction that is not saved.
  let edited = false;

  // Sends what `read` gives now, after any request of this form that is under way. Only the last one's result is shown.
  function submit(form, waiting, read, send) {
    const [button, status] = [$("button.primary", form), $("[role=status]", form)];
    const body = read();
    const text = JSON.stringify(body);
    if (button.ariaBusy && text === form.sending) return;
    form.sending = text;
    button.ariaBusy = "true";
    status.replaceChildren(element("span", "soft", waiting));
    const turn = Promise.resolve(form.queue)
      .then(() => send(body, () => text === JSON.stringify(read())))
      .catch((error) => ["bad", error.message])
      .then((result) => {
        if (form.queue !== turn) return;
        status.replaceChildren(element("span", ...result));
        button.ariaBusy = null;
      });
    form.queue = turn;
  }

  function refresh() {
    const form = $("#save");
    const kind = form.elements.kind.value;
    for (const part of $$("[data-kinds]")) part.hidden = !part.dataset.kinds.split(" ").includes(kind);
    const asked = JSON.parse(form.dataset.asked);
    $("#mended").hidden = asked.before.trim() === $("#input").value.trim();
    $("#apart").hidden = !asked.version;
  }

  $("#input").oninput = () => {
    if (!$("#save")) return;
    $("#save [role=status]").replaceChildren();
    refresh();
  };

  $("#file").onchange = async ({ target }) => {
    if (target.files[0]) $("#input").value = await target.files[0].text();
    target.value = "";
    $("#input").oninput();
  };

  async function run(question) {
    const reply = document.createElement("template");
    reply.innerHTML = await request("/review/ask", question);
    const output = $("#output", reply.content);
    const failed = "failed" in output.dataset;
    if (edited && (failed || !confirm("Drop the correction that you have not saved?"))) {
      $("#output").replaceWith(output);
      return failed ? ["bad", "The pipeline failed. Your correction is kept."] : ["soft", "Your correction is kept."];
    }
    outcome.replaceChildren(reply.content);
    edited = false;
    refresh();
    return ["good", ""];
  }

  ask.onsubmit = (event) => {
    event.preventDefault();
    submit(ask, "Running…", () => Object.fromEntries(new FormData(ask)), run);
  };

  function correction(form) {
    return {
      input: $("#input").value,
      kind: form.elements.kind.value,
      tags: $$("#tags input", form).map((box) => box.value),
      answers: $$("#answers textarea", form).map((box) => box.value),
      fields: $$("#fields .entry", form).map((entry) => ({
        name: $("input", entry).value,
        value: $("textarea", entry).value,
        typed: "typed" in entry.dataset,
      })),
      picks: $$(".pick:has(input:checked)", form).map((pick) => ({
        evidence: JSON.parse($("input", pick).value),
        quote: $("textarea", pick)?.value,
      })),
    };
  }

  async function save(form, body, isCurrent) {
    const [asked, overrule] = [JSON.parse(form.dataset.asked), $("#overrule", form)];
    if (form.elements.apart.checked && asked.before.trim() !== body.input.trim()) asked.version = "";
    overrule.hidden = true;
    // Until it is saved, even a form that was accepted as it came holds the reviewer's work.
    edited = true;
    let reply;
    try {
      reply = JSON.parse(await request("/review/save", { ...asked, ...body }));
    } catch (error) {
      // Only a conflict is refused in JSON.
      if (!error.message.startsWith("{")) throw error;
      const conflict = JSON.parse(error.message);
      overrule.hidden = false;
      overrule.onclick = () => {
        form.dataset.asked = JSON.stringify(conflict.asked);
        form.requestSubmit();
      };
      return ["bad", conflict.message];
    }
    form.dataset.asked = JSON.stringify(reply.asked);
    refresh();
    if (!isCurrent()) return ["bad", "What you changed while it was saving is not saved yet. Save again."];
    if (form.isConnected) edited = false;
    return ["good", reply.message];
  }

  outcome.onsubmit = (event) => {
    event.preventDefault();
    const form = event.target;
    submit(form, "Saving…", () => correction(form), (body, isCurrent) => save(form, body, isCurrent));
  };

  function touch() {
    edited = true;
    $("#save [role=status]").replaceChildren();
    refresh();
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
