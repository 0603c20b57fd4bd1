// The Model view: what scores this event, what that changed, and the history of its updates.

import { act } from "./actions.js";
import { $, element, setChildren, setText } from "./dom.js";
import { moment } from "./format.js";
import { confirmed } from "./messages.js";
import { page } from "./page.js";
import { showPostText } from "./post-text.js";

export function showModel({ model: { model, serving, learning, changes, risen, fallen, history } }) {
  setText($("serving").querySelector("strong"), serving);
  setText($("learning"), learning);
  $("rollback").hidden = !model;
  $("changes").hidden = !changes;
  setText($("changes").querySelector("p"), changes ?? "");
  setChildren($("changes").querySelector(".moves"), [risen, fallen], () => [examples("Posts that rose", risen), examples("Posts that fell", fallen)]);
  setChildren($("decisions"), history, () => history.map(historyRow));
}

function examples(heading, posts) {
  const rows = posts.map(({ move, text }) => {
    const words = element("p");
    showPostText(words, text);
    return element("li", {}, element("p", { className: "quiet" }, move), words);
  });
  return posts.length && element("div", {}, element("h3", {}, heading), element("ul", {}, ...rows));
}

function historyRow({ at, headline, text, facts }) {
  const details = element("p", { className: "quiet" }, `${moment(Date.parse(at) / 1000)} · ${facts}`);
  return element("li", { className: "card" }, element("strong", {}, headline), `: ${text}`, details);
}

$("rollback").addEventListener("click", async () => {
  const { event, model: { model, rollback_to } } = page.view;
  const question = `Stop using ${model}, and go back to ${rollback_to}? The queue is ranked again, and your labels are kept.`;
  if (await confirmed(question, "Roll it back")) act({ action: "rollback", event, model }, "Rolled back.");
});
