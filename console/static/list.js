// The list of stories or posts. Rows change in place; their order changes only when asked.

import { $, LEVEL_NAMES, age, counted, setText, spaced } from "./format.js";

const STATES = { claimed: "Claimed by", done: "✓ Done by", false_alarm: "✕ False alarm, said" };
let rows = new Map();

export const heldIds = () => [...rows.keys()];
export const itemOf = (row) => rows.get(row?.dataset.id)?.item;

export function reorder(order) {
  const focused = document.activeElement.closest("#list > li")?.dataset.id;
  rows = new Map(order.map((id) => [id, rows.get(id) ?? { row: newRow(id) }]));
  $("list").replaceChildren(...order.map((id) => rows.get(id).row));
  rows.get(focused)?.row.focus({ preventScroll: true });
}

function newRow(id) {
  const row = $("row").content.firstElementChild.cloneNode(true);
  row.dataset.id = id;
  return row;
}

// A suggestion may drop out of the view and still exist, so the caller says what is gone.
export function update(items, now, since, isGone) {
  const byId = new Map(items.map((item) => [item.id, item]));
  for (const [id, entry] of rows) {
    if (byId.has(id)) fill(entry.row, (entry.item = byId.get(id)), now, since);
    else if (entry.item && isGone(id)) markGone(entry);
  }
}

export function refill(row, change) {
  const entry = rows.get(row.dataset.id);
  if (entry?.item) fill(row, Object.assign(entry.item, change), Date.now() / 1000, null);
}

function fill(row, item, now, since) {
  const part = (name) => row.querySelector(`.${name}`);
  const types = item.label?.types ?? item.types;
  Object.assign(row.dataset, { level: item.level, state: item.state ?? "open" });
  row.style.minHeight = "";
  setText(part("level"), LEVEL_NAMES[item.level]);
  const isNew = since && item.alerted_at >= since;
  setText(part("age"), item.first_seen ? `${isNew ? "New · " : ""}${age(now - item.first_seen)}` : "");
  setText(part("count"), item.count > 1 ? counted(item.count, "post") : "");
  setText(part("author"), item.author ?? (item.url || item.source === "plain" ? "" : (item.source ?? "")));
  setText(part("state"), item.by ? `${STATES[item.state]} ${item.by}` : item.label ? "Labelled" : "");
  setText(part("text"), item.text);
  part("text").lang = item.lang ?? "";
  const place = item.location && `at ${item.location.lat.toFixed(4)}, ${item.location.lon.toFixed(4)}`;
  const tags = [place, item.category && `[${item.category}]`, ...types.map(spaced)];
  setText(part("types"), (part("types").title = tags.filter(Boolean).join(" · ")));
  showLink(part("source"), item.url);

  part("actions").hidden = false;
  if (document.activeElement !== part("priority")) part("priority").value = item.label?.priority ?? "";
  for (const button of row.querySelectorAll("button:not([data-do=types])")) {
    button.hidden = !item.is_story;
    if (button.dataset.do === "claim") setText(button, item.state === "claimed" ? "Release" : "Claim");
    else button.ariaPressed = item.state === button.dataset.do;
  }
}

// The link shows its own host, since whoever wrote the post may have chosen it.
function showLink(link, url) {
  const parsed = /^https?:\/\//.test(url ?? "") && URL.canParse(url) ? new URL(url) : null;
  setText(link, parsed ? `${parsed.hostname} ↗` : "");
  if (parsed) link.href = parsed.href;
  else link.removeAttribute("href");
}

function markGone(entry) {
  const { row } = entry;
  entry.item = null;
  row.style.minHeight = `${row.offsetHeight}px`;
  row.dataset.state = "gone";
  for (const name of ["author", "source", "types", "count", "state"]) setText(row.querySelector(`.${name}`), "");
  setText(row.querySelector(".text"), "No longer here: deleted, edited, raised or expired.");
  row.querySelector(".types").title = "";
  row.querySelector(".actions").hidden = true;
}
