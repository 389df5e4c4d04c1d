// A list of recommendations, each with its top reason and, on request, its whole score taken apart.

import { count, h, itemLink, meter, quiet, ranked, ratingOf } from "./parts.js";

const SHOWN_REASONS = 3;

// `explain(item_id)` asks for an explanation. Items that are not among `before` are marked as new.
export function recommendations(items, model, explain, before) {
  return ranked(items, (item) => {
    const fresh = before && !before.has(item.item_id) && h("span.tag", {}, "new");
    const firstToQuote = item.quote && items.find((other) => other.quote === item.quote) === item;
    const because = h(
      "div.because",
      {},
      item.reason && quiet(item.reason),
      firstToQuote && h("blockquote", {}, `“${item.quote}”`),
    );
    const panel = h("div.why", { hidden: true });
    const toggle = h("button.link", { type: "button", ariaExpanded: "false" }, "Why?");
    toggle.onclick = async () => {
      if (!panel.childElementCount) panel.replaceChildren(...breakdown(await explain(item.item_id), model));
      [because.hidden, panel.hidden] = [panel.hidden, because.hidden];
      toggle.ariaExpanded = `${!panel.hidden}`;
      toggle.textContent = panel.hidden ? "Why?" : "Close";
    };
    const explained = item.source === "model" && model.scores_histories;
    return [h("div.line", {}, h("span", {}, itemLink(item), fresh), explained && toggle), because, panel];
  });
}

function breakdown({ score, reasons, other }, model) {
  const largest = reasons.toSorted((a, b) => Math.abs(b.contribution) - Math.abs(a.contribution));
  const [shown, rest] = [largest.slice(0, SHOWN_REASONS), largest.slice(SHOWN_REASONS)];
  const restSum = rest.reduce((sum, reason) => sum + reason.contribution, 0);
  const scale = Math.max(...[score, other, restSum, largest[0].contribution].map(Math.abs));
  const row = (label, value, kind, ...more) => {
    const number = h("span.number", {}, `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`);
    return h(
      "div",
      {},
      h("div.line", {}, h("span", {}, label), number),
      meter(value / scale, value < 0 ? "against" : kind),
      ...more,
    );
  };
  const reasonRow = (reason) =>
    row(
      [itemLink(reason), " ", ratingOf(reason.rating, model)],
      reason.contribution,
      "",
      reason.quote && h("blockquote", {}, `“${reason.quote}”`),
      reason.words.length &&
        quiet(
          "Shared words: ",
          reason.words.map((word) => h("span.tag", {}, word)),
        ),
    );
  return [
    ...shown.map(reasonRow),
    rest.length && row(count(rest.length, "other review"), restSum, "plain"),
    row("Popularity, and what no single review explains", other, "plain"),
    h("div.line.name", {}, h("span", {}, "Score"), h("span.number", {}, score.toFixed(2))),
  ].filter(Boolean);
}
