// The pieces that views share. Every string goes in as a text node, never as markup.

import { ask, latest, part } from "./api.js";

export function h(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export const quiet = (...text) => h("p.quiet", {}, ...text);
export const card = (title, ...children) => h("section.card", {}, h("h2", {}, title), ...children);
export const count = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;
export const nameOf = (item) => item.title || item.item_id;
export const itemLink = (item) => h("a.name", { href: `#items/${part(item.item_id)}` }, nameOf(item));
export const heading = (title, note, aside) =>
  h("div.heading", {}, h("div", {}, h("h1", {}, title), quiet(note)), aside);

export function meter(share, kind) {
  const bar = h("i", {});
  bar.style.width = `${100 * Math.min(Math.abs(share) || 0, 1)}%`;
  return h(kind ? `span.meter.${kind}` : "span.meter", {}, bar);
}

// Searches "users" or "items".
export function search(kind, placeholder, choose) {
  const matches = h("ul", { hidden: true });
  const input = h("input", {
    type: "search",
    placeholder,
    ariaLabel: placeholder,
    autocomplete: "off",
    maxLength: 200,
  });
  const option = (found) => {
    const onclick = () => {
      matches.hidden = true;
      choose(found, input);
    };
    const label = [found.user_id ?? nameOf(found), h("span.quiet", {}, count(found.reviews, "review"))];
    return h("li", {}, h("button", { type: "button", onclick }, label));
  };
  const refresh = latest(
    () => ask(`${kind}?k=8&q=${part(input.value)}`),
    ({ [kind]: found }) => {
      matches.replaceChildren(...(found.length ? found.map(option) : [h("li", {}, quiet("Nothing matches."))]));
      matches.hidden = document.activeElement !== input;
    },
  );
  input.oninput = input.onfocus = refresh;
  input.onkeydown = async (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    await refresh();
    matches.querySelector("button")?.click();
  };
  matches.onmousedown = (event) => event.preventDefault(); // Or the list would close before the click lands.
  const box = h("div.search", {}, input, matches);
  box.addEventListener("focusout", (event) => (matches.hidden = !box.contains(event.relatedTarget)));
  return box;
}

export function ratingOf(rating, model) {
  if (rating == null || !model.rating_scale) return null;
  const top = model.rating_scale[1];
  if (top === 1) return rating > 0 ? h("span.liked", {}, "Liked") : h("span.disliked", {}, "Disliked");
  const label = `${+rating.toFixed(1)} of ${top}`;
  if (top !== 5 || ![1, 2, 3, 4, 5].includes(rating)) return h("span.stars", {}, label);
  return h("span.stars", { role: "img", ariaLabel: label }, "★".repeat(rating) + "☆".repeat(5 - rating));
}

export function reviewRow(review, model, footer) {
  const top = h("div.line", {}, itemLink(review), ratingOf(review.rating, model));
  return h("li", {}, top, review.text && h("p.text", { tabIndex: 0 }, review.text.replace(/\s*\n\s*/g, " · ")), footer);
}

export function ranked(items, body) {
  if (!items.length) return quiet("No item is left to list.");
  return h(
    "ol.rows.ranked",
    {},
    items.map((item) => h("li", {}, h("span.rank", {}, `${item.rank}`), h("div", {}, body(item)))),
  );
}
