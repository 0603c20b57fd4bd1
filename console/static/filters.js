// The controls that narrow the list. Each is a field of the address.

import { $, setOptions } from "./dom.js";
import { spaced } from "./format.js";
import { NEEDS, TYPES } from "./vocabulary.js";

const SHIFT_HOURS = 8;
const controls = Object.fromEntries([...$("filters").querySelectorAll("[name]")].map((control) => [control.name, control]));
export const searchBox = controls.search;

controls.type.append(...TYPES.map(({ name, description }) => Object.assign(new Option(spaced(name), name), { title: description })));
controls.need.append(...NEEDS.map((need) => new Option(spaced(need), need)));

export const isFiltered = (place) => Object.keys(controls).some((name) => name !== "since" && place[name]);
export const shiftStart = () => String(60 * Math.floor(Date.now() / 60e3 - 60 * SHIFT_HOURS));

// The filter that an address stands for, with what it leaves unsaid.
export function filterOf({ view, story, ...place }) {
  const show = view === "handover" ? "handover" : (place.show ?? (place.search || place.incident ? "all" : "open"));
  const order = place.order ?? (["handled", "labelled"].includes(show) ? "changed" : "urgent");
  return { ...place, show, order };
}

// The address with what a control now says. It leaves out what goes without saying.
export function withChangeOf(control, place) {
  const { name } = control, { [name]: _, start, ...rest } = place;
  if (name === "since") return control.value ? { ...rest, since: String(new Date(control.value) / 1000) } : place;
  const value = control.type === "checkbox" ? control.checked && "true" : control.value;
  return filterOf(rest)[name] === value ? rest : { ...rest, [name]: value };
}

export function showFilters(place) {
  const filter = filterOf(place);
  for (const [name, control] of Object.entries(controls)) {
    const value = name === "since" ? localTime(Number(filter.since) || 0) : (filter[name] ?? "");
    if (control.type === "checkbox") control.checked = Boolean(value);
    else if (control.value !== value) control.value = value;
    control.classList.toggle("is-set", name !== "since" && Boolean(place[name]));
  }
}

export function showCategories(categories, chosen = "") {
  const names = [...new Set([...categories, chosen].filter(Boolean))];
  setOptions(controls.category, [["", "Any category"], ...names.map((name) => [name, name])], chosen);
  controls.category.hidden = !names.length;
}

export function showArea(area, isChosen) {
  $("in-area").hidden = !area && !isChosen;
  $("in-area").title = `${area ?? "This event has no area"}. Stories with no known place stay in view.`;
}

function localTime(seconds) {
  const time = new Date(seconds * 1000);
  return new Date(time - time.getTimezoneOffset() * 60e3).toJSON()?.slice(0, 16) ?? "";
}

$("more-filters").addEventListener("click", ({ target }) => (target.ariaExpanded = $("filters").classList.toggle("unfolded")));
