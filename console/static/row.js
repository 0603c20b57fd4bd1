// One story or post in the list.

import { linkTo } from "./address.js";
import { $, element, setChildren, setText } from "./dom.js";
import { age, badge, capital, clock, counted, moment, spaced } from "./format.js";
import { showPostText } from "./post-text.js";
import { showIncident } from "./row-incident.js";
import { hasPlaces, showPlaces } from "./row-places.js";

const STATES = { claimed: "Claimed by", done: "✓ Done by", false_alarm: "✕ False alarm, said" };

// A text that is cut says so. Whether it is depends on the width, so the browser is asked.
const cutTexts = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.isConnected) target.nextElementSibling.hidden = target.scrollHeight <= target.clientHeight + 1;
    else cutTexts.unobserve(target);
  }
});

export class Row {
  item = null;
  isNew = false;
  saving = 0;
  seen = null; // if it stands for an incident: when each story that it showed had last alerted
  lines = []; // of the stories that add to it
  moreLines = 0;
  problem = ""; // why the last action on it was refused, which a later toast would cover

  constructor(id) {
    this.id = id;
    this.element = $("row").content.firstElementChild.cloneNode(true);
    this.element.dataset.id = id;
    this.element.addEventListener("focusout", ({ relatedTarget }) => {
      if (relatedTarget && !this.element.contains(relatedTarget)) this.isNew = false;
    });
  }

  part(selector) {
    return this.element.querySelector(selector);
  }

  get isOpened() {
    return !this.part(".details").hidden;
  }

  get isOnScreen() {
    const { top, bottom } = this.element.getBoundingClientRect();
    return bottom > $("news").getBoundingClientRect().bottom + 30 && top < innerHeight - 30;
  }

  focus(block = "nearest") {
    this.element.scrollIntoView({ block });
    this.element.focus({ preventScroll: true });
  }

  open(isOpened) {
    this.part(".details").hidden = !isOpened;
    this.part("[data-do=details]").ariaExpanded = isOpened;
    this.element.classList.toggle("opened", isOpened);
    if (isOpened) this.part(".details input").focus();
    else this.focus();
  }

  // Unless it `mayGrow`, the row keeps its height, so that a colleague's work moves nothing.
  show(item, view, mayGrow = false) {
    this.view = view;
    if (!item) return this.showGone();
    this.item = item;
    this.isNew ||= item.is_plea;
    this.element.style.minHeight = "";
    Object.assign(this.element.dataset, { level: item.level, state: item.state });
    this.element.classList.toggle("is-story", item.is_story && view.name !== "teach");
    this.showFacts(item, view.now);
    showPostText(this.part(".text"), item.text, item.lang);
    if (mayGrow) cutTexts.observe(this.part(".text"));
    if (mayGrow || this.part(".notes").children.length) this.showNotes(item.notes, view);
    if (mayGrow) this.part(".where").hidden = !hasPlaces(item) && view.name !== "map";
    showPlaces(this.part(".where"), item);
    showIncident(this, item, view, mayGrow);
    this.showTags(item);
    this.showButtons(item);
    if (item.history) this.showDetails(item, view.now);
  }

  showFacts(item, now) {
    setText(this.part(".level"), badge(item.level));
    setText(this.part(".new"), this.isNew ? "New" : "");
    this.element.classList.toggle("is-new", this.isNew);
    const [time, written] = [this.part("time"), item.written_at];
    setText(time, written ? age(written, now) : item.first_seen ? `seen ${age(item.first_seen, now)}` : "");
    time.title = times(item).join(" · ");
    setText(this.part(".count"), item.count > 1 ? counted(item.count, "post") : "");
    setText(this.part(".author"), item.author ?? "");
    showLink(this.part(".source"), item.url);
    this.showState();
  }

  showState() {
    const { item } = this;
    this.element.ariaBusy = this.saving > 0;
    const state = item?.by ? `${STATES[item.state]} ${item.by}` : "";
    setText(this.part(".state"), this.saving ? "Saving…" : [this.problem && "⚠ Not saved", state].filter(Boolean).join(" · "));
    this.part(".state").title = this.problem;
    this.part(".state").classList.toggle("problem", Boolean(this.problem));
  }

  showNotes(notes, { name, now }) {
    const shown = name === "handover" ? notes : notes.slice(-1);
    this.part(".notes").classList.toggle("one-line", name !== "handover");
    setChildren(this.part(".notes"), shown, () =>
      shown.map(({ by, at, text }) => element("li", {}, element("bdi", {}, by), `, ${clock(at, now)}: `, element("bdi", {}, text))),
    );
  }

  showTags(item) {
    const isOverruled = item.model_level && item.model_level !== item.level;
    const tags = [
      ["verified", item.is_verified && "✓ Verified"],
      ["watched", item.watched.length && `Watchlist: ${item.watched.join(", ")}`],
      ["labelled", item.label && (isOverruled ? `Model said ${capital(item.model_level)}` : "Labelled")],
      ["category", item.category],
      ...item.needs.map((need) => ["need", spaced(need)]),
      ["", item.types.map(spaced).join(" · ")],
    ].filter(([, text]) => text);
    setChildren(this.part(".tags"), tags, () => tags.map(([kind, text]) => element("bdi", { className: kind && `tag ${kind}` }, text)));
    this.part(".tags").title = tags.map(([, text]) => text).join(" · ");
  }

  showButtons(item) {
    const button = (command) => this.part(`[data-do=${command}]`);
    const isMine = item.by === $("name").value.trim();
    setText(button("claimed"), item.state !== "claimed" ? "Claim" : isMine ? "Release" : "Take over");
    for (const state of ["done", "false_alarm"]) button(state).ariaPressed = item.state === state;
    for (const grade of this.element.querySelectorAll(".grade")) grade.ariaPressed = item.label?.priority === grade.dataset.do;
    setText(button("details"), item.notes.length ? `Notes ${item.notes.length}` : "Notes");
    button("verified").ariaPressed = item.is_verified;
    button("withdraw").hidden = !item.label;
  }

  showDetails(item, now) {
    const model = item.model_level && `The model said ${capital(item.model_level)}${item.score === null ? "" : `, ${item.score.toFixed(2)}`}`;
    setText(this.part(".about"), `${[...times(item), model, item.key].filter(Boolean).join(" · ")} ·`);
    this.part(".link").href = linkTo({ event: item.event, show: "all", story: item.id });
    const hadFocus = this.part(".history").contains(document.activeElement);
    setChildren(this.part(".history"), item.history, (history) => history.map((entry) => historyLine(entry, now)).reverse());
    if (hadFocus && !this.element.contains(document.activeElement)) this.focus();
  }

  showGone() {
    this.item = null;
    this.element.style.minHeight ||= `${this.element.offsetHeight}px`;
    this.element.dataset.state = "gone";
    for (const part of [".notes", ".where", ".also", ".tags", ".history"]) setChildren(this.part(part), null, () => []);
    for (const part of [".author", ".source", ".about"]) setText(this.part(part), "");
    this.part(".tags").title = this.part(".where").title = "";
    showPostText(this.part(".text"), "No longer here: deleted, edited or expired.");
  }
}

function times({ written_at, first_seen }) {
  return [written_at && `Written ${moment(written_at)}`, first_seen && `First seen ${moment(first_seen)}`].filter(Boolean);
}

function historyLine({ id, at, by, what, undone, can_undo }, now) {
  const undo = can_undo && element("button", { className: "plain", value: id, ariaLabel: `Undo: ${by} ${what}` }, "Undo");
  if (undo) undo.dataset.do = "undo";
  const words = element(undone ? "del" : "span", {}, element("bdi", {}, by), " ", element("bdi", {}, what));
  return element("li", {}, element("time", {}, clock(at, now)), words, undo, undone && element("bdi", { className: "quiet" }, `undone by ${undone.by}, ${clock(undone.at, now)}`));
}

// The link shows its own host, since whoever wrote the post may have chosen it.
function showLink(link, url) {
  const parsed = /^https?:\/\//.test(url ?? "") && URL.canParse(url) ? new URL(url) : null;
  setText(link, parsed ? `${parsed.hostname} ↗` : "");
  if (parsed) link.href = parsed.href;
  else link.removeAttribute("href");
}
