// The list of stories and posts. Rows change in place; their order changes only when asked.

import { $ } from "./dom.js";
import { Row } from "./row.js";

let rows = new Map();

export const heldIds = () => [...rows.keys()];
export const openedIds = () => heldIds().filter((id) => rows.get(id).isOpened);
export const rowAt = (target) => rows.get(target?.closest("#list > li")?.dataset.id);
export const focusedRow = () => rowAt(document.activeElement);
export const rowOf = (id) => rows.get(id) ?? [...rows.values()].find(({ item, seen }) => item?.id === id || (seen && item?.incident?.stories[id]));

// `isNew` says which rows to mark. If the focused row has left, the next one that stays takes over.
// A note that is being typed always keeps the focus, or its letters would become commands.
export function layOut(view, isNew, keepsFocus) {
  const focused = document.activeElement, before = heldIds(), place = before.indexOf(focusedRow()?.id);
  const old = rows;
  rows = new Map(view.list.order.map((id) => [id, old.get(id) ?? new Row(id)]));
  $("list").replaceChildren(...[...rows.values()].map((row) => row.element));
  for (const [id, row] of rows) {
    row.isNew = isNew(view.list.rows[id]);
    row.show(view.list.rows[id], view, true);
  }
  if (place < 0 || !(keepsFocus || (focused.isConnected && focused.matches("input")))) return;
  const heir = before.slice(place).find((id) => rows.has(id));
  (focused.isConnected ? focused : rows.get(heir)?.element)?.focus({ preventScroll: true });
}

export function clear() {
  rows = new Map();
  $("list").replaceChildren();
}

export function update(view) {
  for (const [id, row] of rows) if (id in view.list.rows) row.show(view.list.rows[id], view);
}

// Returns false at either end of the list.
export function moveFocus(step) {
  const all = [...rows.values()], row = focusedRow();
  const next = row?.isOnScreen ? all[all.indexOf(row) + step] : (all.find((row) => row.isOnScreen) ?? all[0]);
  next?.focus();
  return Boolean(next);
}
