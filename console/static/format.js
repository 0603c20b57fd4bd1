// Posts' text only ever goes into textContent, never into markup.

export const $ = (id) => document.getElementById(id);
export const LEVELS = ["low", "medium", "high", "critical"];
export const LEVEL_NAMES = { critical: "▲ Critical", high: "◆ High", medium: "● Medium", low: "○ Low" };

export const spaced = (type) => type.replace(/(?<=[a-z])(?=[A-Z])/g, " ");
export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;

export function age(seconds) {
  if (seconds < 60) return "just now";
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ago`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h ago`;
  return `${Math.floor(seconds / 86400)} days ago`;
}

// Setting the same text again would drop the reader's selection.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}
