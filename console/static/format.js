// How levels, names, numbers and times read.

export const LEVELS = ["low", "medium", "high", "critical"];
const LEVEL_MARKS = { critical: "▲", high: "◆", medium: "●", low: "○" };

export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const badge = (level) => `${LEVEL_MARKS[level]} ${capital(level)}`;
// SearchAndRescue, missing_person
export const spaced = (name) => capital(name.replace(/(?<=[a-z])(?=[A-Z])|_/g, " ").toLowerCase());
export const coordinates = ({ lat, lon }) => `${lat.toFixed(5)}, ${lon.toFixed(5)}`;
export const counted = (count, one, many = `${one}s`) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

// Times are seconds since 1970, and `now` is the server's, since the browser's clock may be wrong.
export const moment = (time) => MOMENT.format(time * 1000);
export const clock = (time, now) => (DATE.format(time * 1000) === DATE.format(now * 1000) ? CLOCK : MOMENT).format(time * 1000);

export function age(time, now) {
  const minutes = Math.floor((now - time) / 60);
  if (minutes < -5) return moment(time);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : DATE.format(time * 1000);
}
