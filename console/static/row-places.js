// The line of a row that says where it is: its pin, its address and the other places that it names.

import { element, setChildren } from "./dom.js";
import { coordinates } from "./format.js";

export const BASES = {
  analyst: "pinned by an analyst",
  coordinates: "the post's coordinates",
  address: "this address",
  site: "this site",
  street: "street only",
  town: "town only",
  region: "region only",
  country: "country only",
};
const MAX_PLACES = 20;

export const hasPlaces = ({ places, position, pinned_by }) => Boolean(places.length || position || pinned_by);

export function showPlaces(target, item) {
  const { places, position, location } = item, pin = pinText(item);
  const texts = (isAddress) => [...new Set(places.filter(({ kind }) => isAddress === (kind === "address")).map(({ text }) => text))];
  const addresses = texts(true), others = texts(false).filter((text) => text !== position?.name);
  if (location && position?.basis !== "coordinates") others.push(`posted from ${coordinates(location)}`);
  const look = !position ? "none" : position.is_coarse ? "coarse" : "exact";
  setChildren(target, [pin, look, addresses, others], () => [
    ...addresses.slice(0, MAX_PLACES).map((text) => element("bdi", { className: "address" }, text)),
    element("bdi", { className: `pin ${look}` }, pin),
    ...others.slice(0, MAX_PLACES).map((text) => element("bdi", {}, text)),
  ]);
  target.title = [...addresses, pin, ...others].join(" · ");
}

function pinText({ position, pinned_by }) {
  if (!position) return pinned_by ? `Pin removed by ${pinned_by}` : "No pin";
  const { name, location, basis } = position;
  return `${name ?? coordinates(location)} (${pinned_by ? `pinned by ${pinned_by}` : BASES[basis]})`;
}
