// The bar that announces new stories, and the count in the tab's title.
// A Critical story of any event stays new until the analyst has been to it, or someone has it.

import { $, setText } from "./dom.js";

// Nothing before `since` is new, and `seen` has the time at which each later story was visited.
// Both are stored, so a reload forgets nothing, and the tabs of one browser agree.
export const readMarks = () => JSON.parse(localStorage.getItem("seen")) ?? { since: 0, seen: {} };
export const writeMarks = (marks) => localStorage.setItem("seen", JSON.stringify(marks));

// With the stories that it stands for.
export function markRowSeen({ item, seen, view }) {
  const marks = readMarks();
  const shown = Object.keys(seen ?? {}).filter((id) => seen[id] > 0 && seen[id] === item?.incident?.stories[id]);
  for (const id of item ? [item.id, ...shown] : []) marks.seen[id] = view.now;
  writeMarks(marks);
}

// Unless the marks were changed, here or in another tab, since they were sent `from` that time.
export function advanceMarks(from, to) {
  const { since, seen } = readMarks();
  if (since !== from) return;
  writeMarks({ since: to, seen: Object.fromEntries(Object.entries(seen).filter(([, time]) => time > to)) });
}

export function showNews({ name, event, pleas, list, problems }, isUntidy) {
  const arrivals = list?.arrivals.count ?? 0;
  const elsewhere = Object.entries(pleas.events).filter(([other]) => other !== event);
  const where = elsewhere.map(([other, count]) => (count === pleas.count ? ` in ${other}` : `, ${count} in ${other}`));
  const [kind, headline, button] = pleas.count
    ? ["plea", `▲ ${pleas.count.toLocaleString()} new Critical${where.join("")}`, "Go to it"]
    : arrivals
      ? ["arrivals", `${arrivals.toLocaleString()} new in this list`, "Show"]
      : ["calm", "No new Critical stories", isUntidy ? (name === "teach" ? "Show other posts" : "Tidy the list") : ""];
  $("news").dataset.kind = kind;
  setText($("news-count"), headline);
  setText($("news-text"), pleas.first?.text ?? "");
  setText($("news-show").firstChild, button);
  $("news-show").hidden = !button;
  $("news-dismiss").hidden = !pleas.count;
  const count = pleas.count ? `(${pleas.count}) ▲ Critical · ` : arrivals ? `(${arrivals}) ` : "";
  document.title = `${count}${problems.length ? "⚠ " : ""}Crisis triage`;
}

// Or a quiet bar and title would say that nothing is new, when the page can't know.
export function showOutOfDate() {
  if ($("news").dataset.kind === "calm") setText($("news-count"), "New stories can't be shown");
  document.title = "⚠ Out of date · Crisis triage";
}
