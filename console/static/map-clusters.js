// Clusters of pins: a ring of their levels, their number, and the need that most of them have.

import * as L from "/leaflet/leaflet-src.esm.js";
import { element, setChildren } from "./dom.js";
import { badge, capital, spaced } from "./format.js";
import { boundsOf, hideTowns, inView, map } from "./map-base.js";
import { showPostText } from "./post-text.js";
import { BASES } from "./row-places.js";

const TOWN_METRES = 2500, TOWN_ZOOM = 12;
const SHIFTS = [0, 24, -24, 48, -48, 72, -72, 96, -96]; // in pixels
const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });
let markers = new Map();

// A marker that stays where it is keeps its element, and so the focus and its popup.
export function showClusters(clusters, onChoose) {
  const old = markers, keyOf = (cluster) => [map.getZoom(), cluster.lat, cluster.lon, isWide(cluster)].join();
  markers = new Map(clusters.map((cluster) => [keyOf(cluster), old.get(keyOf(cluster)) ?? new Marker(cluster, onChoose)]));
  for (const [key, marker] of old) if (!markers.has(key)) marker.remove();
  const taken = [];
  for (const cluster of clusters) {
    const marker = markers.get(keyOf(cluster)), point = map.project([cluster.lat, cluster.lon]);
    // Regions come last. One has no spot of its own, so its label steps aside for a finer pin.
    const shift = isWide(cluster) ? (SHIFTS.find((y) => isClear(point.add([0, y]), taken)) ?? 0) : 0;
    taken.push(point.add([0, shift]));
    marker.shownAt = map.unproject(taken.at(-1));
    marker.show(cluster, shift);
  }
  hideTowns((town) => !isClear(map.project(town).subtract([0, 10]), taken));
}

// Where the cluster is that holds a pin.
export function drawnAt(position) {
  const point = inView(position.location), away = ({ shownAt }) => shownAt.distanceTo(point);
  const holds = ({ cluster }) => isWide(cluster) === isWide(position) && boundsOf(cluster.box).contains(point);
  return [...markers.values()].filter(holds).sort((one, other) => away(one) - away(other))[0]?.shownAt ?? point;
}

const isClear = ({ x, y }, taken) => taken.every((other) => Math.abs(other.x - x) > 75 || Math.abs(other.y - y) > 42);

const isWide = ({ basis }) => ["region", "country"].includes(basis);

class Marker {
  constructor(cluster, onChoose) {
    const point = [cluster.lat, cluster.lon];
    this.button = element("button", { className: "cluster" });
    this.popup = element("div");
    this.halo = L.circle(point, { radius: TOWN_METRES, className: "halo", interactive: false });
    this.marker = L.marker(point, { icon: L.divIcon({ className: "", iconSize: [0, 0], html: this.button }), keyboard: false });
    this.marker.on("click", () => onChoose(this.cluster)).bindTooltip(this.popup, { opacity: 1, offset: [26, 0] }).addTo(map);
    this.button.addEventListener("focus", () => this.marker.openTooltip());
    this.button.addEventListener("blur", () => this.marker.closeTooltip());
  }

  show(cluster, shift) {
    const { count, coarse, basis, name, levels, needs, is_one_point } = (this.cluster = cluster), [top] = Object.keys(levels), [need] = Object.keys(needs);
    const isArea = basis === "town" && is_one_point && map.getZoom() >= TOWN_ZOOM, look = isWide(cluster) ? "wide" : coarse ? "coarse" : "exact";
    Object.assign(this.button.dataset, { level: top, look });
    this.button.style.setProperty("--size", `${Math.min(46, 26 + 7 * Math.log10(count))}px`);
    this.button.style.setProperty("--ring", ring(levels, count));
    this.button.style.top = `${shift}px`;
    const caption = name && (!is_one_point ? `${name} +` : look === "wide" ? `in ${name}` : isArea ? `Somewhere in ${name}` : name);
    const needed = need && spaced(need) + (count > 1 ? ` ${COMPACT.format(needs[need])}` : "");
    setChildren(this.button, [count, caption, needed], () => [
      element("span", { className: "count" }, COMPACT.format(count)),
      caption && element("bdi", { className: "caption" }, caption),
      needed && element("span", { className: "needed" }, needed),
    ]);
    const lines = [where(cluster), listed(levels, badge), listed(needs, spaced)].filter(Boolean);
    this.button.ariaLabel = lines.join(". ");
    setChildren(this.popup, [lines, cluster.text], () => {
      const text = element("p", { className: "text" });
      showPostText(text, cluster.text);
      return [...lines.map((line) => element("p", {}, line)), text];
    });
    this.marker.setZIndexOffset(look === "wide" ? -1000 : top === "critical" ? 1000 : 0);
    if (isArea) this.halo.addTo(map);
    else this.halo.remove();
  }

  remove() {
    if (document.activeElement === this.button) map.getContainer().focus({ preventScroll: true });
    this.marker.remove();
    this.halo.remove();
  }
}

const listed = (counts, named) => Object.entries(counts).map(([name, count]) => `${named(name)} ${count.toLocaleString()}`.replaceAll(" ", "\u00a0")).join(" · ");

function where({ count, coarse, basis, name, is_one_point }) {
  if (is_one_point) return name ? `${name} (${BASES[basis]})` : capital(BASES[basis]);
  const vague = coarse ? `, ${coarse === count ? "all" : coarse.toLocaleString()} only roughly placed` : "";
  return `${count.toLocaleString()} around ${name ?? "here"}${vague}`;
}

// One Critical story among a thousand still gets a slice that can be seen.
function ring(levels, count) {
  const shares = Object.entries(levels).map(([level, some]) => [level, Math.max(some / count, 0.12)]);
  const whole = shares.reduce((sum, [, share]) => sum + share, 0);
  let end = 0;
  return `conic-gradient(${shares.map(([level, share]) => `var(--pin-${level}) 0 ${(end += share / whole)}turn`).join()})`;
}
