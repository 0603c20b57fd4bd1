// The page's state: what is being looked at, polling, and the analyst's actions.

import { $, LEVELS, age, counted, setText, spaced } from "./format.js";
import * as list from "./list.js";
import { showModel, showVolume } from "./panels.js";
import { editTypes } from "./types.js";

const PAGE = 50, MAX_ROWS = 150, QUIET_SECONDS = 300, SHIFT_HOURS = 8;
const state = { view: "queue", event: decodeURIComponent(location.hash.slice(1)), limit: PAGE };
let latest, asked = 0, mustReorder = true, toastTimer;

function query() {
  const isHandover = state.view === "handover";
  return new URLSearchParams({
    event: state.event,
    show: isHandover ? "handover" : $("show").value,
    type: $("type").value,
    search: $("search").value,
    since: (isHandover && new Date($("since").value) / 1000) || 0,
    limit: state.limit,
  });
}

async function refresh({ reorder = false } = {}) {
  mustReorder ||= reorder;
  const number = ++asked, parameters = query();
  if (!mustReorder) list.heldIds().forEach((id) => parameters.append("held", id));
  try {
    const response = await fetch(`/api/view?${parameters}`, { signal: AbortSignal.timeout(10000) });
    if (!response.ok) throw new Error(await response.text());
    const view = await response.json();
    if (number === asked) show((latest = view));
  } catch {
    if (number === asked) showProblems(["The console's server does not answer. This page is out of date."]);
  }
}

function show(view) {
  state.event = view.event;
  showChoices(view);
  const silence = view.last_post_at && view.now - view.last_post_at;
  const quiet = silence > QUIET_SECONDS ? [`This event's feed is quiet: its last post came ${age(silence)}.`] : [];
  showProblems([...view.problems, ...quiet]);
  setText($("last-post"), view.last_post_at ? `Last post ${age(silence)}` : "No posts yet");
  showVolume(view.volume);
  showModel(view);
  showList(view);
}

function showList(view) {
  const isTeaching = state.view === "teach", since = Number(query().get("since"));
  const items = isTeaching ? view.suggestions : view.items;
  const order = isTeaching ? items.map((item) => item.id) : view.order;
  if (mustReorder || !list.heldIds().length) list.reorder(order);
  mustReorder = false;
  list.update(items, view.now, since, (id) => !isTeaching || view.deleted.includes(id));

  const held = new Set(list.heldIds());
  const fresh = items.filter((item) => !held.has(item.id));
  const critical = fresh.filter((item) => item.level === "critical").length;
  const news = `Show ${fresh.length} new${critical && !isTeaching ? `, ${critical} critical` : ""}`;
  setText($("arrivals"), fresh.length ? news : [...held].join() !== order.join() ? "Tidy the list" : "");
  document.title = `${fresh.length ? `(${fresh.length}) ` : ""}Crisis triage`;
  setText($("summary"), summary(view, order.length));
  $("more").hidden = isTeaching || state.view === "model" || view.counts.all <= state.limit || state.limit >= MAX_ROWS;
  $("export").href = `/api/export.csv?${query()}`;
}

function summary({ counts }, shown) {
  if (state.view === "teach") {
    return shown ? "Labelling these teaches the model most." : "Nothing yet. Is a training agent running?";
  }
  if (state.view === "handover") return `${counts.new.toLocaleString()} new since then · ${counts.open.toLocaleString()} still open`;
  const total = ["medium", "low"].includes($("show").value) ? counted(counts.all, "recent post") : counted(counts.all, "story", "stories");
  return counts.all > shown ? `The top ${shown} of ${total}` : total;
}

function showChoices({ events, types }) {
  const names = Object.keys(events), select = $("event");
  if ([...select.options].map((option) => option.value).join() !== names.join()) {
    select.replaceChildren(...names.map((name) => new Option(name, name)));
  }
  for (const option of select.options) setText(option, `${option.value} (${events[option.value]} open)`);
  if (select.value !== state.event) select.value = state.event;
  if ($("type").length === 1) $("type").append(...types.map((type) => new Option(spaced(type), type)));
}

function showProblems(problems) {
  $("problems").hidden = !problems.length;
  setText($("problems"), `⚠ ${problems.join(" ")}`);
}

function switchTo(view) {
  Object.assign(state, { view, limit: PAGE });
  for (const button of document.querySelectorAll("nav button")) button.ariaCurrent = button.dataset.view === view;
  $("filters").hidden = view === "teach" || view === "model";
  $("show").hidden = view !== "queue";
  $("since-field").hidden = view !== "handover";
  $("model").hidden = view !== "model";
  $("list").hidden = $("status").hidden = view === "model";
  refresh({ reorder: true });
}

function toast(message) {
  setText($("toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => setText($("toast"), ""), 5000);
}

async function act(action) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(action) };
  const response = await fetch("/api/act", request).catch(() => null);
  if (!response?.ok) toast(response ? await response.text() : "Not saved: the server does not answer.");
  refresh();
  return response?.ok;
}

async function correct(row, change) {
  const item = list.itemOf(row);
  if (!item || !(await act({ action: "correct", id: item.id, event: state.event, ...change }))) return;
  list.refill(row, { label: { ...item.label, ...change } });
  toast(`Labelled ${change.priority ?? (change.types.map(spaced).join(", ") || "with no type")}.`);
}

function perform(row, what) {
  const item = list.itemOf(row), by = $("name").value.trim();
  if (!item) return;
  if (what === "types") return editTypes(item, latest.types, (types) => correct(row, { types }));
  if (!item.is_story) return;
  if (!by) {
    toast("First give your name, so that others can see who has a story.");
    return $("name").focus();
  }
  const wanted = what === "claim" ? "claimed" : what;
  if (wanted === "claimed" && item.state === wanted && item.by !== by && !confirm(`Release ${item.by}'s claim?`)) return;
  act({ action: "handle", id: item.id, by, state: item.state === wanted ? "open" : wanted });
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || $("types").open) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape" || (event.key === "Enter" && event.target.matches("input"))) $("list").firstChild?.focus();
    return;
  }
  const row = event.target.closest("#list > li");
  const move = (sibling) => (row ? row[sibling] : $("list").firstChild)?.focus();
  const keys = {
    j: () => move("nextSibling"),
    k: () => move("previousSibling"),
    c: () => perform(row, "claim"),
    d: () => perform(row, "done"),
    f: () => perform(row, "false_alarm"),
    t: () => perform(row, "types"),
    n: () => $("arrivals").click(),
    "/": () => $("search").focus(),
    ...Object.fromEntries(LEVELS.map((priority, rank) => [rank + 1, () => correct(row, { priority })])),
  };
  if (!Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
}

document.addEventListener("keydown", onKey);
$("list").addEventListener("click", ({ target }) => target.dataset.do && perform(target.closest("li"), target.dataset.do));
$("list").addEventListener("change", ({ target }) => correct(target.closest("li"), { priority: target.value }));
$("filters").addEventListener("input", () => refresh({ reorder: true }));
$("arrivals").addEventListener("click", () => refresh({ reorder: true }).then(() => scrollTo(0, 0)));
$("more").addEventListener("click", () => {
  state.limit += PAGE;
  refresh({ reorder: true });
});
$("event").addEventListener("change", ({ target }) => {
  location.hash = state.event = target.value;
  switchTo(state.view);
});
$("rollback").addEventListener("click", () => {
  const { model } = latest.model;
  if (confirm(`Stop using ${model}, and go back to the model before it?`)) act({ action: "rollback", event: state.event, model });
});
document.querySelector("nav").addEventListener("click", ({ target }) => target.dataset.view && switchTo(target.dataset.view));
$("name").addEventListener("input", ({ target }) => localStorage.setItem("name", target.value));

$("name").value = localStorage.getItem("name") ?? "";
const shiftStart = new Date(Date.now() - SHIFT_HOURS * 3600e3 - new Date().getTimezoneOffset() * 60e3);
$("since").value = shiftStart.toISOString().slice(0, 16);
switchTo("queue");
for (;;) {
  await new Promise((resume) => setTimeout(resume, 1000));
  await refresh();
}
