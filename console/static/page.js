// Asks the server for the view that the address names, and shows it.

import { address, amendAddress, linkTo, pushAddress } from "./address.js";
import { $, setOptions, setText } from "./dom.js";
import { filterOf, isFiltered, shiftStart, showArea, showCategories, showFilters } from "./filters.js";
import { age, counted } from "./format.js";
import * as list from "./list.js";
import { showProblems } from "./messages.js";
import { advanceMarks, readMarks, showNews, showOutOfDate } from "./news.js";
import { Refused, fetchView } from "./server.js";
import { showVolume } from "./volume.js";

const QUIET_SECONDS = 300;

class Page {
  view = null; // the server's latest answer
  panels = {}; // by the name of a view: a function that shows its part of the answer
  window = null; // what the map shows
  laid = null; // the answer that the list was laid out from
  #wantsLayout = null;
  #asked = 0;
  #shown = 0;
  #latest = null;

  // Goes to another address. `story` in it is the row to go to.
  go(place, options) {
    pushAddress(place, list.focusedRow()?.id);
    return this.layOut(options);
  }

  // Puts the list in today's order, and the focus on the row with the id `focus`, or `first` or `last`.
  layOut({ focus } = {}) {
    if (address().view === "handover" && !address().since) amendAddress({ since: shiftStart() });
    this.#wantsLayout = { focus: address().story ?? focus, from: list.focusedRow(), after: this.#asked };
    document.querySelector("main").ariaBusy = true;
    showPlace(address());
    return this.refresh();
  }

  // Resolves once this answer, or a later one, is shown.
  refresh() {
    return (this.#latest = this.#fetchAndShow(++this.#asked));
  }

  async #fetchAndShow(number) {
    const place = address(), isLayout = Boolean(this.#wantsLayout) || !list.heldIds().length;
    const question = {
      view: place.view ?? "queue",
      filter: { ...filterOf(place), by: $("name").value.trim() },
      story: place.story ?? "",
      held: isLayout ? [] : list.heldIds(),
      opened: list.openedIds(),
      laid_at: isLayout ? null : this.laid.now,
      window: this.window,
      ...readMarks(),
    };
    let view;
    try {
      view = await fetchView(question);
    } catch (error) {
      const why = error instanceof Refused ? `This address can't be shown: ${error.message}.` : "The console's server does not answer.";
      if (number < this.#shown) return;
      showOutOfDate();
      return showProblems([why, "This page is out of date."]);
    }
    if (number < this.#shown) return;
    if (number <= this.#wantsLayout?.after) return this.#latest; // it is of the address before
    const wanted = this.#wantsLayout;
    [this.view, this.#shown, this.#wantsLayout] = [view, number, null];
    document.querySelector("main").ariaBusy = false;
    if (wanted || !place.event) amendAddress({ event: view.event, story: "", start: view.list?.start });
    advanceMarks(question.since, view.pleas.since);
    showEvent(view);
    this.panels[view.name]?.(view);
    if (!view.list) list.clear();
    else if (wanted || !list.heldIds().length) this.#layOutList(view, wanted);
    else list.update(view);
    if (view.list) showSummary(view, this.laid.list);
    showNews(view, this.isUntidy);
  }

  get isUntidy() {
    return Boolean(this.view?.list) && this.view.list.order.join() !== list.heldIds().join();
  }

  #layOutList(view, wanted) {
    const { start, ...place } = address();
    const isSameList = this.laid?.link === linkTo(place), isSamePage = isSameList && this.laid.list.start === view.list.start;
    const newSince = isSameList ? this.laid.now : Infinity;
    this.laid = { ...view, link: linkTo(place) };
    const isNew = (item) => item.noticed_at > newSince || (view.name === "handover" && item.alerted_at >= place.since);
    // An analyst who has gone to another row while the answer was on its way stays there.
    const keepsFocus = isSamePage && (!wanted?.focus || wanted.from !== list.focusedRow());
    list.layOut(view, isNew, keepsFocus);
    if (!wanted || document.activeElement.matches("#list input")) return;
    if (!isSamePage) scrollTo(0, 0);
    const ids = list.heldIds(), focus = { first: ids[0], last: ids.at(-1) }[wanted.focus] ?? wanted.focus;
    if (focus && !keepsFocus) list.rowOf(focus)?.focus("center");
    else list.focusedRow()?.focus();
  }
}

export const page = new Page();

function showPlace(place) {
  const name = place.view ?? "queue";
  for (const part of document.querySelectorAll("[data-views]")) part.hidden = !part.dataset.views.split(" ").includes(name);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.view === name ? "page" : null;
  showLinks(place.event ?? "");
  showFilters(place);
}

function showLinks(event) {
  for (const link of document.querySelectorAll("nav [data-view]")) link.href = linkTo(placeOfView(link.dataset.view, event));
  $("report").href = `/report?${new URLSearchParams({ event, zone: Intl.DateTimeFormat().resolvedOptions().timeZone })}`;
}

function showEvent({ event, events, settings, categories, problems, now, last_post_at, volume }) {
  const offered = events.filter(({ name, is_offered }) => is_offered || name === event);
  const options = offered.map((one) => [one.name, eventTitle(one)]);
  if (!offered.some(({ name }) => name === event)) options.push([event, event ? `${event} (no such event yet)` : "No events yet"]);
  setOptions($("event"), options, event);
  showLinks(event);
  showCategories(categories, address().category);
  showArea(settings.area, address().in_area);
  const isQuiet = last_post_at && now - last_post_at > QUIET_SECONDS && !settings.is_closed;
  const quiet = isQuiet && `This event's feed is quiet: its last post came ${age(last_post_at, now)}.`;
  showProblems([...problems, quiet, settings.is_closed && "This event is closed."].filter(Boolean));
  setText($("last-post"), last_post_at ? `Last post ${age(last_post_at, now)}` : "No posts yet");
  showVolume(volume);
}

// The queue and the map show the same rows, so the filters go along from one to the other.
function placeOfView(name, event) {
  const { view = "queue", start, at, ...filters } = address(), isTwin = [name, view].sort().join() === "map,queue";
  return { ...(isTwin && filters), event, view: name.replace("queue", "") };
}

function eventTitle({ name, open, is_closed }) {
  if (!is_closed) return `${name} (${open.toLocaleString()} open)`;
  return open ? `${name} (closed, ${open.toLocaleString()} since)` : `${name} (closed)`;
}

function nouns(place) {
  const isOfStories = ["open", "unclaimed", "mine", "handled", "handover"].includes(filterOf(place).show);
  return isOfStories ? ["story", "stories"] : ["result"];
}

function rowsCounted(all, folded, place) {
  if (place.incident) return `${counted(all, "story", "stories")} in this incident`;
  return folded ? `${counted(all, "incident")}, with ${(all + folded).toLocaleString()} stories` : counted(all, ...nouns(place));
}

// The pages before and after are those of the rows on screen, which `laid` holds.
function showSummary({ name, list: { counts, folded } }, laid) {
  const place = address(), shown = laid.order.length;
  const range = laid.before || laid.next ? `${(laid.before + 1).toLocaleString()}–${(laid.before + shown).toLocaleString()} of ` : "";
  const [all, fresh, open, claimed] = ["all", "new", "open", "claimed"].map((kind) => counts?.[kind].toLocaleString());
  const summaries = {
    queue: range + rowsCounted(counts?.all ?? 0, folded, place),
    get map() {
      return this.queue + (place.at ? (place.at === "none" ? " with no pin" : " at the chosen pin") : "");
    },
    handover: `${range && `${range}${all} · `}${fresh} new since then · ${open} still open, ${claimed} of them claimed`,
    teach: "Labelling these teaches the model most.",
  };
  setText($("summary"), summaries[name]);
  const nothing = isFiltered(place) ? "Nothing matches." : "Nothing is waiting.";
  setText($("empty"), name === "teach" ? "Nothing yet. Is a training agent running?" : nothing);
  $("empty").hidden = shown > 0;
  $("leave-incident").hidden = !place.incident;
  $("clear").hidden = !isFiltered(place);
  $("previous").hidden = !laid.before;
  $("next").hidden = !laid.next;
  $("export").href = `/api/export.csv?${new URLSearchParams({ ...filterOf(place), by: $("name").value.trim() })}`;
  $("geojson").href = $("export").href.replace("export.csv", "export.geojson");
}
