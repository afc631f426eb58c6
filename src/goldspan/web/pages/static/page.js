"use strict";
const $ = (selector, within = document) => within.querySelector(selector);
const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

async function request(url, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, options).catch(() => {
    throw new Error("The server did not answer. Is goldspan serve still running?");
  });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return text;
}

{
  const root = document.documentElement;
  // A browser may deny storage to a page that was opened from a file.
  try { root.dataset.theme = localStorage.getItem("goldspan-theme") ?? ""; } catch {}
  $("#theme").onclick = () => {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    try { localStorage.setItem("goldspan-theme", root.dataset.theme); } catch {}
  };
}

$("#charted")?.addEventListener("change", ({ target }) =>
  $$("[data-chart]").forEach((chart, place) => (chart.hidden = place !== target.selectedIndex)),
);
