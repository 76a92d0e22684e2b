// The pieces that several panels use.
import { byId, html } from "./dom.js";
import { percent, whole } from "./format.js";
import { placeWith } from "./place.js";

/**
 * Isolated, so that a right-to-left name cannot reorder the words around it.
 * @param {string} name
 */
export const nameOf = (name) => html("bdi", {}, name);

/** @type {(...children: Child[]) => HTMLElement} */
export const quiet = (...children) => html("span", { class: "quiet" }, ...children);

/** @type {(...children: Child[]) => HTMLElement} */
export const note = (...children) => html("p", { class: "quiet" }, ...children);

/** @type {(tone: string, ...children: Child[]) => HTMLElement} */
export const chip = (tone, ...children) => html("span", { class: `chip ${tone}` }, ...children);

/**
 * A word with its explanation from the foot of the page.
 * @type {(word: string, text?: string) => HTMLElement}
 */
export const term = (word, text = word) =>
  html("abbr", { title: byId(`term-${word}`).textContent?.replace(/\s+/g, " ") }, text);

/**
 * A pattern leads to the topics that it matches.
 * @param {string} topic
 */
export function topicLink(topic) {
  const href = placeWith(/[+#]/.test(topic) ? { topic: "", search: topic, page: "" } : { topic });
  return html("a", { href }, nameOf(topic));
}

/** @type {(part: number, label: string, tone?: string) => HTMLElement} */
export const meter = (part, label, tone = part >= 1 ? "bad" : part >= 0.75 ? "warn" : "plain") =>
  html(
    "span",
    { class: `meter ${tone}` },
    html("progress", { value: part, "aria-label": label }),
    percent(part),
  );

/** @param {Handover} handover @returns {Child[]} */
export function handoverText({ previous, owner, reason, offset }) {
  const [from, to] = [previous, owner].map((name) => (name === null ? "nobody" : nameOf(name)));
  return [from, " → ", to, note(`${reason}, at offset ${whole(offset)}`)];
}

/**
 * On a narrow screen each row becomes a card, whose cells carry their columns' titles.
 * @param {Column[]} columns
 * @param {Row[]} rows
 */
export function table(columns, rows) {
  const heads = columns.map(({ title, isNumber, order }) =>
    html("th", { scope: "col", class: isNumber && "number", "aria-sort": order }, title),
  );
  const body = rows.map(({ key, cells }) =>
    html(
      "tr",
      { "data-key": key },
      ...cells.map((cell, i) => {
        const { title, label = String(title), isNumber } = columns[i];
        return html("td", { class: isNumber && "number", "data-label": label }, ...[cell].flat());
      }),
    ),
  );
  return (
    rows.length > 0 &&
    html("table", {}, html("thead", {}, html("tr", {}, ...heads)), html("tbody", {}, ...body))
  );
}
