// What a row shows of the other stories of its incident.

import { element, setChildren, setText } from "./dom.js";
import { badge } from "./format.js";

// Unless it `mayGrow`, the lines stay as they are. So does `row.seen`, which says what an action on
// the row covers: never a story whose news the analyst could not have seen.
export function showIncident(row, { incident }, view, mayGrow) {
  const button = row.part("[data-do=unfold]"), isFolded = Boolean(view.list.is_folded);
  const size = incident ? Object.keys(incident.stories).length : 0;
  setText(button, size && !view.list.incident ? `${size.toLocaleString()} stories` : "");
  row.part("[data-do=split]").hidden = !incident;
  row.element.classList.toggle("is-incident", Boolean(incident) && isFolded);
  const lines = (isFolded && incident?.additions) || [], list = row.part(".also");
  if (mayGrow) row.seen = isFolded ? (incident?.stories ?? {}) : null;
  const kept = mayGrow ? lines : row.lines.map((old) => lines.find(({ id }) => id === old.id) ?? { id: old.id });
  const more = mayGrow ? (isFolded && incident?.more_additions) || 0 : row.moreLines;
  [row.lines, row.moreLines] = [kept, more];
  setChildren(list, [kept, more], () => [
    ...kept.map(({ level, text }) =>
      element("li", { title: text ?? "" }, element("span", {}, text ? `Also${level === row.item.level ? "" : ` ${badge(level)}`}:` : "…"), " ", element("bdi", {}, text)),
    ),
    more > 0 && element("li", {}, element("span", {}, `And ${more.toLocaleString()} more with something new`)),
  ]);
}
