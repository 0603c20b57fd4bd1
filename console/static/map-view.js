// The Map view: the list's rows as pins. A pin narrows the list, and a row shows its pin.

import * as L from "/leaflet/leaflet-src.esm.js";
import { address } from "./address.js";
import { $, setText } from "./dom.js";
import * as list from "./list.js";
import { AT_ONCE, boundsOf, inView, map, mapWindow, showOutlines } from "./map-base.js";
import { drawnAt, showClusters } from "./map-clusters.js";
import { pinning } from "./map-pin.js";
import { page } from "./page.js";

export { pinning };

const FIT = { padding: [45, 45], maxZoom: 11, ...AT_ONCE };
const FEW_PINS = 10; // which say less of where an event is than its area does
const highlight = L.marker([0, 0], { icon: L.divIcon({ className: "highlight", iconSize: [58, 58] }), interactive: false, keyboard: false, zIndexOffset: -2000 });
const area = L.circle([0, 0], { className: "area", interactive: false });
let fittedEvent = null, followed = "", isFollowing = false;

export function showMap(view) {
  if (!$("map").offsetWidth) return; // the analyst has left for another view
  const { clusters, zoom, main, pinned, outside, unpinned, area: circle } = view.map, { at } = address();
  if (circle) area.setLatLng(inView(circle.centre)).setRadius(1000 * circle.radius_km).addTo(map);
  else area.remove();
  // Only once for an event, since a map that moved by itself would move under the pointer or the cross.
  if (fittedEvent !== view.event && (main || circle)) {
    fittedEvent = view.event;
    if (!pinning.isOn) map.invalidateSize().fitBounds(circle && pinned < FEW_PINS ? area.getBounds() : boundsOf(main), FIT);
  }
  if (!page.window) ask();
  if (zoom === map.getZoom()) showClusters(clusters, choose);
  showOutlines();
  if (pinning.isOn && !pinning.row.item) pinning.end(); // its post was deleted
  followFocus();
  for (const level of ["medium", "low"]) $("map-legend").querySelector(`[data-level=${level}]`).hidden = !clusters.some(({ levels }) => levels[level]);
  setText($("map-pinned"), `${pinned.toLocaleString()} pinned`);
  setText($("map-outside"), `${outside.toLocaleString()} out of view`);
  $("map-outside").hidden = !outside || zoom === null;
  setText($("map-unpinned"), `${unpinned.toLocaleString()} with no pin`);
  $("map-unpinned").ariaPressed = at === "none";
}

// One question at a time, however fast the map is moved.
async function ask() {
  page.window = mapWindow();
  showOutlines();
  if (isFollowing) return;
  isFollowing = true;
  try {
    for (let asked; asked !== page.window; await page.refresh()) asked = page.window;
  } finally {
    isFollowing = false;
  }
}

// A cluster is zoomed into until its pins part. What can't be parted is listed.
function choose({ lat, lon, box, is_one_point, coarse }) {
  if (pinning.isOn) return coarse || pinning.aimAt([lat, lon]); // a town's middle is no spot
  if (!is_one_point && map.getZoom() < map.getMaxZoom()) {
    const zoom = Math.max(map.getZoom() + 1, map.getBoundsZoom(boundsOf(box), false, [160, 160]));
    return map.setView(boundsOf(box).getCenter(), zoom, AT_ONCE);
  }
  const [south, west, north, east] = box, turn = 360 * Math.round(west / 360), slack = 1e-6;
  const at = [south - slack, west - turn - slack, north + slack, east - turn + slack].map((degrees) => degrees.toFixed(7)).join();
  narrowTo(at);
}

function narrowTo(at) {
  const place = address();
  page.go({ ...place, at: place.at === at ? "" : at, start: "" }, { focus: "first" });
}

// The map moves only when the focus comes to another row, or the row to another place.
function followFocus() {
  const item = (pinning.row ?? list.focusedRow())?.item, location = item?.position?.location;
  const now = location ? JSON.stringify([item.id, location]) : "";
  if (location && now !== followed && !pinning.isOn && !map.getBounds().pad(-0.05).contains(inView(location))) map.panTo(inView(location), AT_ONCE);
  followed = now;
  if (location) highlight.setLatLng(drawnAt(item.position)).addTo(map);
  else highlight.remove();
}

map.on("moveend", ask);
$("list").addEventListener("focusin", () => page.view?.map && followFocus());
$("map-unpinned").addEventListener("click", () => narrowTo("none"));
$("map-outside").addEventListener("click", () => {
  if (!page.view.map?.main) return; // the button is left from an earlier answer
  const [main, whole] = [page.view.map.main, page.view.map.whole].map(boundsOf);
  map.fitBounds(map.getBounds().contains(main) ? whole : main, FIT);
});
