// The map itself, and what lies under the pins: outlines and towns' names, and tiles over those.

import * as L from "/leaflet/leaflet-src.esm.js";
import { $, element, setText } from "./dom.js";
import tiles from "./tiles.js";

const MAX_ZOOM = 18, MAX_PIXELS = 8192, STEP_PIXELS = 80, FINE_STEP_PIXELS = 8;
const AREAS = ["land", "lakes", "islands"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const ZOOMS = { "+": 1, "=": 1, "-": -1 };

// Leaflet drops a move that is asked for during an animation, so there are none.
export const AT_ONCE = { animate: false };
export const map = L.map($("map"), {
  center: [20, 0], zoom: 2, minZoom: 1, maxZoom: MAX_ZOOM, worldCopyJump: true,
  trackResize: false, attributionControl: false, keyboard: false, inertia: false, zoomAnimation: false, fadeAnimation: false,
});
L.control.scale({ imperial: false }).addTo(map);
// To Leaflet a change of size is a move too, by part of a pixel.
export let isResizing = false;
new ResizeObserver(() => {
  isResizing = true;
  if ($("map").offsetWidth) map.invalidateSize(); // it is hidden in other views, and has no size then
  isResizing = false;
}).observe($("map"));

map.on("moveend", () => Math.abs(map.getCenter().lng) > 360 && map.panTo(map.getCenter().wrap(), AT_ONCE));
$("map").addEventListener("keydown", (event) => {
  const { key, shiftKey } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(key in ARROWS || key in ZOOMS)) return;
  event.preventDefault();
  if (key in ZOOMS) map.zoomIn(ZOOMS[key], AT_ONCE);
  else map.panBy(L.point(ARROWS[key]).multiplyBy(shiftKey ? FINE_STEP_PIXELS : STEP_PIXELS), AT_ONCE);
});

// What the map shows, as the server is told. `scale` makes it larger.
export function mapWindow(scale = 1) {
  const { lat, lng } = map.getCenter(), [width, height] = [map.getSize().x, map.getSize().y].map((side) => Math.min(MAX_PIXELS, Math.round(scale * side)));
  return { lat, lon: lng, zoom: map.getZoom(), width, height };
}

export const boundsOf = ([south, west, north, east]) => L.latLngBounds([south, west], [north, east]);

// A point in the copy of the world that is in view, which matters beside the date line.
export const inView = ({ lat, lon }) => L.latLng(lat, lon + 360 * Math.round((map.getCenter().lng - lon) / 360));

map.createPane("outlines").style.zIndex = 100;
map.createPane("towns").style.zIndex = 150;
const renderer = L.svg({ pane: "outlines", padding: 0.3 }), drawn = L.layerGroup().addTo(map);
let loaded = null, towns = [], isCovered = () => false;

// A name that a cluster half covers could not be read.
export function hideTowns(test = isCovered) {
  isCovered = test;
  for (const town of towns) town.getElement().hidden = isCovered(town.getLatLng());
}

export async function showOutlines() {
  if (loaded?.zoom === map.getZoom() && loaded.bounds.contains(map.getBounds())) return;
  const mine = (loaded = { zoom: map.getZoom(), bounds: map.getBounds().pad(0.25) });
  const answer = await fetch(`/api/outlines?${new URLSearchParams(mapWindow(1.6))}`).then((response) => response.json()).catch(() => null);
  if (mine !== loaded) return;
  if (!answer) return void (loaded = null); // the next poll tries again
  drawn.clearLayers();
  for (const [name, shapes] of Object.entries(answer.layers)) {
    if (shapes.length) L[AREAS.includes(name) ? "polygon" : "polyline"](shapes, { renderer, className: name, interactive: false }).addTo(drawn);
  }
  towns = answer.towns.map(({ name, latitude, longitude }) => {
    const icon = L.divIcon({ className: "town", iconSize: [4, 4], html: element("span", {}, name) });
    return L.marker([latitude, longitude], { icon, pane: "towns", interactive: false, keyboard: false }).addTo(drawn);
  });
  hideTowns();
}

map.getPane("towns").ariaHidden = true;
// Some tile servers refuse a request that does not say which site it is from.
if (tiles.url) L.tileLayer(tiles.url, { maxZoom: MAX_ZOOM, referrerPolicy: "strict-origin" }).addTo(map);
setText($("map-credit"), [tiles.credit, "GSHHG", "GeoNames", "Leaflet"].filter(Boolean).join(" · "));
