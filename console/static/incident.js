// Going into an incident, and back.

import { address } from "./address.js";
import { toast } from "./messages.js";
import { page } from "./page.js";

let cameFrom = null;

// Lists the incident's stories, each as a row of its own. In that list, it goes back.
export function unfold({ item }) {
  const place = address();
  if (place.incident) return leaveIncident();
  if (!item.incident) return toast("No other story tells this news.");
  cameFrom = { ...place, story: item.id };
  return page.go({ event: item.event, view: place.view === "map" ? "map" : "", incident: item.id, story: item.id });
}

export function leaveIncident() {
  const { event, view, incident } = address();
  return page.go(cameFrom?.event === event ? cameFrom : { event, view, story: incident });
}
