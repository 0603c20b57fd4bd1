// Choosing a story's pin: the analyst brings the spot under a cross, or types its coordinates.

import { $, setText } from "./dom.js";
import { coordinates } from "./format.js";
import { AT_ONCE, inView, isResizing, map } from "./map-base.js";
import { showPostText } from "./post-text.js";

// An analyst's pin counts as exact, so it is not set on a map whose pixel is a village, nor typed
// more roughly than to about 100 metres.
const MIN_ZOOM = 13, AIMING_ZOOM = 15;
const ZOOMS = { country: 6, region: 8, town: MIN_ZOOM };
const COORDINATES = /^([-+]?\d+\.\d{3,})\s*°?\s*([NS]?)[\s,;]+([-+]?\d+\.\d{3,})\s*°?\s*([EW]?)$/i;
const form = $("pinning"), input = $("pin-coordinates");

class Pinning {
  row = null;
  #resolve = null;
  #isAimed = false;

  get isOn() {
    return Boolean(this.row);
  }

  // Resolves to a location, to null for no pin, or to undefined if the analyst gives up.
  choose(row) {
    this.end();
    const { position, text, lang } = row.item;
    this.row = row;
    form.hidden = false;
    showPostText($("pin-text"), text, lang);
    $("pin-remove").hidden = !position;
    map.invalidateSize();
    if (position) map.setView(inView(position.location), ZOOMS[position.basis] ?? Math.max(AIMING_ZOOM, map.getZoom()), AT_ONCE);
    this.follow();
    this.#isAimed = false;
    $("map-pane").scrollIntoView({ block: "nearest" });
    $("map").focus({ preventScroll: true });
    return new Promise((resolve) => (this.#resolve = resolve));
  }

  // From far off, a click comes closer first.
  aimAt(point) {
    map.setView(point, map.getZoom() < MIN_ZOOM ? Math.min(MIN_ZOOM, map.getZoom() + 3) : map.getZoom(), AT_ONCE);
    this.#isAimed = true;
  }

  follow() {
    const { lat, lng } = map.getCenter().wrap(), shown = coordinates({ lat, lon: lng });
    this.#isAimed ||= shown !== input.defaultValue;
    input.value = input.defaultValue = shown;
    setText($("pin-problem"), "");
  }

  save() {
    const location = parsed(input.value), isTyped = input.value !== input.defaultValue;
    const problem = !location
      ? "Write latitude, longitude in degrees, with at least three decimals, such as 18.2655, -66.7005."
      : isTyped ? ""
      : map.getZoom() < MIN_ZOOM ? "Zoom in further, or type the coordinates."
      : this.#isAimed ? "" : "Move the cross to the spot first.";
    setText($("pin-problem"), problem);
    if (!problem) this.end(location);
  }

  end(answer, returnsFocus = true) {
    if (!this.row) return;
    const { row } = this;
    this.row = null;
    form.hidden = true;
    showPostText($("pin-text"), "");
    map.invalidateSize();
    if (returnsFocus && row.element.isConnected) row.focus();
    this.#resolve(answer);
  }
}

export const pinning = new Pinning();

function parsed(text) {
  const [, lat, south, lon, west] = COORDINATES.exec(text.trim().replaceAll("−", "-")) ?? [];
  const location = { lat: /s/i.test(south) ? -Math.abs(lat) : Number(lat), lon: /w/i.test(west) ? -Math.abs(lon) : Number(lon) };
  return Math.abs(location.lat) <= 90 && Math.abs(location.lon) <= 180 ? location : null;
}

map.on("move", () => pinning.isOn && !isResizing && pinning.follow());
map.on("click", ({ latlng }) => pinning.isOn && pinning.aimAt(latlng));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  pinning.save();
});
$("pin-remove").addEventListener("click", () => pinning.end(null));
$("pin-cancel").addEventListener("click", () => pinning.end());
$("map").addEventListener("keydown", ({ key, target }) => {
  if (!pinning.isOn || target !== $("map")) return;
  if (key === "Enter") pinning.save();
  if (["Delete", "Backspace"].includes(key) && !$("pin-remove").hidden) pinning.end(null);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && pinning.end());
// An analyst who has moved on must not pin the story that they left.
$("list").addEventListener("focusin", ({ target }) => pinning.row?.element.contains(target) || pinning.end(undefined, false));
addEventListener("popstate", () => pinning.end());
$("event").addEventListener("change", () => pinning.end());
