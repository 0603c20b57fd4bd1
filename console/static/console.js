// Where the page starts: it binds the keys and the controls, and polls.

import { perform, rememberForUndo, undoLast } from "./actions.js";
import { address, amendAddress } from "./address.js";
import { $ } from "./dom.js";
import { showEventSettings } from "./event-view.js";
import { searchBox, withChangeOf } from "./filters.js";
import { LEVELS, counted } from "./format.js";
import { leaveIncident } from "./incident.js";
import * as list from "./list.js";
import { loadMap } from "./load-map.js";
import { toast } from "./messages.js";
import { showModel } from "./model-view.js";
import { markRowSeen, readMarks, writeMarks } from "./news.js";
import { page } from "./page.js";
import { sleep } from "./server.js";

const POLL_MILLISECONDS = 1000, TYPING_MILLISECONDS = 200;
const TEXT_FIELD = "input:not([type=checkbox])";
const showMap = async (view) => (await loadMap()).showMap(view);
page.panels = { map: showMap, model: showModel, event: showEventSettings };

async function goToNews() {
  await page.refresh();
  if (!page.view) return;
  const { name, pleas, list: listed } = page.view, plea = pleas.first, story = plea?.id ?? listed?.arrivals.first;
  const view = name === "map" ? name : "";
  if (plea && (name !== (view || "queue") || !listed.order.includes(story))) await page.go({ event: plea.event, view, story });
  else if (story) await page.go({ ...address(), story });
  else await page.layOut();
  noteFocus();
  // A colleague may have been quicker. Keys that were typed ahead were not meant for another row.
  if (!story || list.focusedRow() !== list.rowOf(story)) droppedUpTo = typedKeys;
}

// A new Critical story counts as seen once it has had the focus on screen.
function noteFocus() {
  const row = list.focusedRow();
  if (!row?.item?.is_plea || !row.isOnScreen) return;
  row.item.is_plea = false;
  markRowSeen(row);
  page.refresh();
}

function markAllSeen() {
  const before = readMarks();
  writeMarks({ since: page.view.now, seen: {} });
  rememberForUndo(`Marked ${counted(page.view.pleas.count, "story", "stories")} as seen.`, (said) => {
    writeMarks(before);
    toast(`Undone: ${said}`);
    page.refresh();
  });
  page.refresh();
}

function turnPage(step) {
  const { before, previous, next } = page.laid?.list ?? {};
  if (page.view?.list && (step > 0 ? next : before)) return page.go({ ...address(), start: step > 0 ? next : previous }, { focus: step > 0 ? "first" : "last" });
}

function move(step) {
  if (list.moveFocus(step)) return;
  return page.view?.name === "teach" && step > 0 && page.isUntidy ? page.layOut({ focus: "first" }) : turnPage(step);
}

// A key never acts on a row that the analyst can't see. It brings the row back instead.
const onRow = (command) => () => {
  const row = list.focusedRow();
  if (!row) return list.moveFocus(0);
  return row.isOnScreen ? perform(row, command) : row.focus();
};

const KEYS = {
  n: goToNews,
  j: () => move(1),
  k: () => move(-1),
  c: onRow("claimed"),
  d: onRow("done"),
  f: onRow("false_alarm"),
  v: onRow("verified"),
  o: onRow("details"),
  e: () => (address().incident ? leaveIncident() : onRow("unfold")()),
  g: onRow("merge"),
  s: onRow("split"),
  t: onRow("correct"),
  p: onRow("pin"),
  u: undoLast,
  "/"() {
    searchBox.focus();
    searchBox.select();
  },
  ...Object.fromEntries(LEVELS.map((level, rank) => [rank + 1, onRow(level)])),
};
// Each key waits for the one before, so `n` then `c` claims the story that `n` led to.
let keys = Promise.resolve(), typedKeys = 0, droppedUpTo = 0;

function inTurn(command, isOnRow = false) {
  const number = ++typedKeys;
  keys = keys.then(() => (isOnRow && number <= droppedUpTo ? undefined : command())).catch(reportError);
}

function onKey(event) {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || target.closest("dialog")) return;
  if (event.key === "Escape" && list.rowAt(target)?.isOpened) return list.rowAt(target).open(false);
  if (target.matches(TEXT_FIELD)) {
    if (target.form || !["Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    target.blur();
    return inTurn(() => search().then(() => list.moveFocus(0)));
  }
  // With an Arabic or a Cyrillic layout, the key in the same place serves.
  const key = /^[^\0-\x7f]$/.test(event.key) ? event.code.replace(/^(Key|Digit)/, "").toLowerCase() : event.key.toLowerCase();
  if (target.matches("select") && key === "escape") return list.moveFocus(0);
  if (!Object.hasOwn(KEYS, key) || (target.matches("select") && !"njk/".includes(key))) return;
  event.preventDefault();
  // An earlier key may open a field or a dialog meanwhile. Letters that were meant for it are no commands.
  const command = () => document.activeElement.closest(`dialog, ${TEXT_FIELD}`) || KEYS[key]();
  if (!event.repeat || "jk".includes(key)) inTurn(command, !"njku/".includes(key));
}

let typing;

// A search is one step for Back, however many letters it took.
function search() {
  clearTimeout(typing);
  const place = address(), change = { search: searchBox.value, start: "" };
  if (change.search === (place.search ?? "")) return page.refresh();
  if (!place.search || !change.search) return page.go({ ...place, ...change, show: change.search ? "" : place.show });
  amendAddress(change);
  return page.layOut();
}

document.addEventListener("keydown", onKey);
searchBox.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MILLISECONDS);
});
$("filters").addEventListener("change", ({ target }) => target === searchBox || page.go(withChangeOf(target, address())));
$("clear").addEventListener("click", () => page.go({ event: address().event, view: address().view, since: address().since }));
$("leave-incident").addEventListener("click", leaveIncident);
$("event").addEventListener("change", ({ target }) => page.go({ event: target.value, view: address().view }));
$("list").addEventListener("focusin", noteFocus);
// A button that is clicked does not take the focus, or Space would press it again and not scroll.
document.addEventListener("mousedown", (event) => event.target.closest("[data-do], #toast button") && event.preventDefault());
$("list").addEventListener("click", ({ target, detail }) => {
  const row = target.dataset.do && list.rowAt(target);
  if (row && detail === 1) row.element.focus({ preventScroll: true });
  noteFocus();
  if (row && detail < 2) perform(row, target.dataset.do, target.value);
});
$("list").addEventListener("submit", (event) => {
  event.preventDefault();
  perform(list.rowAt(event.target), "note");
});
$("previous").addEventListener("click", () => turnPage(-1));
$("next").addEventListener("click", () => turnPage(1));
$("news-show").addEventListener("click", () => inTurn(goToNews));
$("news-dismiss").addEventListener("click", markAllSeen);
$("toast").querySelector("button").addEventListener("click", ({ detail }) => detail < 2 && undoLast());
$("name").addEventListener("input", ({ target }) => localStorage.setItem("name", target.value));
addEventListener("popstate", ({ state }) => page.layOut({ focus: state?.focus }));

$("name").value ||= localStorage.getItem("name") ?? "";
await page.layOut();
for (;;) {
  await sleep(POLL_MILLISECONDS);
  await page.refresh().catch(reportError);
}
